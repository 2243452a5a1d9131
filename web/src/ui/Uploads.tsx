// Files and photos that are to go with a message, and messages that have yet to go.

import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { isOnline } from "../lib/api";
import { useCell } from "../lib/cell";
import { size } from "../lib/format";
import { discard, LARGEST_FILE, type Letter, retry, type Upload } from "../lib/outbox";
import { link } from "../lib/route";
import { tell, tellError } from "./forms";
import { Icon } from "./Icon";
import { Problem } from "./parts";

interface Props {
  files: Upload[];
  setFiles: (change: (old: Upload[]) => Upload[]) => void;
}

/** It copies their bytes, since a phone takes a picked file back before long. */
export async function addFiles(picked: FileList | null | undefined, setFiles: Props["setFiles"]): Promise<void> {
  for (const file of [...(picked ?? [])]) {
    if (file.size > LARGEST_FILE) {
      tell(`${file.name} has ${size(file.size)}, and the limit is ${size(LARGEST_FILE)}.`);
      continue;
    }
    const bytes = new Blob([await file.arrayBuffer()]);
    setFiles((old) => {
      if (old.length < 20) return [...old, { name: file.name, bytes }];
      tell("A message can have up to 20 files.");
      return old;
    });
  }
}

export function Attach({ setFiles, hasLabel }: Pick<Props, "setFiles"> & { hasLabel?: boolean }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const label = "Add photos or files";
  return (
    <>
      <button type="button" class={hasLabel ? "" : "round"} aria-label={label} onClick={() => input.current?.click()}>
        <Icon name="plus" />
        {hasLabel && label}
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) =>
          void addFiles(currentTarget.files, setFiles)
            .catch(tellError)
            .then(() => (currentTarget.value = ""))
        }
      />
    </>
  );
}

export function Uploads({ files, setFiles }: Props): VNode | null {
  if (files.length === 0) return null;
  return (
    <div class="chips">
      {files.map((file, at) => (
        <button
          key={at}
          type="button"
          class="chip"
          aria-label={`Take out ${file.name}`}
          onClick={() => setFiles((old) => old.filter((one) => one !== file))}
        >
          <span>{file.name}</span>
          <Icon name="close" />
        </button>
      ))}
    </div>
  );
}

export function Unsent({ letter }: { letter: Letter }): VNode {
  const status = useCell(isOnline) ? "Sending…" : "Waiting for a connection";
  return (
    <div class="mine unsent">
      <div class="bubble">{[letter.text, ...letter.files.map(({ name }) => name)].filter(Boolean).join("\n")}</div>
      {letter.problem ? <Problem text={letter.problem} /> : <small>{status}</small>}
      {letter.problem && (
        <div class="line">
          <button onClick={() => void discard(letter).catch(tellError)}>Discard</button>
          {!letter.session && letter.isRefused && (
            <a class="button" href={link("/new", { edit: letter.key })}>
              Edit
            </a>
          )}
          <button onClick={() => void retry(letter).catch(tellError)}>Send again</button>
        </div>
      )}
    </div>
  );
}
