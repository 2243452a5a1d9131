// What a person's attention to a session sets off: its machine wakes, and its notifications wait.

import { useEffect, useRef } from "preact/hooks";
import { api, ignore, randomKey } from "../lib/api";
import type { LogEvent, Session } from "../lib/types";

const wokenAt = new Map<string, number>();
const waking = new Set<string>();

/** Wakes the machine ahead of a message, or keeps it awake while one is being typed. */
export function wake({ machine, machine_state }: Pick<Session, "machine" | "machine_state">): void {
  if (!machine || machine_state === "removed" || waking.has(machine)) return;
  if (machine_state === "running" && Date.now() - (wokenAt.get(machine) ?? 0) < 15_000) return;
  wokenAt.set(machine, Date.now());
  waking.add(machine);
  void api("POST", `/machines/${machine}/wake`)
    .catch(ignore)
    .then(() => waking.delete(machine));
}

/** A window that was left open on a desk must not keep a phone silent. */
const AWAY_MS = 3 * 60_000;

let activeAt = Date.now();
for (const type of ["pointerdown", "pointermove", "keydown", "wheel", "focus"]) {
  addEventListener(type, () => (activeAt = Date.now()), { capture: true, passive: true });
}

const isLooking = (): boolean => !document.hidden && document.hasFocus() && Date.now() - activeAt < AWAY_MS;

export function usePresence(id: string, events: LogEvent[] = []): void {
  const news = events.findLast(({ type }) => type === "turn.finished" || type === "notification")?.seq ?? 0;
  const shown = useRef(news);
  shown.current = news;
  const report = useRef<() => void>();

  useEffect(() => {
    const life = new AbortController();
    const viewer = randomKey();
    let [seen, wasLooking, lease, timer] = [0, false, 30, 0];
    const say = (looking: boolean): void => {
      clearTimeout(timer);
      if (!life.signal.aborted) timer = setTimeout(() => say(isLooking()), (lease * 1000) / 3);
      if (looking) seen = shown.current;
      if (!looking && !wasLooking) return;
      wasLooking = looking;
      const options = { body: { viewer, looking, seen }, keepalive: true, seconds: 20 };
      api<{ lease: number }>("POST", `/sessions/${id}/presence`, options).then(
        (reply) => (lease = reply.lease),
        ignore,
      );
    };
    const update = (report.current = (): void => say(isLooking()));
    for (const type of ["visibilitychange", "focus", "blur"]) addEventListener(type, update, { signal: life.signal });
    addEventListener("pagehide", () => say(false), { signal: life.signal });
    return () => {
      life.abort();
      say(false);
    };
  }, [id]);
  useEffect(() => report.current?.(), [id, news]);
}
