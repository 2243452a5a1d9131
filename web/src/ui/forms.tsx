import type { ComponentChildren, InputHTMLAttributes, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { api, messageOf } from "../lib/api";
import { Cell, useCell } from "../lib/cell";
import { Icon } from "./Icon";
import { Message, Problem } from "./parts";

export interface Action {
  run: (work: () => Promise<unknown>) => void;
  isBusy: boolean;
  error?: string;
}

/** Runs one piece of work at a time, and keeps its error. */
export function useAction(): Action {
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  const running = useRef(false);
  const run = (work: () => Promise<unknown>): void => {
    if (running.current) return;
    running.current = true;
    setState({ isBusy: true });
    void work()
      .then(() => undefined, messageOf)
      .then((error) => {
        running.current = false;
        setState({ isBusy: false, error });
      });
  };
  return { ...state, run };
}

const toast = new Cell<string | undefined>(undefined);
let toastTimer: ReturnType<typeof setTimeout> | undefined;

/** The timer is not an effect's: effects run a frame late, and in that frame the old timer would end the new text. */
export function tell(text: string): void {
  clearTimeout(toastTimer);
  toast.value = text;
  toastTimer = setTimeout(() => (toast.value = undefined), 3000 + 40 * text.length);
}

export const tellError = (error: unknown): void => tell(messageOf(error));

export function Toast(): VNode {
  const shown = useCell(toast);
  return (
    <div class="toast" role="status">
      {shown && <Message text={shown} />}
    </div>
  );
}

/** Gives a field's text by its name, trimmed. */
export type Values = (name: string) => string;

interface FormProps {
  label: string;
  submit: (values: Values) => Promise<unknown>;
  isDangerous?: boolean;
  children?: ComponentChildren;
}

export function Form({ label, submit, isDangerous, children }: FormProps): VNode {
  const action = useAction();
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        action.run(() => submit((name) => (data.get(name) as string | null)?.trim() ?? ""));
      }}
    >
      {children}
      {action.error && <Problem text={action.error} />}
      <button class={isDangerous ? "danger" : "primary"} disabled={action.isBusy}>
        {label}
      </button>
    </form>
  );
}

type FieldProps = { label: string; name: string; hint?: string } & InputHTMLAttributes;

/** For a name, an address or a key, which a phone must not correct. */
export function Field({ label, hint, ...input }: FieldProps): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        aria-describedby={hint && `${id}-hint`}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        {...input}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps {
  label: string;
  name: string;
  options: [value: string, label: string][];
  initial?: string | null;
  choose?: (value: string) => void;
}

export function Select({ label, name, options, initial, choose }: SelectProps): VNode {
  const id = useId();
  const [value, setValue] = useState(initial);
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select
        id={id}
        name={name}
        value={(options.find(([one]) => one === value) ?? options[0])?.[0]}
        onChange={({ currentTarget }) => {
          setValue(currentTarget.value);
          choose?.(currentTarget.value);
        }}
      >
        {options.map(([one, text]) => (
          <option key={one} value={one}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Check({ label, ...input }: { label: string } & InputHTMLAttributes): VNode {
  return (
    <label class="check">
      <input type="checkbox" {...input} />
      {label}
    </label>
  );
}

/** A dialog, which rises from the bottom of a phone. */
export function Sheet(props: { title: string; close: () => void; children: ComponentChildren }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog
      ref={dialog}
      aria-label={props.title}
      onClose={props.close}
      onClick={({ target }) => target === dialog.current && dialog.current?.close()}
    >
      <div class="stack">
        <div class="line">
          <h2 class="grow">{props.title}</h2>
          <button type="button" class="round" aria-label="Close" onClick={() => dialog.current?.close()}>
            <Icon name="close" />
          </button>
        </div>
        {props.children}
      </div>
    </dialog>
  );
}

interface RemoveProps {
  /** Like "Remove the model". */
  label: string;
  consequence: string;
  path: string;
  done: () => void;
}

/** Asks, and then deletes `path`. */
export function Remove({ label, consequence, path, done }: RemoveProps): VNode {
  const [isAsking, setAsking] = useState(false);
  const remove = async (): Promise<void> => {
    await api("DELETE", path);
    setAsking(false);
    done();
  };
  return (
    <>
      <button class="round" aria-label={label} onClick={() => setAsking(true)}>
        <Icon name="trash" />
      </button>
      {isAsking && (
        <Sheet title={`${label}?`} close={() => setAsking(false)}>
          <Form label={label.split(" ")[0] ?? label} isDangerous submit={remove}>
            <p>{consequence}</p>
          </Form>
        </Sheet>
      )}
    </>
  );
}

/** Text that outlives a reload, until it is set to nothing. */
export function useDraft(name: string): [string, (text: string) => void] {
  const key = `draft:${name}`;
  const [text, setText] = useState(() => localStorage.getItem(key) ?? "");
  const set = (next: string): void => {
    setText(next);
    if (next) localStorage.setItem(key, next);
    else localStorage.removeItem(key);
  };
  return [text, set];
}
