// The last state that was seen, so that the app opens with no network. It can always be fetched again.

import { clear, createStore, del, get, keys, set } from "idb-keyval";
import { ignore } from "./api";

const store = createStore("roost-state", "values");

export const load = <T>(key: string): Promise<T | undefined> => get<T>(key, store).catch(ignore);
export const save = (key: string, value: unknown): void => void set(key, value, store).catch(ignore);
export const forgetAll = (): Promise<void> => clear(store).catch(ignore);

/** Drops what was saved of any session but these. */
export async function keepSessions(isKept: (id: string) => boolean): Promise<void> {
  for (const key of (await keys<string>(store).catch(ignore)) ?? []) {
    const id = /\bs_\w{12}\b/.exec(key)?.[0];
    if (id && !isKept(id)) await del(key, store).catch(ignore);
  }
}
