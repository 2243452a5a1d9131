import type { VNode } from "preact";
import { revealed } from "../lib/format";
import type { Change } from "../lib/types";
import { ChangeDiff } from "../ui/Diff";

const parts = new Map<string, keyof Change>([
  ["content", "new_text"],
  ["new_text", "new_text"],
  ["new_string", "new_text"],
  ["old_text", "old_text"],
  ["old_string", "old_text"],
  ["path", "path"],
  ["file_path", "path"],
]);

/** Only under the names that editing tools use, since an agent could hide a command among a diff's unchanged lines. */
function isShownBy(diffs: Change[], name: string, value: unknown): boolean {
  const part = parts.get(name);
  return part !== undefined && diffs.some((diff) => diff[part] === value);
}

/** All that a tool is given, exactly. */
export function Action({ input, diffs = [] }: { input: unknown; diffs?: Change[] }): VNode {
  const isObject = typeof input === "object" && input !== null && !Array.isArray(input);
  const fields: [string, unknown][] = isObject ? Object.entries(input) : input == null ? [] : [["input", input]];
  return (
    <>
      {fields
        .filter(([name, value]) => !isShownBy(diffs, name, value))
        .map(([name, value]) => (
          <div key={name} class="argument">
            <small>{revealed(name)}</small>
            <pre>{revealed(typeof value === "string" ? value : JSON.stringify(value, null, 2))}</pre>
          </div>
        ))}
      {diffs.map((diff, at) => (
        <ChangeDiff key={at} {...diff} />
      ))}
    </>
  );
}
