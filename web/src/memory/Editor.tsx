import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ApiError } from "../lib/api";
import { nameOf, parentOf, textOf } from "../lib/format";
import { useResource } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import { ChangeDiff } from "../ui/Diff";
import { Field, Form, Remove, type Values } from "../ui/forms";
import { Empty, Loaded, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { fileAddress, noteLink, readFile, writeFile } from "./notes";

interface Draft {
  text: string;
  /** The version that it began from. */
  tag: string;
}

/** A draft lasts as long as the tab, and so outlives a reload or a slip of the thumb. */
function NoteForm({ path, folder, saved }: { path: string; folder: string; saved: Draft }): VNode {
  const key = `note:${path}`;
  const [draft, setDraft] = useState(
    () => (JSON.parse(sessionStorage.getItem(key) ?? "null") as Draft | null) ?? saved,
  );
  const [theirs, setTheirs] = useState<string>();
  const change = (next: Draft): void => {
    setDraft(next);
    sessionStorage.setItem(key, JSON.stringify(next));
  };

  const [isOld, setOld] = useState(draft.text !== saved.text);
  const discard = (): void => {
    sessionStorage.removeItem(key);
    setDraft(saved);
    setOld(false);
  };

  const save = async (values: Values): Promise<void> => {
    const target = path || [folder, values("name").replace(/(\.md)?$/i, ".md")].filter(Boolean).join("/");
    // A text box knows only line feeds.
    const text = saved.text.includes("\r\n") ? draft.text.replace(/\r?\n/g, "\r\n") : draft.text;
    try {
      await writeFile(target, text, path ? { "If-Match": draft.tag } : { "If-None-Match": "*" });
    } catch (error) {
      if (!path || !(error instanceof ApiError) || error.status !== 409) throw error;
      const present = await readFile(path);
      // Unless it is this very text, whose first answer was lost.
      if (textOf(present.bytes) !== text) {
        setTheirs(textOf(present.bytes)?.replaceAll("\r\n", "\n") ?? "");
        change({ ...draft, tag: present.tag });
        throw new Error("This note changed while you were editing. Take over what you want to keep, and save again.");
      }
    }
    sessionStorage.removeItem(key);
    moveOn(noteLink(target));
  };

  return (
    <Form label="Save" submit={save}>
      {!path && (
        <Field label="Name" name="name" hint={`In ${folder || "the top folder"}. A / makes a folder.`} required />
      )}
      {isOld && (
        <div class="line">
          <p class="grow soft">This is a draft that you did not save.</p>
          <button type="button" onClick={discard}>
            Discard it
          </button>
        </div>
      )}
      <textarea
        aria-label="Text"
        class="mono editor"
        value={draft.text}
        onInput={(event) => change({ ...draft, text: event.currentTarget.value })}
      />
      {theirs !== undefined && (
        <Section title="What saving would change">
          <ChangeDiff path={path} old_text={theirs} new_text={draft.text.replaceAll("\r\n", "\n")} />
        </Section>
      )}
    </Form>
  );
}

export function Editor({ path, folder }: { path: string; folder: string }): VNode {
  const get = async (): Promise<Partial<Draft> & { tag: string }> => {
    if (!path) return { text: "", tag: "" };
    const { bytes, tag } = await readFile(path);
    return { text: textOf(bytes), tag };
  };
  const file = useResource(fileAddress(path), { get });
  const removed = (): void => moveOn(link("/memory", { path: parentOf(path) }));
  return (
    <Screen
      title={path ? `Edit ${nameOf(path)}` : "New note"}
      back={path ? noteLink(path) : link("/memory", { path: folder })}
      actions={
        path && (
          <Remove
            label="Delete this note"
            consequence="The history keeps it. To erase it there too, forget it."
            path={fileAddress(path)}
            done={removed}
          />
        )
      }
    >
      <Loaded from={file}>
        {({ text, tag }) =>
          text === undefined ? (
            <Empty icon="file" title="Only UTF-8 text can be edited here" />
          ) : (
            <NoteForm path={path} folder={folder} saved={{ text, tag }} />
          )
        }
      </Loaded>
    </Screen>
  );
}
