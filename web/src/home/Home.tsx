import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { isOnline } from "../lib/api";
import { useCell } from "../lib/cell";
import { device } from "../lib/device";
import { ago, nameOf } from "../lib/format";
import { delivered, outbox } from "../lib/outbox";
import { type Overview, overview, overviewError } from "../lib/overview";
import { pushObstacle } from "../lib/push";
import { useList } from "../lib/resource";
import { moveOn, route } from "../lib/route";
import type { Model, Session, Target } from "../lib/types";
import { Approvals } from "../session/Approvals";
import { standingOf } from "../session/standing";
import { Icon } from "../ui/Icon";
import { Empty, Listed, Loading, Problem, Row, Rows, Section } from "../ui/parts";
import { MainTabs, Screen } from "../ui/Screen";
import { Unsent } from "../ui/Uploads";

function SessionRow({ session }: { session: Session }): VNode {
  const { tone, label } = standingOf(session, useCell(overview)?.approvals);
  const repo = session.repo && nameOf(session.repo).replace(/\.git$/, "");
  return (
    <Row
      href={`#/sessions/${session.id}`}
      isCurrent={useCell(route).parts[1] === session.id}
      lead={<span class={`dot ${tone}`} />}
      title={session.title || "Untitled"}
      detail={[label, session.agent, repo, ago(session.updated_at)].filter(Boolean).join(" · ")}
    />
  );
}

function Groups({ sessions, approvals, hasCards }: Overview & { hasCards?: boolean }): VNode {
  const groups = new Map<string, Session[]>(["Needs you", "Working", "Awake", "Asleep"].map((title) => [title, []]));
  for (const session of sessions) groups.get(standingOf(session, approvals).group)?.push(session);
  if (hasCards) groups.delete("Needs you");
  return (
    <>
      {[...groups].map(
        ([title, members]) =>
          members.length > 0 && (
            <Section key={title} title={title}>
              <Rows>
                {members.map((session) => (
                  <SessionRow key={session.id} session={session} />
                ))}
              </Rows>
            </Section>
          ),
      )}
      {sessions.length >= 100 && (
        <a class="button" href="#/sessions">
          All sessions
        </a>
      )}
    </>
  );
}

/** The next step for someone new: a model, and then notifications. */
function FirstSteps(): VNode | null {
  const models = useList<Model>("/models", { saved: true }).value;
  // So that a task can be written offline.
  useList("/agents", { saved: true });
  const targets = useList<Target>("/notification-targets").value;
  const [isDeclined, setDeclined] = useState(localStorage.getItem("no-push") !== null);
  if (models?.length === 0) {
    return (
      <section class="card stack">
        <h2>Welcome to Roost</h2>
        <p class="soft">Agents need a model. Add an API key or a model that you run, and start your first task.</p>
        <a class="button primary" href="#/settings/model?first=1">
          Add a model
        </a>
      </section>
    );
  }
  const isTold = targets?.some((one) => one.way === "ntfy" || one.device === device.value?.id) ?? true;
  if (!models || isTold || isDeclined) return null;
  const decline = (): void => {
    localStorage.setItem("no-push", "");
    setDeclined(true);
  };
  return (
    <div class="card line hint">
      <Icon name="bell" />
      <a class="grow" href="#/settings/notifications">
        {pushObstacle() ? "Set up notifications" : "Turn on notifications"}
      </a>
      <button class="round" aria-label="Not now" onClick={decline}>
        <Icon name="close" />
      </button>
    </div>
  );
}

export function Home({ query }: { query: URLSearchParams }): VNode {
  const current = useCell(overview);
  const error = useCell(overviewError);
  const isReachable = useCell(isOnline);
  const letters = useCell(outbox);
  const started = [...letters, ...useCell(delivered)].find(({ key }) => key === query.get("starting"))?.session;
  useEffect(() => {
    if (started) moveOn(`#/sessions/${started}`);
  }, [started]);

  // A message that was refused may have no session left to be shown in.
  const waiting = letters.filter((letter) => letter.task ?? letter.isRefused);
  return (
    <Screen title="Tasks" primary={{ label: "New task", href: "#/new" }}>
      {error && <Problem text={error} retry={() => location.reload()} />}
      {current && current.approvals.length > 0 && (
        <Section title="Needs you">
          <Approvals approvals={current.approvals} sessions={current.sessions} wanted={query.get("approval")} />
        </Section>
      )}
      <FirstSteps />
      {waiting.length > 0 && (
        <Section title="Not sent yet">
          {waiting.map((letter) => (
            <Unsent key={letter.key} letter={letter} />
          ))}
        </Section>
      )}
      {current && <Groups {...current} hasCards />}
      {!current && !error && (isReachable ? <Loading /> : <Problem text="Roost cannot be reached. Trying again." />)}
      {current?.sessions.length === 0 && waiting.length === 0 && (
        <Empty icon="tasks" title="No tasks yet">
          Hand an agent something to do. It goes on while you are away.
        </Empty>
      )}
    </Screen>
  );
}

export function AllSessions(): VNode {
  return (
    <Screen title="All sessions" back="#/">
      <Listed from={useList<Session>("/sessions")} empty={<Empty icon="tasks" title="No tasks yet" />}>
        {(session) => <SessionRow key={session.id} session={session} />}
      </Listed>
    </Screen>
  );
}

/** For a wide window. */
export function Sidebar(): VNode {
  const current = useCell(overview);
  const isHome = useCell(route).parts.length === 0;
  return (
    <aside class="sidebar stack" aria-label="Sessions">
      <a class="brand" href="#/">
        <img src="icon.svg" alt="" width="28" height="28" />
        Roost
      </a>
      <a class="button primary" href="#/new">
        <Icon name="plus" />
        New task
      </a>
      <MainTabs />
      {current && !isHome && <Groups {...current} />}
    </aside>
  );
}
