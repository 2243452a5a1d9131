import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { withQuery } from "../lib/api";
import { nameOf, parentOf, revealed } from "../lib/format";
import { useList } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import { Icon } from "../ui/Icon";
import { Empty, Listed, Row, Rows } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { Editor } from "./Editor";
import { Forget } from "./Forget";
import { History } from "./History";
import { Note } from "./Note";
import { folderAddress, type FolderEntry, noteLink } from "./notes";
import { Timeline } from "./Timeline";

function Results({ words, folder }: { words: string; folder: string }): VNode {
  const found = useList<{ path: string; snippet: string }>(
    withQuery("/memory/search", { q: words, folder, limit: 30 }),
  );
  return (
    <Listed from={found} empty={<Empty icon="memory" title="No note matches" />}>
      {({ path, snippet }) => <Row key={path} href={noteLink(path)} title={revealed(path)} detail={snippet} />}
    </Listed>
  );
}

function Entries({ folder }: { folder: string }): VNode {
  const list = useList<FolderEntry>(folderAddress(folder));
  const value = list.value?.filter(({ name }) => !name.startsWith(".")).sort((a, b) => +b.is_folder - +a.is_folder);
  return (
    <Listed from={{ ...list, value }} empty={<Empty icon="folder" title="No notes here yet" />}>
      {({ name, is_folder }) => {
        const path = folder ? `${folder}/${name}` : name;
        const href = is_folder ? link("/memory", { path }) : noteLink(path);
        return (
          <Row key={name} href={href} lead={<Icon name={is_folder ? "folder" : "file"} />} title={revealed(name)} />
        );
      }}
    </Listed>
  );
}

function Browse({ folder, words }: { folder: string; words: string }): VNode {
  const [typed, setTyped] = useState(words);
  // In the address, so that going back finds the results again.
  useEffect(() => {
    const timer = setTimeout(
      () => typed.trim() !== words && moveOn(link("/memory", { path: folder, q: typed.trim() })),
      250,
    );
    return () => clearTimeout(timer);
  }, [typed, folder, words]);

  return (
    <Screen
      title={revealed(nameOf(folder)) || "Memory"}
      detail={parentOf(folder)}
      back={folder && link("/memory", { path: parentOf(folder) })}
      primary={{ label: "New note", href: link("/memory/edit", { folder }) }}
    >
      <input
        type="search"
        aria-label="Search memory"
        placeholder={folder ? "Search this folder" : "Search"}
        value={typed}
        onInput={(event) => setTyped(event.currentTarget.value)}
      />
      {words ? <Results words={words} folder={folder} /> : <Entries folder={folder} />}
      {!words && (
        <Rows>
          {[
            ...(folder
              ? []
              : [<Row key="timeline" href="#/memory/timeline" lead={<Icon name="clock" />} title="Timeline" />]),
            <Row
              key="history"
              href={link("/memory/history", { folder })}
              lead={<Icon name="changes" />}
              title="History"
            />,
            <Row
              key="forget"
              href={link("/memory/forget", { path: folder })}
              lead={<Icon name="trash" />}
              title={folder ? "Forget this folder" : "Forget something"}
            />,
          ]}
        </Rows>
      )}
    </Screen>
  );
}

export function Memory({ page, query }: { page?: string; query: URLSearchParams }): VNode {
  const path = query.get("path") ?? "";
  const folder = query.get("folder") ?? "";
  if (page === "note") return <Note path={path} />;
  if (page === "edit") return <Editor path={path} folder={folder} />;
  if (page === "history") return <History path={path} folder={folder} />;
  if (page === "timeline") return <Timeline />;
  if (page === "forget") return <Forget path={path} />;
  return <Browse folder={path} words={query.get("q") ?? ""} />;
}
