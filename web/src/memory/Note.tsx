import type { VNode } from "preact";
import { useCallback } from "preact/hooks";
import { withQuery } from "../lib/api";
import { nameOf, parentOf, revealed, textOf } from "../lib/format";
import { useResource } from "../lib/resource";
import { link } from "../lib/route";
import { FileView } from "../ui/FileView";
import { Icon } from "../ui/Icon";
import { Markdown } from "../ui/Markdown";
import { Loaded, Loading, Row, Rows, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { fileAddress, noteLink, readFile, relativeTo, splitFrontMatter } from "./notes";

type Links = Record<"links" | "backlinks", { path: string | null; target: string }[]>;

/** The server resolves `[[links]]`, so that they lead where they do for agents. */
export function NoteText({ path, isAlone }: { path: string; isAlone?: boolean }): VNode {
  const file = useResource(fileAddress(path), { get: () => readFile(path) });
  const { value: graph, error } = useResource<Links>(withQuery("/memory/links", { note: path }));
  const resolve = useCallback(
    (target: string) => {
      const found = graph?.links.find((one) => one.target === target)?.path;
      return found ? noteLink(found) : relativeTo(path, target);
    },
    [graph, path],
  );
  const sources = [...new Set(graph?.backlinks.flatMap((one) => one.path ?? []))];

  return (
    <Loaded from={file}>
      {({ bytes }) => {
        const text = /\.(md|markdown)$/i.test(path) ? textOf(bytes) : undefined;
        if (!text) return <FileView path={path} bytes={bytes} />;
        // Links that came later than their text would move it under a finger.
        if (!graph && !error) return <Loading />;
        const { facts, body } = splitFrontMatter(text);
        return (
          <>
            {isAlone && facts && <pre class="facts">{facts}</pre>}
            <Markdown text={body} resolve={resolve} />
            {isAlone && sources.length > 0 && (
              <Section title="Linked from">
                <Rows>
                  {sources.map((source) => (
                    <Row
                      key={source}
                      href={noteLink(source)}
                      title={revealed(nameOf(source))}
                      detail={parentOf(source)}
                    />
                  ))}
                </Rows>
              </Section>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function Note({ path }: { path: string }): VNode {
  const actions = (
    <>
      <a class="round" href={link("/memory/history", { path })} aria-label="History">
        <Icon name="clock" />
      </a>
      <a class="round" href={link("/memory/forget", { path })} aria-label="Forget">
        <Icon name="trash" />
      </a>
    </>
  );
  return (
    <Screen
      title={revealed(nameOf(path))}
      detail={parentOf(path)}
      back={link("/memory", { path: parentOf(path) })}
      actions={actions}
      primary={{ label: "Edit", icon: "file", href: link("/memory/edit", { path }) }}
    >
      <NoteText path={path} isAlone />
    </Screen>
  );
}
