// The sessions and the open approvals, kept current by one stream.

import { ignore } from "./api";
import { Cell } from "./cell";
import { eventsIn, follow } from "./network";
import { closeAnswered } from "./push";
import { keepSessions, load, save } from "./saved";
import type { Approval, Session } from "./types";

export interface Overview {
  sessions: Session[];
  approvals: Approval[];
}

interface News extends Overview {
  gone: string[];
}

export const overview = new Cell<Overview | undefined>(undefined);
export const overviewError = new Cell<string | undefined>(undefined);

function merge<T extends { id: string }>(old: T[], changed: T[], gone: string[]): T[] {
  const replaced = new Set([...gone, ...changed.map(({ id }) => id)]);
  return [...old.filter(({ id }) => !replaced.has(id)), ...changed];
}

function apply(old: Overview, { sessions, approvals, gone }: News): void {
  overview.value = {
    sessions: merge(old.sessions, sessions, gone).sort((a, b) => b.updated_at.localeCompare(a.updated_at)),
    approvals: merge(old.approvals, approvals, gone).sort((a, b) => a.created_at.localeCompare(b.created_at)),
  };
  save("overview", overview.value);
}

/** Takes an approval or a session away before the stream says so. */
export function dropFromOverview(id: string): void {
  if (overview.value) apply(overview.value, { sessions: [], approvals: [], gone: [id] });
}

export function followOverview(): () => void {
  void load<Overview>("overview").then((saved) => (overview.value ??= saved));
  let isFirst = true;
  return follow({
    connect() {
      isFirst = true;
      return "/overview";
    },
    take(lines) {
      overviewError.value = undefined;
      for (const news of eventsIn<News>(lines)) {
        apply((!isFirst && overview.value) || { sessions: [], approvals: [] }, news);
        if (isFirst || news.gone.some((id) => id.startsWith("s_"))) {
          void keepSessions((id) => overview.value?.sessions.some((one) => one.id === id) ?? true);
        }
        isFirst = false;
        void closeAnswered(overview.value?.approvals ?? []).catch(ignore);
      }
    },
    fail: (error) => (overviewError.value = error.message),
  });
}
