import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { urlOf } from "../lib/api";
import { plainOutput, size } from "../lib/format";
import type { Attachment, LogEvent } from "../lib/types";
import { Icon } from "../ui/Icon";
import { Markdown } from "../ui/Markdown";
import { Fold, Message } from "../ui/parts";
import { Action } from "./Action";
import type { Item } from "./story";

/** Its end, which is where a program says how it went. */
function Output({ text }: { text: string }): VNode {
  const [shown, setShown] = useState(20_000);
  const end = useMemo(() => plainOutput(text.slice(-shown)), [text, shown]);
  return (
    <div class="output">
      {text.length > shown && <button onClick={() => setShown(shown * 5)}>Show earlier output</button>}
      <pre>{end}</pre>
    </div>
  );
}

function File({ session, file }: { session: string; file: Attachment }): VNode {
  const href = urlOf(`/sessions/${session}/files/${file.id}`);
  return (
    <a class="attachment" href={href} download={file.name}>
      {/^image\/(png|jpeg|gif|webp)$/.test(file.media_type) && <img src={href} alt="" loading="lazy" />}
      <span class="line">
        <Icon name="file" />
        <span class="one-line">{file.name}</span>
        <small>{size(file.size)}</small>
      </span>
    </a>
  );
}

export function Incoming({ session, event, remark }: { session: string; event: LogEvent; remark?: string }): VNode {
  if (event.role === "system") return <p class="note">{event.text}</p>;
  const label = remark ?? (event.source && (event.source.startsWith("d_") ? "From a schedule" : "Sent automatically"));
  return (
    <div class={remark ? "mine unsent" : "mine"}>
      {event.files?.map((file) => (
        <File key={file.id} session={session} file={file} />
      ))}
      {event.text && <div class="bubble">{event.text}</div>}
      {label && <small>{label}</small>}
    </div>
  );
}

function Tool({ event, isWaiting }: { event: LogEvent; isWaiting: boolean }): VNode {
  const { title, name, status, input, diffs, output } = event;
  const isDone = status === "completed";
  const summary = (
    <>
      {status ? <Icon name={isDone ? "check" : "close"} /> : <span class={isWaiting ? "dot waiting" : "dot working"} />}
      <span class="grow one-line mono">{title ?? name}</span>
      <small class={isDone ? "unseen" : ""}>{status ?? (isWaiting ? "waiting" : "running")}</small>
    </>
  );
  return (
    <Fold class={`tool ${status ?? ""}`} summary={summary}>
      {() => (
        <div class="stack tight">
          <Action input={input} diffs={diffs} />
          {typeof output === "string" && output && <Output text={output} />}
        </div>
      )}
    </Fold>
  );
}

export function Entry({ session, item, isWaiting }: { session: string; item: Item; isWaiting: boolean }): VNode {
  switch (item.kind) {
    case "message":
      return <Incoming session={session} event={item.event} />;
    case "reply":
      return <Markdown text={item.text} />;
    case "thought":
      return (
        <Fold class="thought" summary="Thinking">
          {() => <Markdown text={item.text} />}
        </Fold>
      );
    case "output":
      return <Output text={item.text} />;
    case "tool":
      return <Tool event={item.event} isWaiting={isWaiting} />;
    case "file":
      return <File session={session} file={item.file} />;
    case "note":
    case "fault":
      return (
        <p class={item.kind === "note" ? "note" : "problem"}>
          <Message text={item.text} />
        </p>
      );
  }
}
