// Routes are in the fragment, so the server has one page to give, at any prefix.

import { withQuery } from "./api";
import { Cell } from "./cell";

export interface Route {
  parts: string[];
  query: URLSearchParams;
}

function current(): Route {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return {
    parts: path.split("/").filter(Boolean).map(encodeURIComponent),
    query: new URLSearchParams(query.join("?")),
  };
}

export const route = new Cell(current());
addEventListener("hashchange", () => (route.value = current()));

export const link = (path: string, query: Parameters<typeof withQuery>[1] = {}): string => `#${withQuery(path, query)}`;

/** In place of this page in the history: for a form that is done with. */
export function moveOn(href: string): void {
  history.replaceState(null, "", location.pathname + href);
  route.value = current();
}
