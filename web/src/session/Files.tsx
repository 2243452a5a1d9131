import type { VNode } from "preact";
import { request, urlOf, withQuery } from "../lib/api";
import { ago, nameOf, parentOf, revealed, size } from "../lib/format";
import { useResource } from "../lib/resource";
import { link } from "../lib/route";
import { FileView, isPicture } from "../ui/FileView";
import { Icon } from "../ui/Icon";
import { Empty, Loaded, Row, Rows } from "../ui/parts";

interface Info {
  name: string;
  type: "file" | "folder" | "link" | "other";
  size: number;
  modified: string;
}

interface Details extends Info {
  entries: Info[];
  truncated: boolean;
}

function Content({ address, path }: { address: string; path: string }): VNode {
  const file = useResource(address, { get: async () => (await request("GET", address)).arrayBuffer() });
  return <Loaded from={file}>{(bytes) => <FileView path={path} bytes={bytes} />}</Loaded>;
}

export function Files({ session, machine, path }: { session: string; machine: string; path: string }): VNode {
  const details = useResource<Details>(withQuery(`/machines/${machine}/files/info`, { path }));
  const to = (other: string): string => link(`/sessions/${session}/files`, { path: other || "/" });
  const address = withQuery(`/machines/${machine}/files`, { path });

  const show = ({ type, entries, truncated, size: bytes }: Details): VNode => {
    if (type !== "folder") {
      const fits = type === "file" && bytes <= (isPicture(path) ? 16 << 20 : 512 << 10);
      return fits ? (
        <Content address={address} path={path} />
      ) : (
        <Empty icon="file" title={`${size(bytes)}: download it to open it`} />
      );
    }
    if (entries.length === 0) return <Empty icon="folder" title="This folder is empty" />;
    const isFolder = (one: Info): boolean => one.type === "folder";
    return (
      <>
        <Rows>
          {[...entries.filter(isFolder), ...entries.filter((one) => !isFolder(one))].map((entry) => (
            <Row
              key={entry.name}
              href={to(`${path.replace(/\/$/, "")}/${entry.name}`)}
              lead={<Icon name={isFolder(entry) ? "folder" : "file"} />}
              title={revealed(entry.name)}
              detail={entry.type === "file" && `${size(entry.size)} · ${ago(entry.modified)}`}
            />
          ))}
        </Rows>
        {truncated && <p class="note">This folder has more than can be listed.</p>}
      </>
    );
  };

  return (
    <>
      <div class="line">
        {path !== "/" && (
          <a class="round" href={to(parentOf(path))} aria-label="Up one folder">
            <Icon name="send" />
          </a>
        )}
        <p class="grow path">{revealed(path)}</p>
        {details.value?.type === "file" && (
          <a class="button" href={urlOf(address)} download={nameOf(path)}>
            Download
          </a>
        )}
      </div>
      <Loaded from={details}>{show}</Loaded>
    </>
  );
}
