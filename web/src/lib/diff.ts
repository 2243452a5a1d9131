import { structuredPatch } from "diff";
import type { Change } from "./types";

export interface DiffLine {
  kind: "added" | "removed" | "same" | "gap";
  text: string;
  number?: number;
}

export interface FileDiff {
  path: string;
  /** Like "new" or "binary". */
  remarks: string[];
  lines: DiffLine[];
}

/** From the hunks of a unified diff. */
function linesOf(rows: string[]): DiffLine[] {
  const lines: DiffLine[] = [];
  let number = 0;
  for (const row of rows) {
    const text = row.slice(1).replace(/\r$/, "");
    const start = /^@@ -\S+ \+(\d+)\S* @@ ?(.*)/s.exec(row);
    if (start) {
      number = Number(start[1]);
      if (number > 1) lines.push({ kind: "gap", text: start[2] ?? "" });
    } else if (row.startsWith("-")) {
      lines.push({ kind: "removed", text });
    } else if (row.startsWith("+") || row.startsWith(" ")) {
      lines.push({ kind: row.startsWith("+") ? "added" : "same", text, number: number++ });
    }
  }
  return lines;
}

export function compare({ path, old_text, new_text }: Change): FileDiff {
  const old = old_text ?? "";
  const patch = structuredPatch("", "", old, new_text, "", "", { context: 3, timeout: 200 });
  const marked = (text: string, mark: string): string[] => text.split("\n").map((line) => mark + line);
  const rows = patch?.hunks.flatMap((hunk) => [`@@ -0 +${hunk.newStart} @@`, ...hunk.lines]);
  const lines = linesOf(rows ?? ["@@ -0 +1 @@", ...marked(old, "-"), ...marked(new_text, "+")]);
  return { path, remarks: [], lines };
}

/** Git writes an unusual path in quotes, with its bytes in octal. */
function unquote(path: string): string {
  if (!path.startsWith('"')) return path;
  const controls: Record<string, string> = { n: "\n", t: "\t", r: "\r" };
  return path
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octal?: string, letter?: string) =>
      octal
        ? new TextDecoder().decode(Uint8Array.from(octal.split("\\").slice(1), (digits) => parseInt(digits, 8)))
        : (controls[letter ?? ""] ?? letter ?? ""),
    );
}

export function parseGitDiff(text: string): FileDiff[] {
  // Only at a line feed: a file's own lines may hold other line ends.
  return `\n${text}`
    .split("\ndiff --git ")
    .slice(1)
    .map((part) => {
      const [names = "", ...rows] = part.split("\n");
      const first = rows.findIndex((row) => row.startsWith("@@"));
      const head = first < 0 ? rows : rows.slice(0, first);
      const field = (start: string): string | undefined =>
        head.find((row) => row.startsWith(start))?.slice(start.length);
      const [from, to] = [field("rename from "), field("rename to ")];
      const remarks = [
        field("new file") !== undefined && "new",
        field("deleted file") !== undefined && "deleted",
        from && `was ${unquote(from)}`,
        (field("GIT binary") ?? field("Binary files")) !== undefined && "binary",
        field("new mode ") && `mode ${field("new mode ")?.slice(-3) ?? ""}`,
      ];
      // Unless it was renamed, the line has the same path twice.
      const path = to ? unquote(to) : unquote(names.slice(0, (names.length - 1) / 2)).slice(2);
      return {
        path,
        remarks: remarks.filter((one) => typeof one === "string"),
        lines: first < 0 ? [] : linesOf(rows.slice(first)),
      };
    });
}

export const tally = (files: FileDiff[], kind: DiffLine["kind"]): number =>
  files.reduce((sum, file) => sum + file.lines.filter((line) => line.kind === kind).length, 0);
