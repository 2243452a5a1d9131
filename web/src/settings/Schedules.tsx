import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { useCell } from "../lib/cell";
import { moment } from "../lib/format";
import { overview } from "../lib/overview";
import { useList } from "../lib/resource";
import { moveOn } from "../lib/route";
import { Field, Form, Remove, Select, type Values } from "../ui/forms";
import { Choice, Empty, Listed, Row } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Schedule {
  id: string;
  session: string;
  text: string;
  cron: string | null;
  next_at: string;
}

function rhythmOf(cron: string | null): string {
  const [, minute = "", hour = "", days] = /^(\d+) (\d+) \* \* (\*|1-5)$/.exec(cron ?? "") ?? [];
  if (!days) return cron ?? "Once";
  return `${days === "*" ? "Daily" : "Weekdays"} at ${hour}:${minute.padStart(2, "0")}`;
}

export function Schedules(): VNode {
  const schedules = useList<Schedule>("/schedules");
  return (
    <Screen title="Schedules" back="#/settings" primary={{ label: "Add a schedule", href: "#/settings/schedule" }}>
      <Listed
        from={schedules}
        empty={
          <Empty icon="clock" title="No schedules yet">
            Have a message sent to a session later, or every day.
          </Empty>
        }
      >
        {({ id, session, text, cron, next_at }) => (
          <Row
            key={id}
            title={<a href={`#/sessions/${session}`}>{text}</a>}
            detail={`${rhythmOf(cron)} · next ${moment(next_at)}`}
          >
            <Remove
              label="Remove this schedule"
              consequence={`“${text.slice(0, 200)}” is not sent again.`}
              path={`/schedules/${id}`}
              done={schedules.reload}
            />
          </Row>
        )}
      </Listed>
    </Screen>
  );
}

const rhythms: [string, string][] = [
  ["*", "Daily"],
  ["1-5", "Weekdays"],
  ["once", "Once"],
  ["cron", "Cron"],
];

export function NewSchedule({ query }: { query: URLSearchParams }): VNode {
  const sessions = useCell(overview)?.sessions ?? [];
  const [rhythm, setRhythm] = useState("*");
  const add = async (values: Values): Promise<void> => {
    const [hour, minute] = values("time").split(":").map(Number);
    const cron = values("cron") || `${minute ?? 0} ${hour ?? 0} * * ${rhythm}`;
    const time_zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
    const when = rhythm === "once" ? { at: new Date(values("at")).toISOString() } : { cron, time_zone };
    await api("POST", "/schedules", { body: { session: values("session"), text: values("text"), ...when } });
    moveOn("#/settings/schedules");
  };
  return (
    <Screen title="Add a schedule" back="#/settings/schedules">
      {sessions.length === 0 ? (
        <Empty icon="tasks" title="Start a task first">
          A schedule sends its message to a session.
        </Empty>
      ) : (
        <Form label="Add" submit={add}>
          <textarea aria-label="Message" name="text" placeholder="The message" rows={4} required />
          <Select
            label="Session"
            name="session"
            options={sessions.map(({ id, title }) => [id, title || id])}
            initial={query.get("session")}
          />
          <Choice label="How often" options={rhythms} value={rhythm} choose={setRhythm} />
          {rhythm === "once" && <Field label="When" name="at" type="datetime-local" required />}
          {rhythm === "cron" && <Field label="Expression" name="cron" placeholder="0 9 * * 1" required />}
          {rhythm !== "once" && rhythm !== "cron" && (
            <Field label="At" name="time" type="time" defaultValue="09:00" required />
          )}
        </Form>
      )}
    </Screen>
  );
}
