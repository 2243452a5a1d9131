import type { Approval, Session } from "../lib/types";

export interface Standing {
  group: "Needs you" | "Working" | "Awake" | "Asleep";
  label: string;
  tone: "waiting" | "working" | "failed" | "awake" | "asleep";
}

const endings = { completed: "Done", failed: "Failed", cancelled: "Stopped", interrupted: "Interrupted" };

export function standingOf(session: Session, approvals: Approval[] = []): Standing {
  if (approvals.some((one) => one.session === session.id))
    return { group: "Needs you", label: "Needs you", tone: "waiting" };
  if (session.state === "working") return { group: "Working", label: "Working", tone: "working" };
  const isAwake = session.machine_state === "running";
  const hasFailed = session.last_status === "failed" || session.last_status === "interrupted";
  return {
    group: isAwake ? "Awake" : "Asleep",
    label: session.last_status ? endings[session.last_status] : "New",
    tone: hasFailed ? "failed" : isAwake ? "awake" : "asleep",
  };
}

export function machineLabel({ machine_state }: Session): string {
  const labels = {
    running: "Machine awake",
    paused: "Machine asleep",
    stopped: "Machine off",
    archived: "Machine archived",
    removed: "No machine",
  };
  return labels[machine_state ?? "removed"];
}
