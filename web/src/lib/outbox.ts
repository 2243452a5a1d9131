// Messages are stored on the device before they are sent. Each has a key by which the server knows a repeat, and goes
// only after the one before it in its session is acknowledged. So they arrive once and in order, from any number of tabs.

import { clear, createStore, del, set, values } from "idb-keyval";
import { api, ApiError, messageOf, randomKey, withQuery } from "./api";
import { Cell } from "./cell";
import { backOff, chances } from "./network";

export interface Upload {
  name: string;
  bytes: Blob;
  id?: string;
}

export interface Letter {
  key: string;
  order: number;
  text: string;
  files: Upload[];
  /** A new task has `task`, and gets `session` once that is made. */
  session?: string;
  task?: object;
  /** Its place in the log, once it has one. */
  seq?: number;
  problem?: string;
  /** It waits for a person, and so do those after it. */
  isRefused?: boolean;
}

export const outbox = new Cell<Letter[]>([]);

/** Those that this page has sent. A session shows them until they are in its log. */
export const delivered = new Cell<Letter[]>([]);

export const LARGEST_FILE = 32 << 20;

const store = createStore("roost-outbox", "letters");
const tabs = new BroadcastChannel("roost-outbox");
const sending = new Set<string>();

async function read(): Promise<Letter[]> {
  return (outbox.value = (await values<Letter>(store)).sort((a, b) => a.order - b.order));
}

async function changed(change: Promise<void>): Promise<void> {
  await change;
  tabs.postMessage(null);
  await read();
}

/** Unless it was discarded meanwhile. */
const amend = (letter: Letter): Promise<void> =>
  changed(
    store("readwrite", (letters) => {
      const found = letters.count(letter.key);
      found.onsuccess = () => found.result > 0 && letters.put(letter, letter.key);
      return new Promise<void>(
        (resolve) => (letters.transaction.oncomplete = letters.transaction.onabort = () => resolve()),
      );
    }),
  );

async function send(letter: Letter): Promise<void> {
  const headers = { "Idempotency-Key": letter.key };
  if (!letter.session) {
    letter.session = (await api<{ id: string }>("POST", "/sessions", { body: letter.task, headers })).id;
    await amend(letter);
  }
  for (const file of letter.files.filter(({ id }) => !id)) {
    const path = withQuery(`/sessions/${letter.session}/files`, { name: file.name });
    // Time for 8 KB a second.
    const seconds = 30 + file.bytes.size / 8000;
    file.id = (await api<{ id: string }>("POST", path, { body: file.bytes, seconds })).id;
    await amend(letter);
  }
  const body = { text: letter.text, files: letter.files.map(({ id }) => id) };
  const options = { body, headers, seconds: 20 + letter.text.length / 8000 };
  const { seq } = await api<{ seq: number }>("POST", `/sessions/${letter.session}/messages`, options);
  delivered.value = [...delivered.value.slice(-20), { ...letter, seq, problem: undefined }];
  await changed(del(letter.key, store));
}

const isFirstInLine = (letter: Letter, all: Letter[]): boolean =>
  !letter.session || all.find(({ session }) => session === letter.session) === letter;

/** Gives whether to try again. */
async function attempt(key: string): Promise<boolean> {
  const letter = (await read()).find((one) => one.key === key);
  if (!letter || letter.isRefused) return false;
  try {
    await send(letter);
    return false;
  } catch (error) {
    const isRefused = !(error instanceof ApiError && error.isPassing);
    const isSilence = error instanceof ApiError && error.status === 0;
    await amend({ ...letter, problem: isSilence ? undefined : messageOf(error), isRefused });
    return !isRefused;
  }
}

async function persist(key: string): Promise<void> {
  sending.add(key);
  // The lock only saves a second tab from uploading the same files. Plain HTTP has none.
  const once = async (): Promise<boolean> =>
    "locks" in navigator ? navigator.locks.request(key, () => attempt(key)) : attempt(key);
  try {
    for (let failures = 0; await once(); failures++) await backOff(failures);
  } finally {
    sending.delete(key);
  }
  await flush();
}

async function flush(): Promise<void> {
  const all = await read();
  for (const letter of all) {
    if (!letter.isRefused && !sending.has(letter.key) && isFirstInLine(letter, all)) void persist(letter.key);
  }
}

let lastOrder = 0;

/** When it resolves, the letter survives a reload. Gives its key. */
export async function post(letter: Pick<Letter, "text" | "files" | "session" | "task">): Promise<string> {
  const key = randomKey();
  // A clock can go back.
  lastOrder = Math.max(Date.now(), lastOrder + 1, ...outbox.value.map(({ order }) => order + 1));
  await changed(set(key, { ...letter, key, order: lastOrder }, store));
  await flush();
  return key;
}

export const retry = (letter: Letter): Promise<void> =>
  amend({ ...letter, problem: undefined, isRefused: false }).then(flush);

export const discard = (letter: Letter): Promise<void> => changed(del(letter.key, store)).then(flush);

export const emptyOutbox = (): Promise<void> => changed(clear(store));

export function runOutbox(): () => void {
  tabs.onmessage = () => void flush();
  void flush();
  return chances.listen(() => void flush());
}
