import type { VNode } from "preact";
import { ApiError, withQuery } from "../lib/api";
import { moment, textOf } from "../lib/format";
import { useList, useResource } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import { ChangeDiff } from "../ui/Diff";
import { Form } from "../ui/forms";
import { Empty, Fold, Listed, Loaded } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { fileAddress, noteLink, readFile, writeFile } from "./notes";

interface Commit {
  commit: string;
  parent: string | null;
  time: string;
  author: string;
  message: string;
  paths: string[];
}

/** Nothing where it did not exist. */
const bytesAt = async (path: string, commit: string | null): Promise<ArrayBuffer | undefined> => {
  try {
    return commit ? (await readFile(path, commit)).bytes : undefined;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return undefined;
    throw error;
  }
};

function Version({ path, at, mayRestore }: { path: string; at: Commit; mayRestore: boolean }): VNode {
  const sides = useResource(fileAddress(path, at.commit), {
    get: () => Promise.all([bytesAt(path, at.parent), bytesAt(path, at.commit)]),
  });
  const text = (bytes?: ArrayBuffer): string =>
    bytes ? (textOf(bytes) ?? `(${bytes.byteLength} bytes that are not text)`) : "";
  return (
    <Loaded from={sides}>
      {([before, after]) => (
        <>
          <ChangeDiff path={path} old_text={text(before)} new_text={text(after)} />
          {mayRestore && after && (
            <Form
              label="Restore this version"
              submit={() => writeFile(path, after).then(() => moveOn(noteLink(path)))}
            />
          )}
        </>
      )}
    </Loaded>
  );
}

/** Of one note, or else of a folder. */
export function History({ path, folder }: { path: string; folder: string }): VNode {
  const commits = useList<Commit>(withQuery("/memory/log", { path: path || folder, limit: 30 }));
  return (
    <Screen title="History" detail={path || folder} back={path ? noteLink(path) : link("/memory", { path: folder })}>
      <Listed from={commits} empty={<Empty icon="clock" title="No changes yet" />}>
        {(one, at) => (
          <li key={one.commit}>
            <Fold
              class="commit"
              summary={
                <span class="grow">
                  <span class="title">{one.message.split("\n")[0]}</span>
                  <span class="detail">
                    {one.author} · {moment(one.time)}
                  </span>
                </span>
              }
            >
              {() => (
                <div class="stack tight">
                  {(path ? [path] : one.paths.slice(0, 10)).map((changed) => (
                    <Version key={changed} path={changed} at={one} mayRestore={Boolean(path) && at > 0} />
                  ))}
                  {!path && one.paths.length > 10 && <p class="note">And more: {one.paths.slice(10).join(", ")}</p>}
                </div>
              )}
            </Fold>
          </li>
        )}
      </Listed>
    </Screen>
  );
}
