// A shell in a machine. Both directions have offsets, so a lost connection loses no output and repeats no key.

import { api, ApiError, ignore, withQuery } from "../lib/api";
import { backOff, follow } from "../lib/network";
import { tell } from "../ui/forms";

export interface Size {
  rows: number;
  columns: number;
}

interface Record {
  type: "stdout" | "stderr" | "gap" | "exit" | "error";
  offset: number;
  data?: string;
  error?: string;
}

export class Shell {
  private path = "";
  private read = 0;
  private written = 0;
  private unsent: number[] = [];
  private isWriting = false;
  private isClosed = false;
  private readonly stop: () => void;
  private readonly key: string;

  constructor(
    private readonly machine: string,
    private size: Size,
    private readonly print: (bytes: Uint8Array, isOld: boolean) => void,
    private readonly onEnd: (reason: string) => void,
  ) {
    this.key = `shell:${machine}`;
    this.stop = follow({
      connect: () => this.connect(),
      take: (lines) => lines.forEach((line) => this.take(JSON.parse(line) as Record)),
      fail: (error) => (error.isPassing ? tell(error.message) : this.end(error.message)),
    });
  }

  /** The shell itself goes on, and this tab finds it again. */
  close(): void {
    this.isClosed = true;
    this.stop();
  }

  write(text: string): void {
    for (const byte of new TextEncoder().encode(text)) this.unsent.push(byte);
    void this.flush();
  }

  resize(size: Size): void {
    this.size = size;
    if (this.path) void api("POST", `${this.path}/resize`, { body: size }).catch(ignore);
  }

  private async connect(): Promise<string> {
    if (!this.path) {
      this.path = (await this.findEarlier()) ?? (await this.start());
      sessionStorage.setItem(this.key, this.path);
      this.resize(this.size);
      void this.flush();
    }
    return withQuery(`${this.path}/output`, { offset: this.read });
  }

  private async findEarlier(): Promise<string | undefined> {
    const path = sessionStorage.getItem(this.key);
    try {
      if (path) this.written = (await api<{ offset: number }>("POST", `${path}/input`)).offset;
      return path ?? undefined;
    } catch (error) {
      if (error instanceof ApiError && error.isPassing) throw error;
      return undefined;
    }
  }

  private async start(): Promise<string> {
    sessionStorage.removeItem(`${this.key}:seen`);
    const commands = `/machines/${this.machine}/commands`;
    const body = { argv: ["bash", "-l"], terminal: this.size, environment: { TERM: "xterm-256color" } };
    return `${commands}/${(await api<{ id: string }>("POST", commands, { body })).id}`;
  }

  private take({ type, offset, data, error }: Record): void {
    this.read = offset;
    const bytes = Uint8Array.from(atob(data ?? ""), (letter) => letter.charCodeAt(0));
    const seen = Number(sessionStorage.getItem(`${this.key}:seen`));
    const old = Math.max(0, bytes.length - (offset - seen));
    if (old > 0) this.print(bytes.subarray(0, old), true);
    if (old < bytes.length) this.print(bytes.subarray(old), false);
    sessionStorage.setItem(`${this.key}:seen`, `${Math.max(seen, offset)}`);
    if (type === "exit" || type === "error") this.end(error ?? "The shell has ended.");
  }

  private end(reason: string): void {
    sessionStorage.removeItem(this.key);
    this.close();
    this.onEnd(reason);
  }

  private async flush(): Promise<void> {
    if (this.isWriting || !this.path) return;
    this.isWriting = true;
    for (let failures = 0; this.unsent.length > 0 && !this.isClosed;) {
      const bytes = Uint8Array.from(this.unsent.slice(0, 1 << 16));
      try {
        await api("POST", withQuery(`${this.path}/input`, { offset: this.written }), {
          body: new Blob([bytes]),
          seconds: 15,
        });
        this.written += bytes.length;
        this.unsent = this.unsent.slice(bytes.length);
        failures = 0;
      } catch {
        await backOff(failures++);
      }
    }
    this.isWriting = false;
  }
}
