// Turns events into what a person reads.

import type { Attachment, LogEvent } from "../lib/types";
import type { Excerpt } from "./log";

export type Item = { seq: number } & (
  | { kind: "message" | "tool"; event: LogEvent }
  | { kind: "reply" | "thought" | "output" | "note" | "fault"; text: string }
  | { kind: "file"; file: Attachment }
);

type Text = Extract<Item, { text: string }>;

export interface Story {
  items: Item[];
  /** Messages whose turn has not come. */
  queued: LogEvent[];
  plan: LogEvent["entries"];
  commands: LogEvent["commands"];
}

const notes = new Set(["notice", "notification", "output.cut", "egress.refused", "memory.conflict", "budget.warning"]);
const faults = new Set(["machine.limit", "machine.recovered", "model.error", "memory.refused", "budget.held"]);
const verdicts: Record<string, string> = { approved: "Allowed", denied: "Denied", withdrawn: "Withdrawn" };

const isIncoming = (event: LogEvent): boolean => event.type === "message" && event.role !== "assistant";

class Teller {
  items: Item[] = [];
  queued: LogEvent[] = [];
  private turn = 0;
  /** The pieces of a reply that has not yet come whole. */
  private pieces: Text[] = [];
  private readonly tools = new Map<string | undefined, { event: LogEvent }>();

  constructor(
    private readonly isShell: boolean,
    private readonly start: number,
  ) {}

  add(event: LogEvent): void {
    const { seq, type, text = "" } = event;
    if ((event.turn ?? 0) > this.turn) {
      if (isIncoming(event)) return void this.queued.push(event);
      this.begin(event);
    }
    if (isIncoming(event)) this.items.push({ seq, kind: "message", event });
    else if (type === "output" && this.isShell) this.extend(seq, "output", text);
    else if (type === "output") this.addPiece(seq, text);
    else if (type === "message" || type === "output.discarded") this.settle(seq, type === "message" ? text : "");
    else if (type === "thought") this.extend(seq, "thought", text);
    else if (type.startsWith("tool.")) this.addTool(event);
    else if (type === "file") this.items.push({ seq, kind: "file", file: event as Attachment });
    else if (type === "turn.finished") this.finish(event);
    else if (type === "compaction") this.items.push({ seq, kind: "note", text: "The conversation was summarised." });
    else if (type === "approval.resolved") {
      const verdict = event.answer ? `Answered “${event.answer}”` : (verdicts[event.status ?? ""] ?? "Settled");
      this.items.push({ seq, kind: "note", text: `${verdict}: ${text}` });
    } else if (notes.has(type) || faults.has(type))
      this.items.push({ seq, kind: notes.has(type) ? "note" : "fault", text });
  }

  /** A message stands where its turn begins, and not where it was sent. */
  private begin({ turn, type }: LogEvent): void {
    this.turn = turn ?? 0;
    for (const event of this.queued) {
      const isHere = event.seq >= this.start || (type === "turn.started" && event.turn === turn);
      if (isHere && (event.turn ?? 0) <= this.turn) this.items.push({ seq: event.seq, kind: "message", event });
    }
    this.queued = this.queued.filter((event) => (event.turn ?? 0) > this.turn);
  }

  private extend(seq: number, kind: Text["kind"], text: string): void {
    const last = this.items.at(-1);
    if (last?.kind === kind) last.text += text;
    else this.items.push({ seq, kind, text });
  }

  private addPiece(seq: number, text: string): void {
    const last = this.pieces.at(-1);
    if (last && last === this.items.at(-1)) return void (last.text += text);
    const piece: Text = { seq, kind: "reply", text };
    this.pieces.push(piece);
    this.items.push(piece);
  }

  private settle(seq: number, whole: string): void {
    if (this.pieces.length === 0) this.addPiece(seq, "");
    this.pieces.forEach((piece, at) => (piece.text = at === 0 ? whole : ""));
    this.pieces = [];
  }

  private addTool(event: LogEvent): void {
    const known = event.type === "tool.started" ? undefined : this.tools.get(event.call);
    if (known)
      return void (known.event = {
        ...known.event,
        ...event,
        diffs: event.diffs?.length ? event.diffs : known.event.diffs,
      });
    const item: Item = { seq: event.seq, kind: "tool", event };
    this.tools.set(event.call, item);
    this.items.push(item);
  }

  private finish({ seq, status, error, exit_code }: LogEvent): void {
    for (const tool of this.tools.values()) tool.event = { status: "interrupted", ...tool.event };
    this.tools.clear();
    this.pieces = [];
    if (status === "completed") return;
    const text = error ?? (exit_code ? `It exited with ${exit_code}.` : "The turn failed.");
    this.items.push(status === "cancelled" ? { seq, kind: "note", text: "Stopped." } : { seq, kind: "fault", text });
  }
}

export function storyOf({ events, outline }: Excerpt, isShell: boolean): Story {
  const start = events[0]?.seq ?? 0;
  const all = [...outline.filter(({ seq }) => seq < start), ...events];
  const teller = new Teller(isShell, start);
  for (const event of all) if (event.seq >= start || isIncoming(event)) teller.add(event);
  return {
    items: teller.items.filter((item) => !("text" in item) || item.text !== ""),
    queued: teller.queued,
    plan: all.findLast(({ type }) => type === "plan")?.entries,
    commands: all.findLast(({ type }) => type === "commands")?.commands,
  };
}
