import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { api, ApiError } from "../lib/api";
import { ago, revealed } from "../lib/format";
import { dropFromOverview } from "../lib/overview";
import type { Approval, Session } from "../lib/types";
import { tell, useAction } from "../ui/forms";
import { Problem } from "../ui/parts";
import { Action } from "./Action";

const scopes = { once: "Allow once", machine: "On this machine", always: "Always" };
const kinds: Record<string, string> = { egress: "Network", "git.push": "Push", question: "Question", budget: "Budget" };

/** The card shows a command whole, so its heading need not say it too. */
function askingOf({ kind, text, details }: Approval): string {
  const command = (details?.input as { command?: unknown } | null | undefined)?.command;
  return kind === "permission" && typeof command === "string" && command && text.includes(command)
    ? "Run this command?"
    : text;
}

interface CardProps {
  approval: Approval;
  session?: Session;
  isWanted: boolean;
  isMoving: boolean;
}

function Card({ approval, session, isWanted, isMoving }: CardProps): VNode {
  const { id, kind, details } = approval;
  const { run, isBusy, error } = useAction();
  const card = useRef<HTMLElement>(null);
  const [words, setWords] = useState("");
  useEffect(() => {
    if (!isWanted) return;
    card.current?.focus({ preventScroll: true });
    card.current?.scrollIntoView({ block: "start" });
  }, [isWanted]);

  const answer = (verb: string, body?: object): void =>
    run(async () => {
      try {
        await api("POST", `/approvals/${id}/${verb}`, { body, seconds: 20 });
      } catch (failure) {
        if (!(failure instanceof ApiError) || ![404, 409].includes(failure.status)) throw failure;
        tell(failure.message);
      }
      dropFromOverview(id);
    });
  const options = Array.isArray(details?.options) ? details.options.map(String) : [];
  const [first = "once", ...wider] = approval.scopes;

  return (
    <article ref={card} id={id} class={`card approval stack tight ${isWanted ? "wanted" : ""}`} tabIndex={-1}>
      <p class="line detail">
        <b>{kinds[kind] ?? "Permission"}</b>
        <span class="grow one-line">
          {session && <a href={`#/sessions/${session.id}`}>{session.title || "Untitled"}</a>}
        </span>
        {ago(approval.created_at)}
      </p>
      <p class="asking">{revealed(askingOf(approval))}</p>
      {kind === "egress" && <Action input={{ host: approval.subject }} />}
      <Action input={details?.input} diffs={details?.diffs} />
      {error && <Problem text={error} />}
      <fieldset class="answers" disabled={isBusy || isMoving}>
        {options.map((option) => (
          <button key={option} class="whole" onClick={() => answer("approve", { answer: option })}>
            {revealed(option)}
          </button>
        ))}
        {wider.map((scope) => (
          <button key={scope} class={wider.length === 1 ? "whole" : ""} onClick={() => answer("approve", { scope })}>
            {scopes[scope]}
          </button>
        ))}
        {kind === "question" && (
          <input
            class="whole"
            aria-label="Your answer"
            placeholder="Your answer"
            value={words}
            onInput={(event) => setWords(event.currentTarget.value)}
          />
        )}
        <button onClick={() => answer("deny")}>{kind === "question" ? "No" : "Deny"}</button>
        <button
          class="primary"
          disabled={options.length > 0 && !words.trim()}
          onClick={() => answer("approve", { scope: first, answer: words.trim() || undefined })}
        >
          {kind !== "question" ? scopes[first] : words.trim() || options.length > 0 ? "Answer" : "Yes"}
        </button>
      </fieldset>
    </article>
  );
}

interface Props {
  approvals: Approval[];
  /** With these, each card names its session. */
  sessions?: Session[];
  /** The one that a notification led to. */
  wanted: string | null;
}

export function Approvals({ approvals, sessions, wanted }: Props): VNode {
  // When one goes, the next slides under the thumb. For a moment, a tap was meant for the other.
  const ids = approvals.map(({ id }) => id).join();
  const [steady, setSteady] = useState(ids);
  useEffect(() => {
    const timer = setTimeout(() => setSteady(ids), 500);
    return () => clearTimeout(timer);
  }, [ids]);
  return (
    <>
      {approvals.map((one) => (
        <Card
          key={one.id}
          approval={one}
          session={sessions?.find(({ id }) => id === one.session)}
          isWanted={one.id === wanted}
          isMoving={steady !== ids && (sessions === undefined || !ids.startsWith(steady))}
        />
      ))}
    </>
  );
}
