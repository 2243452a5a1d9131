// Staying connected over a connection that drops, stalls and comes back.

import { ApiError, isOnline, request } from "./api";
import { Cell } from "./cell";

/** Counts the moments at which it is worth trying again at once. */
export const chances = new Cell(0);

addEventListener("online", () => chances.value++);
addEventListener("offline", () => (isOnline.value = false));
document.addEventListener("visibilitychange", () => chances.value++);
isOnline.listen(() => isOnline.value && chances.value++);

/** Longer after each failure, but never past the next chance. */
export function backOff(failures: number): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      stop();
      resolve();
    };
    const timer = setTimeout(end, Math.min(250 * 2 ** failures, 10_000) * (0.75 + Math.random() / 2));
    const stop = chances.listen(end);
  });
}

interface Following {
  /** Asked at each connection, so that it can go on where the last one ended. */
  connect: () => string | Promise<string>;
  /** Gets the whole lines that arrived together. */
  take: (lines: string[]) => void;
  /** Gets each refusal by the server. One that will not pass ends it. */
  fail: (error: ApiError) => void;
}

/** The server says something every 15 s. */
const SILENCE_MS = 35_000;

async function readLines(following: Following, control: AbortController): Promise<void> {
  const options = { headers: { Accept: "text/event-stream" }, signal: control.signal, seconds: 30 };
  const path = await following.connect();
  if (control.signal.aborted) return;
  const reader = (await request("GET", path, options)).body?.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  while (reader) {
    const watchdog = setTimeout(() => control.abort(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    isOnline.value = true;
    const lines = (rest + decoder.decode(value, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    following.take(lines);
  }
}

/** Follows a stream while the page is in view. Gives the function that ends it. */
export function follow(following: Following): () => void {
  const life = new AbortController();
  let control = new AbortController();
  // After either, the old connection is likely dead without knowing it. And browsers allow only six to a host.
  const drop = (): void => control.abort();
  addEventListener("offline", drop, { signal: life.signal });
  document.addEventListener("visibilitychange", drop, { signal: life.signal });
  life.signal.addEventListener("abort", drop);

  void (async () => {
    for (let failures = 0; !life.signal.aborted; await backOff(failures++)) {
      if (document.hidden) continue;
      const began = Date.now();
      control = new AbortController();
      try {
        await readLines(following, control);
      } catch (error) {
        if (error instanceof ApiError && error.status !== 0 && !control.signal.aborted) {
          if (!error.isPassing) life.abort();
          following.fail(error);
        }
      }
      if (Date.now() - began > 5000) failures = 0;
    }
  })();
  return () => life.abort();
}

/** The values of server-sent events, each of which is one line of JSON. */
export function eventsIn<T>(lines: string[]): T[] {
  return lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)) as T);
}
