import type { VNode } from "preact";
import { useEffect, useId, useState } from "preact/hooks";
import { api, messageOf, withQuery } from "../lib/api";
import { useList } from "../lib/resource";
import type { Page } from "../lib/types";
import { Field, Select, Sheet } from "./forms";
import { Problem, Rows } from "./parts";

export interface Connection {
  host: string;
  login: string;
  name: string;
  email: string;
  problem: string | null;
}

interface Repository {
  name: string;
  url: string;
  description: string;
  is_private: boolean;
}

const mostShown = 30;

export const pathOf = (host: string): string => `/github/${encodeURIComponent(host)}`;

interface Whole<T> {
  items: T[];
  isDone?: boolean;
  error?: string;
}

/** All the pages of a list, each shown as it arrives. */
function useWhole<T>(path: string): Whole<T> {
  const [state, setState] = useState<Whole<T>>({ items: [] });
  useEffect(() => {
    let isCurrent = true;
    const load = async (items: T[], after: string | null): Promise<void> => {
      const page = await api<Page<T>>("GET", withQuery(path, { after }), { seconds: 40 });
      if (!isCurrent) return;
      const all = [...items, ...page.items];
      setState({ items: all, isDone: !page.next });
      if (page.next) await load(all, page.next);
    };
    setState({ items: [] });
    load([], null).catch((error: unknown) => isCurrent && setState((old) => ({ ...old, error: messageOf(error) })));
    return () => void (isCurrent = false);
  }, [path]);
  return state;
}

interface ChoicesProps<T> {
  path: string;
  detail?: (item: T) => string;
  choose: (item: T) => void;
}

function Choices<T extends { name: string }>({ path, detail, choose }: ChoicesProps<T>): VNode {
  const { items, isDone, error } = useWhole<T>(path);
  const [search, setSearch] = useState("");
  const found = items.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  const hidden = found.length - mostShown;
  return (
    <>
      <Field
        label="Search"
        name=""
        type="search"
        value={search}
        onInput={({ currentTarget }) => setSearch(currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          if (found[0]) choose(found[0]);
        }}
      />
      {error && <Problem text={error} />}
      <Rows>
        {found.slice(0, mostShown).map((one) => (
          <li key={one.name}>
            <button type="button" class="row" onClick={() => choose(one)}>
              <span class="grow">
                <span class="title">{one.name}</span>
                <span class="detail">{detail?.(one)}</span>
              </span>
            </button>
          </li>
        ))}
      </Rows>
      <p class="soft" role="status">
        {!isDone && !error ? "Loading…" : hidden > 0 ? `Search to find ${hidden} more.` : !found[0] && "None found."}
      </p>
    </>
  );
}

function Repositories({ hosts, choose }: { hosts: string[]; choose: (url: string) => void }): VNode {
  const [host, setHost] = useState(hosts[0] ?? "");
  return (
    <>
      {hosts.length > 1 && <Select label="Host" name="" options={hosts.map((one) => [one, one])} choose={setHost} />}
      <Choices<Repository>
        path={`${pathOf(host)}/repositories`}
        detail={(one) => [one.is_private && "Private", one.description].filter(Boolean).join(" · ")}
        choose={({ url }) => choose(url)}
      />
    </>
  );
}

/** Nothing unless the repository is on one of the hosts. */
function branchesOf(url: string, hosts: string[]): string | undefined {
  const [, host = "", name] = /^https:\/\/([^/]+)\/([\w.-]+\/[\w.-]+?)(?:\.git)?\/?$/.exec(url.trim()) ?? [];
  return hosts.includes(host.toLowerCase()) ? `${pathOf(host)}/repositories/${name}/branches` : undefined;
}

const useHosts = (): string[] => useList<Connection>("/github").value?.map(({ host }) => host) ?? [];

interface BranchProps {
  repo: string;
  hosts: string[];
  initial?: string | null;
}

function Branch({ repo, hosts, initial }: BranchProps): VNode {
  const [branch, setBranch] = useState(initial ?? "");
  const [isPicking, setPicking] = useState(false);
  const path = branchesOf(repo, hosts);
  const choose = ({ name }: { name: string }): void => {
    setBranch(name);
    setPicking(false);
  };
  return (
    <>
      <Field
        label="Branch"
        name="branch"
        placeholder="The default"
        value={branch}
        onInput={({ currentTarget }) => setBranch(currentTarget.value)}
      />
      {path && (
        <button type="button" onClick={() => setPicking(true)}>
          Pick a branch
        </button>
      )}
      {path && isPicking && (
        <Sheet title="Its branches" close={() => setPicking(false)}>
          <Choices path={path} choose={choose} />
        </Sheet>
      )}
    </>
  );
}

/** The field `branch` of a form whose repository is settled. */
export function BranchPicker(props: Omit<BranchProps, "hosts">): VNode {
  return <Branch {...props} hosts={useHosts()} />;
}

interface Props {
  repo?: string | null;
  branch?: string | null;
  /** URLs to suggest while typing. */
  recent?: string[];
}

/** The fields `repo` and `branch` of a form. They can be typed, and with a connection to GitHub also picked. */
export function RepoPicker(initial: Props): VNode {
  const hosts = useHosts();
  const [repo, setRepo] = useState(initial.repo ?? "");
  const [picked, setPicked] = useState<string>();
  const [isPicking, setPicking] = useState(false);
  const suggestions = useId();
  const choose = (url: string): void => {
    setRepo(url);
    setPicked(url);
    setPicking(false);
  };
  return (
    <>
      <Field
        label="Repository"
        name="repo"
        type="url"
        list={suggestions}
        placeholder="https://… (optional)"
        value={repo}
        onInput={({ currentTarget }) => setRepo(currentTarget.value)}
      />
      <datalist id={suggestions}>
        {initial.recent?.map((url) => (
          <option key={url} value={url} />
        ))}
      </datalist>
      {hosts.length > 0 && (
        <button type="button" onClick={() => setPicking(true)}>
          Pick from GitHub
        </button>
      )}
      {repo && <Branch key={picked} repo={repo} hosts={hosts} initial={picked ? "" : initial.branch} />}
      {isPicking && (
        <Sheet title="Your repositories" close={() => setPicking(false)}>
          <Repositories hosts={hosts} choose={choose} />
        </Sheet>
      )}
    </>
  );
}
