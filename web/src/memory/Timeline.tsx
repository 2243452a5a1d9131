import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, ApiError } from "../lib/api";
import { useResource } from "../lib/resource";
import type { Page } from "../lib/types";
import { Choice, Empty, Loaded } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { NoteText } from "./Note";
import { folderAddress, type FolderEntry, noteLink } from "./notes";

const periods: [string, string][] = [
  ["raw", "Latest"],
  ["daily", "Days"],
  ["weekly", "Weeks"],
  ["monthly", "Months"],
];

/** Names there begin with their dates. */
async function newest(folder: string, count: number): Promise<string[]> {
  const paths: string[] = [];
  const listing = await api<Page<FolderEntry>>("GET", folderAddress(folder)).catch((error: unknown) => {
    if (error instanceof ApiError && error.status === 404) return { items: [] };
    throw error;
  });
  for (const { name, is_folder } of listing.items.reverse()) {
    if (paths.length >= count) break;
    if (is_folder) paths.push(...(await newest(`${folder}/${name}`, count - paths.length)));
    else if (name.endsWith(".md")) paths.push(`${folder}/${name}`);
  }
  return paths;
}

/** timeline/raw/2026-03-05/091500-….md gives "2026-03-05, 09:15". */
const periodOf = (path: string): string =>
  path.replace(/^timeline\/\w+\/|\.md$/g, "").replace(/\/(\d\d)(\d\d)\d\d.*/, ", $1:$2");

function Pages({ period }: { period: string }): VNode {
  const [count, setCount] = useState(8);
  const paths = useResource(period, { get: () => newest(`timeline/${period}`, count + 1), version: count });
  return (
    <Loaded from={paths}>
      {(all) => (
        <>
          {all.length === 0 && (
            <Empty icon="clock" title="Nothing here yet">
              Each turn is noted here, and summarised once its day, week or month is over.
            </Empty>
          )}
          {all.slice(0, count).map((path) => (
            <article key={path} class="card stack tight dated">
              <a href={noteLink(path)}>{periodOf(path)}</a>
              <NoteText path={path} />
            </article>
          ))}
          {all.length > count && <button onClick={() => setCount(count + 8)}>Show earlier</button>}
        </>
      )}
    </Loaded>
  );
}

export function Timeline(): VNode {
  const [period, setPeriod] = useState("raw");
  return (
    <Screen title="Timeline" back="#/memory">
      <Choice label="Period" options={periods} value={period} choose={setPeriod} />
      <Pages key={period} period={period} />
    </Screen>
  );
}
