import type { VNode } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { nameOf, textOf } from "../lib/format";
import { Empty } from "./parts";

/** Not SVG, which can hold a script: it is shown as its text. */
export const isPicture = (path: string): boolean => /\.(png|jpe?g|gif|webp|avif)$/i.test(path);

function Picture({ name, bytes }: { name: string; bytes: ArrayBuffer }): VNode {
  // With an image's type, it cannot be a page even if it is opened in a tab of its own.
  const url = useMemo(() => URL.createObjectURL(new Blob([bytes], { type: "image/png" })), [bytes]);
  useEffect(() => () => URL.revokeObjectURL(url), [url]);
  return <img class="picture" src={url} alt={name} />;
}

export function FileView({ path, bytes }: { path: string; bytes: ArrayBuffer }): VNode {
  if (isPicture(path)) return <Picture name={nameOf(path)} bytes={bytes} />;
  const text = textOf(bytes);
  if (text) return <pre class="card">{text}</pre>;
  return <Empty icon="file" title={text === "" ? "This file is empty" : "This file is not UTF-8 text"} />;
}
