// The small pieces that screens are made of.

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { List, Resource } from "../lib/resource";
import { Icon, type IconName } from "./Icon";

export function Loading(): VNode {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

/** The server's messages put commands between backticks. */
export function Message({ text }: { text: string }): VNode {
  return <span>{text.split("`").map((piece, at) => (at % 2 ? <code key={at}>{piece}</code> : piece))}</span>;
}

export function Problem({ text, retry }: { text: string; retry?: () => void }): VNode {
  return (
    <div class="problem" role="alert">
      <Message text={text} />
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  );
}

export function Empty(props: { icon: IconName; title: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <strong>{props.title}</strong>
      {props.children && <p>{props.children}</p>}
    </div>
  );
}

export function Loaded<T>({ from, children }: { from: Resource<T>; children: (value: T) => ComponentChildren }): VNode {
  return (
    <>
      {from.error && <Problem text={from.error} retry={from.reload} />}
      {from.value === undefined ? !from.error && <Loading /> : children(from.value)}
    </>
  );
}

export function Listed<T>(props: { from: List<T>; empty: VNode; children: (item: T, at: number) => VNode }): VNode {
  return (
    <>
      <Loaded from={props.from}>
        {(items) => (items.length ? <Rows>{items.map(props.children)}</Rows> : props.empty)}
      </Loaded>
      {props.from.more && <button onClick={props.from.more}>Show more</button>}
    </>
  );
}

/** It draws a long list a part at a time. */
export function Rows({ children }: { children: VNode[] }): VNode {
  const [shown, setShown] = useState(200);
  return (
    <>
      <ul class="rows">{children.slice(0, shown)}</ul>
      {children.length > shown && <button onClick={() => setShown(shown + 500)}>Show more</button>}
    </>
  );
}

interface RowProps {
  title: ComponentChildren;
  detail?: ComponentChildren;
  problem?: string | null;
  lead?: VNode;
  href?: string;
  isCurrent?: boolean;
  children?: ComponentChildren;
}

export function Row({ title, detail, problem, lead, href, isCurrent, children }: RowProps): VNode {
  const content = (
    <>
      {lead}
      <span class="grow">
        <span class="title">{title}</span>
        {detail && <span class="detail">{detail}</span>}
        {problem && <span class="detail bad">{problem}</span>}
      </span>
    </>
  );
  return (
    <li>
      {href ? (
        <a class="row" href={href} aria-current={isCurrent ? "page" : undefined}>
          {content}
          <Icon name="next" />
        </a>
      ) : (
        <div class="row">
          {content}
          {children}
        </div>
      )}
    </li>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="stack tight">
      <h2>{title}</h2>
      {children}
    </section>
  );
}

interface FoldProps {
  summary: ComponentChildren;
  class?: string;
  isOpen?: boolean;
  /** Called only while it is open, since what it hides may be large. */
  children: () => ComponentChildren;
}

export function Fold({ summary, class: kind = "", isOpen = false, children }: FoldProps): VNode {
  const [open, setOpen] = useState(isOpen);
  return (
    <details class={`fold ${kind}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {summary}
        <Icon name="next" />
      </summary>
      {open && children()}
    </details>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: [value: T, label: string][];
  value: T;
  choose: (value: T) => void;
}

export function Choice<T extends string>({ label, options, value, choose }: ChoiceProps<T>): VNode {
  return (
    <div class="choice" role="group" aria-label={label}>
      {options.map(([one, text]) => (
        <button key={one} type="button" aria-pressed={one === value} onClick={() => choose(one)}>
          {text}
        </button>
      ))}
    </div>
  );
}
