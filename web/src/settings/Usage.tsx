import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { urlOf, withQuery } from "../lib/api";
import { count, dollars, size } from "../lib/format";
import { useResource } from "../lib/resource";
import { Choice, Empty, Loaded, Problem, Row, Rows, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Costs {
  cost: number;
  model_cost: number;
  resource_cost: number;
  saved: number;
  unpriced_calls: number;
}

interface Report {
  items: (Costs & { day: string | null; user: string; name: string; session: string | null; title: string | null })[];
  since: string;
  until: string;
  total: Costs;
  active_users: number;
  cost_per_active_user: number;
}

type Limits = Record<"daily" | "monthly" | "machines" | "ram" | "disk", number | null>;

const dayLength = 86_400_000;
const parts = [
  ["model_cost", "Models"],
  ["resource_cost", "Machines, disks and traffic"],
  ["saved", "Saved by sleep"],
] as const;

const heightOf = (costs: Costs): number => costs.cost + costs.saved;

/** Where each part of a stacked bar begins and how long it is, if `most` is 100. */
function stack(costs: Costs, most: number): { part: string; start: number; length: number }[] {
  let end = 0;
  return parts.map(([part]) => {
    const length = most > 0 ? (100 * costs[part]) / most : 0;
    end += length;
    return { part, start: end - length, length };
  });
}

function Chart({ report }: { report: Report }): VNode {
  const place = (day: string): number => (Date.parse(day) - Date.parse(report.since)) / dayLength;
  const most = Math.max(0, ...report.items.map(heightOf));
  const label = `Cost by day, from ${report.since} to ${report.until}. The highest bar is ${dollars(most)}.`;
  return (
    <figure class="card chart stack tight">
      <span class="detail">{dollars(most)}</span>
      <svg role="img" aria-label={label} viewBox={`0 0 ${place(report.until) + 1} 100`} preserveAspectRatio="none">
        {report.items.map((one) => (
          <g key={one.day}>
            <title>{`${one.day}: ${dollars(one.cost)}, and sleep saved ${dollars(one.saved)}`}</title>
            {stack(one, most).map(({ part, start, length }) => (
              <rect
                key={part}
                class={part}
                x={place(one.day ?? "") + 0.15}
                width="0.7"
                y={100 - start - length}
                height={length}
              />
            ))}
          </g>
        ))}
      </svg>
      <p class="line detail">
        <span class="grow">{report.since}</span>
        {report.until}
      </p>
      <figcaption class="legend detail">
        {parts.map(([part, name]) => (
          <span key={part}>
            <i class={part} /> {name}: {dollars(report.total[part])}
          </span>
        ))}
      </figcaption>
    </figure>
  );
}

function Ranking({ report, bySession }: { report: Report; bySession: boolean }): VNode {
  const most = report.items.reduce((highest, one) => Math.max(highest, heightOf(one)), 0);
  return (
    <Rows>
      {report.items.map((one) => (
        <Row
          key={`${one.user} ${one.session}`}
          title={bySession ? one.title || (one.session ?? "Outside any session") : one.name}
          detail={
            <>
              {dollars(one.cost)}, and sleep saved {dollars(one.saved)}
              <svg class="bar" aria-hidden="true" viewBox="0 0 100 1" preserveAspectRatio="none">
                {stack(one, most).map(({ part, start, length }) => (
                  <rect key={part} class={part} x={start} width={length} height="1" />
                ))}
              </svg>
            </>
          }
        />
      ))}
    </Rows>
  );
}

const limits: [keyof Limits, string, (amount: number) => string][] = [
  ["daily", "Today", dollars],
  ["monthly", "This month", dollars],
  ["machines", "Machines awake", String],
  ["ram", "Their RAM", size],
  ["disk", "Disk", size],
];

function Budget(): VNode | null {
  const status = useResource<{ allowed: Limits; used: Limits; holds: { text: string }[] }>("/budget").value;
  const rows = limits.flatMap(([limit, name, show]) => {
    const most = status?.allowed[limit] ?? null;
    return most === null ? (
      []
    ) : (
      <Row key={limit} title={name} detail={`${show(status?.used[limit] ?? 0)} of ${show(most)}`} />
    );
  });
  if (!status || rows.length === 0) return null;
  return (
    <Section title="Your budget">
      {status.holds.map(({ text }) => (
        <Problem key={text} text={text} />
      ))}
      <Rows>{rows}</Rows>
    </Section>
  );
}

const spans: [string, string][] = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
];

export function Usage(): VNode {
  const [days, setDays] = useState("30");
  const since = new Date(Date.now() - (Number(days) - 1) * dayLength).toISOString().slice(0, 10);
  const path = (by: string, user?: string): string => withQuery("/costs", { by, since, user });
  const byDay = useResource<Report>(path("day", "all"));
  const byUser = useResource<Report>(path("user", "all")).value;
  const bySession = useResource<Report>(path("session")).value;
  return (
    <Screen title="Usage" back="#/settings">
      <Choice label="Period" options={spans} value={days} choose={setDays} />
      <Budget />
      <Loaded from={byDay}>
        {(report) =>
          report.active_users === 0 && report.total.cost < 0.005 ? (
            <Empty icon="chart" title="Nothing was used" />
          ) : (
            <>
              <p>
                <b>{dollars(report.cost_per_active_user)}</b> for each of {count(report.active_users, "active user")},
                and {dollars(report.total.cost)} in all. Sleep saved {dollars(report.total.saved)}.
                {report.total.unpriced_calls > 0 &&
                  ` That leaves out ${count(report.total.unpriced_calls, "unpriced call")}.`}
              </p>
              <Chart report={report} />
              {byUser && byUser.items.length > 1 && (
                <Section title="Users">
                  <Ranking report={byUser} bySession={false} />
                </Section>
              )}
              {bySession && bySession.items.length > 0 && (
                <Section title="Your sessions">
                  <Ranking report={bySession} bySession />
                </Section>
              )}
              <a class="button" href={urlOf(`${path("session", "all")}&format=csv`)} download>
                Save as CSV
              </a>
            </>
          )
        }
      </Loaded>
    </Screen>
  );
}
