// Reading and writing the vault's files. None is kept on the device, so that what is forgotten is gone from here too.

import { api, request, withQuery } from "../lib/api";
import { link } from "../lib/route";

export interface Stored {
  bytes: ArrayBuffer;
  /** Which version this is. */
  tag: string;
}

export interface FolderEntry {
  name: string;
  is_folder: boolean;
}

export const fileAddress = (path: string, commit?: string): string => withQuery("/memory/files", { path, commit });
export const folderAddress = (path: string): string => withQuery("/memory/folders", { path });
export const noteLink = (path: string): string => link("/memory/note", { path });

export async function readFile(path: string, commit?: string): Promise<Stored> {
  const response = await request("GET", fileAddress(path, commit));
  return { bytes: await response.arrayBuffer(), tag: response.headers.get("ETag") ?? "" };
}

export async function writeFile(path: string, content: BlobPart, headers: Record<string, string> = {}): Promise<void> {
  await api("PUT", fileAddress(path), { body: new Blob([content]), headers });
}

export function splitFrontMatter(text: string): { facts: string; body: string } {
  const [whole = "", facts = ""] = /^\uFEFF?---\r?\n([^]*?)\r?\n---[ \t]*(?:\r?\n|$)/.exec(text) ?? [];
  return { facts, body: text.slice(whole.length).replace(/^\uFEFF/, "") };
}

/** Where an ordinary Markdown link in the note at `from` leads, if that is in the vault. */
export function relativeTo(from: string, target: string): string | undefined {
  if (/^[\w+.-]*:|^\/\/|^#/.test(target) || !/\.\w+(#|$)/.test(target)) return undefined;
  try {
    const base = `file:///${from.split("/").map(encodeURIComponent).join("/")}`;
    return noteLink(decodeURIComponent(new URL(target, base).pathname.slice(1)));
  } catch {
    return undefined;
  }
}
