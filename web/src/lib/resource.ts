import { useEffect, useState } from "preact/hooks";
import { api, isOnline, messageOf, withQuery } from "./api";
import { load, save } from "./saved";
import type { Page } from "./types";

export interface Resource<T> {
  value?: T;
  error?: string;
  reload: () => void;
}

interface Options<T> {
  /** In place of a GET of the key. */
  get?: () => Promise<T>;
  /** Keep it on this device, and show that until a newer one arrives. */
  saved?: boolean;
  /** It is fetched again when this changes. */
  version?: unknown;
}

/** Fetches `key`, a path of the API, and again when the connection is back. */
export function useResource<T>(key: string, { get, saved, version }: Options<T> = {}): Resource<T> {
  const [state, setState] = useState<{ key?: string; value?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  const reload = (): void => setRound((old) => old + 1);

  useEffect(() => {
    let isCurrent = true;
    let stopWaiting: (() => void) | undefined;
    const update = (change: (old: typeof state) => typeof state): void => {
      if (isCurrent) setState((old) => ({ ...change(old.key === key ? old : {}), key }));
    };
    if (saved) void load<T>(key).then((value) => update((old) => ({ ...old, value: old.value ?? value })));
    (get ? get() : api<T>("GET", key)).then(
      (value) => {
        update(() => ({ value }));
        if (saved) save(key, value);
      },
      (error: unknown) => {
        update((old) => ({ ...old, error: messageOf(error) }));
        if (isCurrent && !isOnline.value) stopWaiting = isOnline.listen(reload);
      },
    );
    return () => {
      isCurrent = false;
      stopWaiting?.();
    };
    // eslint-disable-next-line react-hooks/exhaustive-deps -- `key` stands for `get`, which is new at each render
  }, [key, saved, version, round]);

  return state.key === key ? { ...state, reload } : { reload };
}

export interface List<T> extends Resource<T[]> {
  /** Set if there is a further page. */
  more?: () => void;
}

export function useList<T>(path: string, options: Omit<Options<never>, "get"> = {}): List<T> {
  const [pages, setPages] = useState(1);
  const get = async (): Promise<Page<T>> => {
    const all: Page<T> = { items: [], next: null };
    for (let count = 0; count < pages && (count === 0 || all.next); count++) {
      const page = await api<Page<T>>("GET", withQuery(path, { after: all.next }));
      all.items.push(...page.items);
      all.next = page.next;
    }
    return all;
  };
  const version = JSON.stringify([pages, options.version]);
  const { value, error, reload } = useResource(path, { ...options, get, version });
  return { value: value?.items, error, reload, more: value?.next ? () => setPages(pages + 1) : undefined };
}
