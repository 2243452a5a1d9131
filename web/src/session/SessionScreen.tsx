import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import { api, isOnline } from "../lib/api";
import { useCell } from "../lib/cell";
import { dollars } from "../lib/format";
import { dropFromOverview, overview } from "../lib/overview";
import { useList, useResource } from "../lib/resource";
import { link, moveOn } from "../lib/route";
import type { Session } from "../lib/types";
import { Check, Remove, Sheet, tellError } from "../ui/forms";
import { Icon, type IconName } from "../ui/Icon";
import { Empty, Loaded, Loading, Problem, Row, Rows } from "../ui/parts";
import { Header, Tabs } from "../ui/Screen";
import { usePresence, wake } from "./attention";
import { Changes } from "./Changes";
import { Chat } from "./Chat";
import { Checkpoints } from "./Checkpoints";
import { DesktopLink } from "./Desktop";
import { Files } from "./Files";
import { Inspection } from "./Inspection";
import { SessionLog } from "./log";
import { Previews } from "./Previews";
import { machineLabel, standingOf } from "./standing";

const tabs: [string, string, IconName][] = [
  ["", "Chat", "chat"],
  ["changes", "Changes", "changes"],
  ["files", "Files", "folder"],
  ["terminal", "Terminal", "terminal"],
  ["machine", "Machine", "globe"],
];

function Cost({ id, version }: { id: string; version?: number }): VNode | null {
  const totals = useList<{ cost: number | null; unpriced_calls: number }>(`/usage?session=${id}`, {
    saved: true,
    version,
  }).value;
  if (!totals?.length) return null;
  const sum = totals.reduce((so_far, { cost }) => so_far + (cost ?? 0), 0);
  const amount = dollars(sum);
  const isPartial = totals.some((total) => total.unpriced_calls > 0);
  return <> · {!isPartial ? amount : sum > 0 ? `${amount} and unpriced calls` : "Unpriced"}</>;
}

function Details({ session, close }: { session: Session; close: () => void }): VNode {
  const path = `/sessions/${session.id}`;
  const facts = {
    Agent: session.agent,
    Project: session.project,
    Repository: session.repo,
    Branch: session.branch,
    Id: session.id,
  };
  const removed = (): void => {
    dropFromOverview(session.id);
    moveOn("#/");
  };
  return (
    <Sheet title="This session" close={close}>
      <Rows>
        {[
          ...Object.entries(facts).flatMap(([name, value]) =>
            value ? <Row key={name} title={name} detail={value} /> : [],
          ),
          <Row key="schedule" title="Schedule a message" href={link("/settings/schedule", { session: session.id })} />,
          <Row key="remove" title="Remove it">
            <Remove
              label="Remove this session"
              consequence="Its log and its machine go for good, with all work that was not pushed."
              path={path}
              done={removed}
            />
          </Row>,
        ]}
      </Rows>
      {session.agent !== "shell" && (
        <Check
          label="Ask before every edit and command"
          checked={session.ask}
          onChange={({ currentTarget }) =>
            void api("PATCH", path, { body: { ask: currentTarget.checked } }).catch(tellError)
          }
        />
      )}
    </Sheet>
  );
}

const largePanes = {
  terminal: async () => ({ Pane: (await import("./terminal")).Terminal }),
  desktop: async () => ({ Pane: (await import("./viewer")).Viewer }),
};

function LargePane({ name, machine }: { name: keyof typeof largePanes; machine: string }): VNode {
  const code = useResource(name, { get: largePanes[name] });
  if (code.value) return <code.value.Pane key={machine} machine={machine} />;
  // After an upgrade, this page's version of it is gone.
  const failed = { ...code, error: code.error && `The ${name} could not be loaded.`, reload: () => location.reload() };
  return (
    <div class="column">
      <Loaded from={failed}>{() => null}</Loaded>
    </div>
  );
}

function Workspace({ session, tab, query }: { session: Session; tab: string; query: URLSearchParams }): VNode {
  const { machine } = session;
  if (!machine || session.machine_state === "removed") {
    return (
      <Empty icon="terminal" title="No machine">
        The agent starts one when it needs to run or write something.
      </Empty>
    );
  }
  if (tab === "terminal" || tab === "desktop") return <LargePane name={tab} machine={machine} />;
  return (
    <div class="scroll" tabIndex={0}>
      <div class="column stack">
        {tab === "files" ? (
          <Files session={session.id} machine={machine} path={query.get("path") ?? "/workspace"} />
        ) : tab === "machine" ? (
          <>
            <Inspection machine={machine} />
            <DesktopLink session={session.id} machine={machine} />
            <Previews machine={machine} />
            <Checkpoints session={session.id} machine={machine} />
          </>
        ) : (
          <Changes session={session} />
        )}
      </div>
    </div>
  );
}

export function SessionScreen({ id, tab = "", query }: { id: string; tab?: string; query: URLSearchParams }): VNode {
  const log = useMemo(() => new SessionLog(id), [id]);
  useLayoutEffect(() => log.open(), [log]);
  const excerpt = useCell(log.excerpt);
  const logError = useCell(log.error);
  const isReachable = useCell(isOnline);
  usePresence(id, excerpt?.events);

  // The overview has it, unless it has been quiet for long.
  const all = useCell(overview);
  const fetched = useResource<Session>(`/sessions/${id}`).value;
  const session = all?.sessions.find((one) => one.id === id) ?? fetched;
  const approvals = all?.approvals.filter((one) => one.session === id) ?? [];
  useEffect(() => {
    if (fetched) wake(fetched);
  }, [fetched]);
  useEffect(() => {
    const wakeInView = (): void => {
      if (session && !document.hidden) wake(session);
    };
    document.addEventListener("visibilitychange", wakeInView);
    return () => document.removeEventListener("visibilitychange", wakeInView);
  }, [session]);

  const [hasDetails, setDetails] = useState(false);
  const isReady = session && excerpt && (logError?.isPassing ?? true);
  const standing = session && standingOf(session, approvals);
  const detail = isReady && standing && (
    <>
      <span class={`dot ${standing.tone}`} /> {standing.label} · {machineLabel(session)}
      <Cost id={id} version={excerpt.events.findLast(({ type }) => type === "usage")?.seq} />
    </>
  );
  const menu = isReady && (
    <button class="round" aria-label="About this session" onClick={() => setDetails(true)}>
      <Icon name="more" />
    </button>
  );
  const error =
    logError?.message ??
    (isReachable ? undefined : "This session is not on this device yet. It opens once Roost is back.");

  return (
    <main class={`screen session ${tab ? "split" : ""}`}>
      <Header title={session ? session.title || "Untitled" : "Session"} detail={detail} back="#/" actions={menu} />
      {isReady ? (
        <div class="panes">
          <Chat session={session} log={log} excerpt={excerpt} approvals={approvals} wanted={query.get("approval")} />
          {tab && (
            <div class="pane">
              <Workspace session={session} tab={tab} query={query} />
            </div>
          )}
        </div>
      ) : (
        <div class="scroll">
          <div class="column">{error ? <Problem text={error} /> : <Loading />}</div>
        </div>
      )}
      <Tabs
        label="Session"
        tabs={tabs.map(([name, label, icon]) => ({
          label,
          icon,
          href: `#/sessions/${id}/${name}`,
          isCurrent: name === (tab === "desktop" ? "machine" : tab),
          badge: name ? 0 : approvals.length,
        }))}
      />
      {hasDetails && session && <Details session={session} close={() => setDetails(false)} />}
    </main>
  );
}
