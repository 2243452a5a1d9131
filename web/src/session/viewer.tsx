// Loaded on demand, like the terminal: noVNC is large.

import RFB from "@novnc/novnc";
import type { RefObject, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api, messageOf, urlOf } from "../lib/api";
// With all that the terminal shares with the first screen, so that the bundler does not split that into two files.
import "../lib/network";
import { tellError } from "../ui/forms";
import { Message } from "../ui/parts";

/** A first start of XFCE, on a slow host. */
const PATIENCE = 300;

const keys = { Esc: "Esc", Tab: "Tab", Backspace: "⌫", Enter: "↵" };

function useIsVisible(): boolean {
  const [isVisible, setVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = (): void => setVisible(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return isVisible;
}

interface Connection {
  screen?: RFB;
  ending?: string;
  again: () => void;
}

/** The connection keeps the machine awake, so there is none while the page is hidden. */
function useConnection(path: string, holder: RefObject<HTMLElement>): Connection {
  const isVisible = useIsVisible();
  const [state, setState] = useState<Omit<Connection, "again">>({});
  const [round, setRound] = useState(0);

  useEffect(() => {
    if (!isVisible) return;
    const life = new AbortController();
    let screen: RFB | undefined;
    const end = (ending: string): void => {
      screen = undefined;
      if (!life.signal.aborted) setState({ ending });
    };
    const connect = (): void => {
      if (life.signal.aborted || !holder.current) return;
      screen = new RFB(holder.current, new URL(urlOf(`${path}/view`), location.href).href.replace(/^http/, "ws"));
      screen.background = "none";
      screen.scaleViewport = true;
      // On a phone, the keyboard belongs to the field below, and must stay up through a tap.
      screen.focusOnClick = matchMedia("(pointer: fine)").matches;
      screen.addEventListener("connect", () => setState({ screen }), life);
      screen.addEventListener("disconnect", () => end("The view has ended. The machine may have been paused."), life);
    };
    setState({});
    // A WebSocket could not tell why it failed.
    api("POST", path, { seconds: PATIENCE }).then(connect, (error: unknown) => end(messageOf(error)));
    return () => {
      life.abort();
      screen?.disconnect();
    };
  }, [path, holder, isVisible, round]);

  return { ...state, again: () => setRound(round + 1) };
}

/** A phone's keyboard gives words, not keys, so they are gathered in a field. */
function Keyboard({ path, children }: { path: string; children: VNode }): VNode {
  const [text, setText] = useState("");
  const [isControl, setControl] = useState(false);
  const queue = useRef<Promise<unknown>>(Promise.resolve());
  const send = (body: { text?: string; keys?: string[] }): void => {
    queue.current = queue.current
      .then(() => api("POST", `${path}/keyboard`, { body, seconds: PATIENCE }))
      .catch((error: unknown) => {
        tellError(error);
        setText((later) => (body.text ?? "") + later);
      });
    setText("");
    setControl(false);
  };
  const press = (key: string): void => send({ text, keys: [isControl ? `ctrl+${key}` : key] });
  const take = (field: HTMLInputElement): void => {
    if (!isControl || field.value.length <= text.length) return setText(field.value);
    press(field.value.slice(-1).replace(" ", "space").replace("+", "plus"));
    field.value = "";
  };
  const submit = (event: Event): void => {
    event.preventDefault();
    if (text) send({ text });
  };

  return (
    <>
      {/* The keys must not take the focus, or the phone's keyboard would go. */}
      <div class="keys" role="group" aria-label="Keys" onMouseDown={(event) => event.preventDefault()}>
        {children}
        <button aria-pressed={isControl} onClick={() => setControl(!isControl)}>
          Ctrl
        </button>
        {Object.entries(keys).map(([name, sign]) => (
          <button key={name} aria-label={name} onClick={() => press(name)}>
            {sign}
          </button>
        ))}
      </div>
      <form class="desktop-typing" onSubmit={submit}>
        <input
          aria-label="Text to type"
          placeholder="Text to type"
          autocapitalize="off"
          autocomplete="off"
          autocorrect="off"
          spellcheck={false}
          value={text}
          onInput={({ currentTarget }) => take(currentTarget)}
        />
        <button onMouseDown={(event) => event.preventDefault()}>Type</button>
      </form>
    </>
  );
}

export function Viewer({ machine }: { machine: string }): VNode {
  const path = `/machines/${machine}/desktop`;
  const holder = useRef<HTMLDivElement>(null);
  const { screen, ending, again } = useConnection(path, holder);
  const [isZoomed, setZoomed] = useState(false);
  useEffect(() => {
    if (!screen) return;
    screen.scaleViewport = !isZoomed;
    screen.clipViewport = screen.dragViewport = isZoomed;
  }, [screen, isZoomed]);

  return (
    <div class="terminal-pane">
      <div ref={holder} class="desktop-screen" role="application" aria-label="The machine's desktop" />
      {screen ? (
        <Keyboard path={path}>
          <button aria-pressed={isZoomed} onClick={() => setZoomed(!isZoomed)}>
            Zoom
          </button>
        </Keyboard>
      ) : (
        <div class="line ended" role="status">
          <p class="grow">
            <Message text={ending ?? "Opening the desktop…"} />
          </p>
          {ending && <button onClick={again}>Open it again</button>}
        </div>
      )}
    </div>
  );
}
