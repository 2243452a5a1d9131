// Loaded on demand: xterm.js is larger than all the rest of the app.

import { FitAddon } from "@xterm/addon-fit";
import { Terminal as Xterm } from "@xterm/xterm";
import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { Message } from "../ui/parts";
import { Shell } from "./shell";

// xterm.js writes style attributes and elements, which the content security policy forbids. The next two send the same
// styles through the CSS object model, which it allows.

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

function documentForStyles(sheets: CSSStyleSheet[]): Document {
  const createElement = (tag: string): HTMLElement => {
    if (tag !== "style") return document.createElement(tag);
    const sheet = new CSSStyleSheet();
    sheets.push(sheet);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
    const set = (text: string): void => sheet.replaceSync(text);
    return Object.defineProperty(document.createElement("template"), "textContent", { set });
  };
  return new Proxy(document, {
    get(target, name) {
      const value: unknown = Reflect.get(target, name);
      if (name === "createElement") return createElement;
      return typeof value === "function" ? (value.bind(target) as unknown) : value;
    },
  });
}

const arrows = { Left: ["←", "D"], Down: ["↓", "B"], Up: ["↑", "A"], Right: ["→", "C"] } as const;

const withControl = (key: string): string => (/^[ @-~]$/.test(key) ? String.fromCharCode(key.charCodeAt(0) & 31) : key);

export function Terminal({ machine }: { machine: string }): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const xterm = useRef<Xterm>();
  const control = useRef(false);
  const [isControl, showControl] = useState(false);
  const [ending, setEnding] = useState<string>();
  const [round, setRound] = useState(0);

  useEffect(() => {
    if (!holder.current) return;
    const sheets: CSSStyleSheet[] = [];
    const terminal = (xterm.current = new Xterm({
      documentOverride: documentForStyles(sheets),
      fontFamily: getComputedStyle(holder.current).fontFamily,
      fontSize: 13,
      minimumContrastRatio: 4.5,
      theme: { background: "#111210", foreground: "#e8e6df" },
    }));
    const fit = new FitAddon();
    terminal.loadAddon(fit);
    terminal.open(holder.current);
    fit.fit();
    // Output that is shown again holds a program's old queries, and the answers would reach the shell as keys.
    let replays = 0;
    const print = (bytes: Uint8Array, isOld: boolean): void => {
      replays += Number(isOld);
      terminal.write(bytes, () => (replays -= Number(isOld)));
    };
    const shell = new Shell(machine, { rows: terminal.rows, columns: terminal.cols }, print, setEnding);
    terminal.onResize(({ rows, cols }) => shell.resize({ rows, columns: cols }));
    terminal.onData((keys) => {
      if (replays > 0 && keys.startsWith("\x1b")) return;
      shell.write(control.current ? withControl(keys) : keys);
      showControl((control.current = false));
    });
    const observer = new ResizeObserver(() => fit.fit());
    observer.observe(holder.current);
    terminal.focus();
    return () => {
      observer.disconnect();
      shell.close();
      terminal.dispose();
      document.adoptedStyleSheets = document.adoptedStyleSheets.filter((sheet) => !sheets.includes(sheet));
    };
  }, [machine, round]);

  const press = (keys: string): void => xterm.current?.input(keys);
  const arrow = (letter: string): void =>
    press((control.current ? "\x1b[1;5" : xterm.current?.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[") + letter);
  const again = (): void => {
    setEnding(undefined);
    setRound(round + 1);
  };

  return (
    <div class="terminal-pane">
      <div ref={holder} class="terminal-screen" />
      {ending ? (
        <div class="line ended" role="status">
          <p class="grow">
            <Message text={ending} />
          </p>
          <button onClick={again}>New shell</button>
        </div>
      ) : (
        // The keys must not take the focus, or the phone's keyboard would go.
        <div class="keys" role="group" aria-label="Keys" onMouseDown={(event) => event.preventDefault()}>
          <button onClick={() => press("\x1b")}>Esc</button>
          <button aria-pressed={isControl} onClick={() => showControl((control.current = !control.current))}>
            Ctrl
          </button>
          <button onClick={() => press("\t")}>Tab</button>
          {Object.entries(arrows).map(([name, [sign, letter]]) => (
            <button key={name} aria-label={name} onClick={() => arrow(letter)}>
              {sign}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
