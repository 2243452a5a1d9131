import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { api } from "../lib/api";
import { post, type Upload } from "../lib/outbox";
import type { Session } from "../lib/types";
import { tellError, useDraft } from "../ui/forms";
import { Icon } from "../ui/Icon";
import { addFiles, Attach, Uploads } from "../ui/Uploads";
import { wake } from "./attention";
import type { Story } from "./story";

interface Props {
  session: Session;
  commands: Story["commands"];
  onSent: (key: string) => void;
}

/** A phone's Enter makes a new line. */
const hasKeyboard = matchMedia("(pointer: fine)");

export function Composer({ session, commands = [], onSent }: Props): VNode {
  const [text, setText] = useDraft(session.id);
  const [files, setFiles] = useState<Upload[]>([]);
  const box = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (!box.current) return;
    box.current.style.height = "";
    if (text) box.current.style.height = `${box.current.scrollHeight + 2}px`;
  }, [text]);

  const isEmpty = !text.trim() && files.length === 0;
  const send = (): void => {
    if (isEmpty) return;
    setText("");
    setFiles([]);
    post({ session: session.id, text: text.trim() ? text : "", files }).then(onSent, (error: unknown) => {
      setText(text);
      setFiles(files);
      tellError(error);
    });
  };
  const stop = (): void => void api("POST", `/sessions/${session.id}/cancel`, { seconds: 20 }).catch(tellError);
  const offered = /^\/\S*$/.test(text) ? commands.filter(({ name }) => `/${name}`.startsWith(text)) : [];
  const isShell = session.agent === "shell";

  return (
    <div class="composer column stack tight">
      {offered.length > 0 && (
        <div class="chips">
          {offered.slice(0, 8).map(({ name, description }) => (
            <button
              key={name}
              class="chip"
              title={description}
              onClick={() => (setText(`/${name} `), box.current?.focus())}
            >
              /{name}
            </button>
          ))}
        </div>
      )}
      <Uploads files={files} setFiles={setFiles} />
      <div class="line">
        <Attach setFiles={setFiles} />
        <textarea
          ref={box}
          class={isShell ? "grow mono" : "grow"}
          aria-label="Message"
          placeholder={session.state === "working" ? "Queue a message" : isShell ? "Command" : "Message"}
          autocapitalize={isShell ? "off" : "sentences"}
          spellcheck={!isShell}
          rows={1}
          value={text}
          onInput={(event) => {
            setText(event.currentTarget.value);
            wake(session);
          }}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing || !hasKeyboard.matches) return;
            event.preventDefault();
            send();
          }}
          onPaste={(event) => void addFiles(event.clipboardData?.files, setFiles).catch(tellError)}
        />
        {session.state === "working" && (
          <button class="round filled" aria-label="Stop" onClick={stop}>
            <Icon name="stop" />
          </button>
        )}
        <button
          class="round primary"
          aria-label="Send"
          disabled={isEmpty}
          // So that the keyboard stays up.
          onMouseDown={(event) => event.preventDefault()}
          onClick={send}
        >
          <Icon name="send" />
        </button>
      </div>
    </div>
  );
}
