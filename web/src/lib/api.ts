import { Cell } from "./cell";

/** Whether the last thing that we heard of the network was good. */
export const isOnline = new Cell(navigator.onLine);

/** Counts the times that the server did not take this device's cookie. */
export const refusals = new Cell(0);

/** With a status of 0, no answer came. */
export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }

  /** Whether the same request may work later. */
  get isPassing(): boolean {
    return [0, 401, 408, 429].includes(this.status) || this.status >= 500;
  }
}

interface Options {
  /** A Blob goes as it is, and anything else as JSON. */
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** For the answer to begin. */
  seconds?: number;
  keepalive?: boolean;
}

/** Relative, so that the app works below a proxy's prefix. */
export const urlOf = (path: string): string => `../api/v1${path}`;

export function withQuery(path: string, query: Record<string, string | number | null | undefined>): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value || value === 0 ? [[name, `${value}`]] : []));
  return pairs.length > 0 ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(pairs)}` : path;
}

function unreachable(): ApiError {
  isOnline.value = false;
  return new ApiError("Roost cannot be reached. Check the connection, and that the server is up.", 0);
}

export async function request(method: string, path: string, options: Options = {}): Promise<Response> {
  const { body, signal, seconds = 90 } = options;
  const control = new AbortController();
  signal?.addEventListener("abort", () => control.abort(), { once: true });
  const timer = setTimeout(() => control.abort(), seconds * 1000);
  let response: Response;
  try {
    response = await fetch(urlOf(path), {
      method,
      body: body instanceof Blob || body === undefined ? body : JSON.stringify(body),
      headers: { Accept: "application/json", ...options.headers },
      signal: control.signal,
      keepalive: options.keepalive,
    });
  } catch (error) {
    throw signal?.aborted ? error : unreachable();
  } finally {
    clearTimeout(timer);
  }
  const isProblem = response.headers.get("Content-Type") === "application/problem+json";
  // Then it is a proxy that speaks, and it has lost Roost. Only its limit on size would refuse the same request again.
  if (!response.ok && !isProblem && response.status !== 413) throw unreachable();
  isOnline.value = true;
  if (response.ok) return response;
  if (response.status === 401 && !path.startsWith("/devices/current")) refusals.value++;
  const detail = isProblem ? ((await response.json()) as { detail: string }).detail : `HTTP ${response.status}`;
  throw new ApiError(detail.charAt(0).toUpperCase() + detail.slice(1), response.status);
}

export async function api<T = unknown>(method: string, path: string, options: Options = {}): Promise<T> {
  // A body can stall as well as a head.
  const signal = AbortSignal.timeout((options.seconds ?? 90) * 1000);
  try {
    return (await (await request(method, path, { ...options, signal })).json()) as T;
  } catch (error) {
    throw error instanceof ApiError ? error : unreachable();
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** For what is only worth a try. */
export const ignore = (): undefined => undefined;

/** `crypto.randomUUID` is missing on plain HTTP. */
export const randomKey = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join("");
