import { render, type VNode } from "preact";
import { useEffect, useErrorBoundary } from "preact/hooks";
import { AllSessions, Home, Sidebar } from "./home/Home";
import { NewTask } from "./home/NewTask";
import { endSignIn, isSigningIn, Pair } from "./home/Pair";
import { messageOf } from "./lib/api";
import { useCell } from "./lib/cell";
import { checkDevice, device } from "./lib/device";
import { runOutbox } from "./lib/outbox";
import { followOverview } from "./lib/overview";
import { startWorker } from "./lib/push";
import { moveOn, route, type Route } from "./lib/route";
import { Memory } from "./memory/Memory";
import { SessionScreen } from "./session/SessionScreen";
import { Settings } from "./settings/Settings";
import { Toast } from "./ui/forms";
import { Loading, Problem } from "./ui/parts";
import { Screen } from "./ui/Screen";

function Current({ parts: [section, name, tab], query }: Route): VNode {
  const [error] = useErrorBoundary() as [unknown, () => void];
  if (error) {
    return (
      <Screen title="Something went wrong" back="#/">
        <Problem text={`This screen could not be shown: ${messageOf(error)}`} retry={() => location.reload()} />
      </Screen>
    );
  }
  if (section === "new") return <NewTask query={query} />;
  if (section === "sessions") return name ? <SessionScreen id={name} tab={tab} query={query} /> : <AllSessions />;
  if (section === "memory") return <Memory key={query.get("path")} page={name} query={query} />;
  if (section === "settings") return <Settings page={name} query={query} />;
  return <Home query={query} />;
}

function Paired(): VNode {
  const current = useCell(route);
  useEffect(followOverview, []);
  useEffect(runOutbox, []);
  useEffect(() => {
    if (current.parts[0] === "pair") moveOn("#/");
    endSignIn();
  }, [current]);
  return (
    <div class="app">
      <Sidebar />
      <Current key={current.parts.slice(0, 2).join("/")} {...current} />
      <Toast />
    </div>
  );
}

function App(): VNode {
  const current = useCell(device);
  if (current) return <Paired />;
  return current === null ? (
    <Pair />
  ) : (
    <main class="welcome">
      <Loading />
    </main>
  );
}

/** iOS lays its keyboard over the page, where others shrink the page. */
function fitAboveKeyboard(): void {
  visualViewport?.addEventListener("resize", () => {
    if (visualViewport?.scale !== 1) return;
    document.body.style.height = `${visualViewport.height}px`;
    scrollTo(0, 0);
  });
}

// An OAuth provider has sent the browser back here.
const returned = new URLSearchParams(location.search);
if (returned.has("state")) moveOn(`#/${isSigningIn() ? "pair" : "settings/connect"}?${returned}`);

fitAboveKeyboard();
startWorker();
void checkDevice();
render(<App />, document.body);
