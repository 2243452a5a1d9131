// What the API gives, as far as the app reads it. /api/v1/openapi.json has the rest.

export interface Page<T> {
  items: T[];
  next: string | null;
}

export interface Session {
  id: string;
  agent: string;
  title: string;
  machine: string | null;
  machine_state: "running" | "paused" | "stopped" | "archived" | "removed" | null;
  repo: string | null;
  branch: string | null;
  project: string | null;
  ask: boolean;
  state: "working" | "idle";
  last_status: "completed" | "failed" | "cancelled" | "interrupted" | null;
  updated_at: string;
}

export interface Change {
  path: string;
  old_text: string | null;
  new_text: string;
}

export interface Approval {
  id: string;
  kind: string;
  subject: string;
  text: string;
  scopes: ("once" | "machine" | "always")[];
  session: string | null;
  details: { input?: unknown; diffs?: Change[]; options?: unknown } | null;
  created_at: string;
}

export interface Attachment {
  id: string;
  name: string;
  media_type: string;
  size: number;
}

/** Each type of event has some of these fields: docs/events.md says which. */
export interface LogEvent extends Partial<Attachment> {
  seq: number;
  turn: number | null;
  type: string;
  text?: string;
  role?: string;
  key?: string;
  source?: string;
  files?: Attachment[];
  call?: string;
  title?: string;
  input?: unknown;
  output?: unknown;
  diffs?: Change[];
  status?: string;
  error?: string | null;
  exit_code?: number | null;
  answer?: string | null;
  entries?: { text: string; status: string }[];
  commands?: { name: string; description: string }[];
}

export interface Model {
  name: string;
  api: string;
  url: string;
  is_default: boolean;
}

export interface Target {
  id: string;
  way: "push" | "ntfy";
  host: string;
  device: string | null;
  problem: string | null;
}

export interface Project {
  name: string;
  repo: string | null;
  branch: string | null;
  image: string;
  cpus: number;
  ram: number;
  disk: number;
  variables: Record<string, string>;
  secrets: string[] | null;
  allow: string[];
  setup: string;
  start: string;
  state: "outdated" | "running" | "ready" | "failed";
  error: string | null;
  prepared_at: string | null;
}
