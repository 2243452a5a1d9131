// A window on the end of a session's log, with no gap and no repeat. Its cost does not depend on the log's length.

import { api, type ApiError, withQuery } from "../lib/api";
import { Cell } from "../lib/cell";
import { eventsIn, follow } from "../lib/network";
import { load, save } from "../lib/saved";
import type { LogEvent, Page } from "../lib/types";

export interface Excerpt {
  events: LogEvent[];
  /** Those from before the window that still matter: the plan, the commands, and queued messages. */
  outline: LogEvent[];
}

const PAGE = 200;
const END = Number.MAX_SAFE_INTEGER;

export class SessionLog {
  readonly excerpt = new Cell<Excerpt | undefined>(undefined);
  readonly error = new Cell<ApiError | undefined>(undefined);
  /** While it is set, nobody reads the early part, so that can go. */
  isAtEnd = true;

  private heardAt = 0;
  private saving?: number;

  constructor(private readonly id: string) {}

  /** Gives the function that ends it. */
  open(): () => void {
    void load<Excerpt>(`log:${this.id}`).then((saved) => (this.excerpt.value ??= saved));
    return follow({
      connect: () => this.connect(),
      take: (lines) => this.take(eventsIn(lines)),
      fail: (error) => (this.error.value = error),
    });
  }

  async loadEarlier(): Promise<void> {
    const first = this.excerpt.value?.events[0]?.seq;
    const earlier = await this.before(first ?? END);
    const now = this.excerpt.value;
    if (now && now.events[0]?.seq === first) this.excerpt.value = { ...now, events: [...earlier, ...now.events] };
  }

  private get last(): number {
    return this.excerpt.value?.events.at(-1)?.seq ?? 0;
  }

  private async before(seq: number): Promise<LogEvent[]> {
    const path = withQuery(`/sessions/${this.id}/events`, { before: seq, limit: PAGE });
    return (await api<Page<LogEvent>>("GET", path, { seconds: 60 })).items;
  }

  /** After a short break it goes on where it was. After a long one, it skips to the end. */
  private async connect(): Promise<string> {
    if (Date.now() - this.heardAt > 60_000) {
      const outline = api<Page<LogEvent>>("GET", `/sessions/${this.id}/outline`, { seconds: 60 });
      const [tail, { items }] = await Promise.all([this.before(END), outline]);
      const start = tail[0]?.seq ?? 0;
      const earlier = this.excerpt.value?.events.filter(({ seq }) => seq < start) ?? [];
      this.show({ events: earlier.at(-1)?.seq === start - 1 ? [...earlier, ...tail] : tail, outline: items });
      this.heardAt = Date.now();
    }
    this.error.value = undefined;
    return withQuery(`/sessions/${this.id}/events`, { after: this.last });
  }

  private take(arrived: LogEvent[]): void {
    this.heardAt = Date.now();
    const now = this.excerpt.value;
    const fresh = arrived.filter(({ seq }) => seq > this.last);
    if (!now || fresh.length === 0) return;
    const next = { ...now, events: [...now.events, ...fresh] };
    this.show(this.isAtEnd && isLarge(next.events, 4) ? shortened(next, 2) : next);
  }

  private show(excerpt: Excerpt): void {
    this.excerpt.value = excerpt;
    this.saving ??= setTimeout(() => {
      this.saving = undefined;
      if (this.excerpt.value) save(`log:${this.id}`, shortened(this.excerpt.value, 1));
    }, 250);
  }
}

/** How many of the last events fit into that many pages, by their count and by their text. */
function fitting(events: LogEvent[], pages: number): number {
  let [count, bytes] = [0, 0];
  while (count < Math.min(events.length, pages * PAGE * 2) && bytes < pages * 500_000) {
    bytes += events.at(-++count)?.text?.length ?? 0;
  }
  return count;
}

const isLarge = (events: LogEvent[], pages: number): boolean => fitting(events, pages) < events.length;

function shortened({ events, outline }: Excerpt, pages: number): Excerpt {
  const cut = events.length - fitting(events, pages);
  const dropped = [...outline.filter(({ seq }) => seq < (events[0]?.seq ?? 0)), ...events.slice(0, cut)];
  const turn = dropped.findLast(({ type }) => type === "turn.started")?.turn ?? 0;
  const lasting = ["plan", "commands"].flatMap((type) => dropped.findLast((one) => one.type === type) ?? []);
  const queued = dropped.filter((one) => one.type === "message" && one.role !== "assistant" && (one.turn ?? 0) > turn);
  return { events: events.slice(cut), outline: [...lasting, ...queued] };
}
