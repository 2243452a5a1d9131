import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { compare, type FileDiff, tally } from "../lib/diff";
import { revealed } from "../lib/format";
import type { Change } from "../lib/types";
import { Fold } from "./parts";

const marks = { added: "+", removed: "−", same: "", gap: "⋯" };

/** What wraps stands further in than its line's start, so that the code keeps its shape. */
function hanging(text: string): Record<string, string> {
  const depth = Math.min(/^[ \t]*/.exec(text)?.[0].replaceAll("\t", "  ").length ?? 0, 12) + 2;
  return { paddingLeft: `${depth}ch`, textIndent: `-${depth}ch` };
}

export function Tally({ files }: { files: FileDiff[] }): VNode {
  return (
    <span class="tally">
      <span class="good">+{tally(files, "added")}</span> <span class="bad">−{tally(files, "removed")}</span>
    </span>
  );
}

/** One column, whose lines wrap: a phone has no room for two, and nobody should scroll sideways to review. */
export function Diff({ file, isOpen = true }: { file: FileDiff; isOpen?: boolean }): VNode {
  const [shown, setShown] = useState(300);
  const summary = (
    <>
      <span class="grow">
        <span class="path">{revealed(file.path)}</span> <small>{revealed(file.remarks.join(", "))}</small>
      </span>
      <Tally files={[file]} />
    </>
  );
  return (
    <Fold class="diff" summary={summary} isOpen={isOpen}>
      {() => (
        <>
          {file.lines.slice(0, shown).map(({ kind, text, number }, at) => (
            <div key={at} class={`diff-line ${kind}`}>
              <span class="number">{number}</span>
              <span class="mark">{marks[kind]}</span>
              <span style={hanging(text)}>{revealed(text)}</span>
            </div>
          ))}
          {file.lines.length > shown && (
            <button onClick={() => setShown(shown + 1000)}>
              Show more: {file.lines.length - shown} lines are left
            </button>
          )}
        </>
      )}
    </Fold>
  );
}

export function ChangeDiff({ path, old_text, new_text }: Change): VNode {
  return <Diff file={useMemo(() => compare({ path, old_text, new_text }), [path, old_text, new_text])} />;
}
