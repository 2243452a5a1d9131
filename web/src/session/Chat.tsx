import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useCell } from "../lib/cell";
import { delivered, outbox } from "../lib/outbox";
import type { Approval, Session } from "../lib/types";
import { useAction } from "../ui/forms";
import { Icon } from "../ui/Icon";
import { Empty, Fold, Problem } from "../ui/parts";
import { Unsent } from "../ui/Uploads";
import { Approvals } from "./Approvals";
import { Composer } from "./Composer";
import { Entry, Incoming } from "./Entry";
import type { Excerpt, SessionLog } from "./log";
import { type Story, storyOf } from "./story";

function Plan({ steps }: { steps: NonNullable<Story["plan"]> }): VNode {
  const left = steps.filter(({ status }) => status !== "completed");
  const next = left.find(({ status }) => status === "in_progress") ?? left[0];
  const summary = (
    <>
      <b>
        Plan {steps.length - left.length}/{steps.length}
      </b>
      <span class="grow one-line">{next?.text ?? "All done"}</span>
    </>
  );
  return (
    <Fold class="plan" summary={summary}>
      {() => (
        <ol tabIndex={0}>
          {steps.map(({ text, status }, at) => (
            <li key={at} class="line">
              {status === "completed" ? (
                <Icon name="check" />
              ) : (
                <span class={`dot ${status === "in_progress" ? "working" : "asleep"}`} />
              )}
              <span class="grow">{text}</span>
              <span class="unseen">{status.replace("_", " ")}</span>
            </li>
          ))}
        </ol>
      )}
    </Fold>
  );
}

interface ScrollerProps {
  log: SessionLog;
  first: number;
  /** When it changes, the view goes to the end. */
  lastSent?: string;
  children: ComponentChildren;
}

/** It follows the end until the reader leaves it, and holds their place when earlier events arrive. */
function Scroller({ log, first, lastSent, children }: ScrollerProps): VNode {
  const view = useRef<HTMLDivElement>(null);
  const [isAtEnd, setAtEnd] = useState(true);
  const last = useRef({ top: 0, below: 0, first });
  const { run, isBusy, error } = useAction();
  const pin = (isPinned: boolean): void => setAtEnd((log.isAtEnd = isPinned));
  const toEnd = (): void => {
    pin(true);
    view.current?.scrollTo(0, view.current.scrollHeight);
  };

  useLayoutEffect(() => {
    const element = view.current;
    if (!element?.firstElementChild) return;
    const observer = new ResizeObserver(() => log.isAtEnd && element.scrollTo(0, element.scrollHeight));
    observer.observe(element);
    observer.observe(element.firstElementChild);
    return () => observer.disconnect();
  }, [log]);
  // eslint-disable-next-line react-hooks/exhaustive-deps -- only a new message moves the view
  useLayoutEffect(toEnd, [lastSent]);
  useLayoutEffect(() => {
    const element = view.current;
    if (element && first < last.current.first && !log.isAtEnd)
      element.scrollTo(0, element.scrollHeight - last.current.below);
    last.current.first = first;
  }, [first, log]);

  const earlier = (): void => run(() => log.loadEarlier());
  // A reply in many pieces can fill a page of events, and not the screen.
  useEffect(() => {
    if (first > 1 && !isBusy && !error && view.current?.scrollHeight === view.current?.clientHeight) earlier();
  });

  const onScroll = ({ currentTarget }: { currentTarget: HTMLDivElement }): void => {
    const { scrollTop, scrollHeight, clientHeight } = currentTarget;
    if (scrollHeight - scrollTop - clientHeight < 40) pin(true);
    else if (scrollTop < last.current.top) pin(false);
    Object.assign(last.current, { top: scrollTop, below: scrollHeight - scrollTop });
    if (scrollTop < 200 && first > 1 && !error) earlier();
  };

  return (
    <div class="scroller">
      <div
        ref={view}
        class="scroll"
        tabIndex={0}
        onScroll={onScroll}
        // What was unfolded, or led to, must stay in view.
        onClick={({ target }) => (target as Element).closest("summary") && (log.isAtEnd = false)}
        onFocusIn={({ target }) => (target as Element).matches(".wanted") && (log.isAtEnd = false)}
      >
        <div class="column transcript">
          {error && <Problem text={error} />}
          {first > 1 && (
            <button disabled={isBusy} onClick={earlier}>
              Show earlier
            </button>
          )}
          {children}
        </div>
      </div>
      {!isAtEnd && (
        <button class="round to-end" aria-label="Go to the end" onClick={toEnd}>
          <Icon name="down" />
        </button>
      )}
    </div>
  );
}

interface Props {
  session: Session;
  log: SessionLog;
  excerpt: Excerpt;
  approvals: Approval[];
  wanted: string | null;
}

export function Chat({ session, log, excerpt, approvals, wanted }: Props): VNode {
  const { id, agent, state } = session;
  const story = useMemo(() => storyOf(excerpt, agent === "shell"), [excerpt, agent]);
  const [sent, waiting] = [useCell(delivered), useCell(outbox)];
  const logged = new Set([...excerpt.outline, ...excerpt.events].map(({ key }) => key));
  const last = excerpt.events.at(-1)?.seq ?? 0;
  const letters = [...sent.filter(({ seq = 0 }) => seq > last), ...waiting].filter(
    (letter, at, all) =>
      letter.session === id && !logged.has(letter.key) && all.findIndex(({ key }) => key === letter.key) === at,
  );
  const [lastSent, setLastSent] = useState<string>();
  const isWorking = state === "working";

  return (
    <div class="pane chat">
      {story.plan && story.plan.length > 0 && <Plan steps={story.plan} />}
      <Scroller log={log} first={excerpt.events[0]?.seq ?? 1} lastSent={lastSent}>
        {story.items.length + story.queued.length + letters.length === 0 && (
          <Empty icon="chat" title="Nothing here yet" />
        )}
        {story.items.map((item) => (
          <Entry key={item.seq} session={id} item={item} isWaiting={approvals.length > 0} />
        ))}
        <Approvals approvals={approvals} wanted={wanted} />
        {isWorking && approvals.length === 0 && (
          <p class="line note">
            <span class="dot working" />
            Working…
          </p>
        )}
        {story.queued.map((event) => (
          <Incoming key={event.seq} session={id} event={event} remark="Queued" />
        ))}
        {letters.map((letter) => (
          <Unsent key={letter.key} letter={letter} />
        ))}
      </Scroller>
      <Composer session={session} commands={story.commands} onSent={setLastSent} />
    </div>
  );
}
