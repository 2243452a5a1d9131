import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { ago, revealed } from "../lib/format";
import { useList, useResource } from "../lib/resource";
import { moveOn } from "../lib/route";
import { Field, Form, Remove, tellError, type Values } from "../ui/forms";
import { Icon } from "../ui/Icon";
import { Choice, Empty, Listed, Loaded, Row, Rows, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Rule {
  id: string;
  action: "allow" | "block";
  host: string;
  methods: string[];
  path: string | null;
  machine: string | null;
}

interface Decision {
  seq: number;
  time: string;
  decision: string;
  host: string | null;
  method: string | null;
  path: string | null;
  rule: string | null;
  secrets: string[];
}

const levels: Record<string, [label: string, meaning: string]> = {
  none: ["None", "Machines reach only what a rule allows."],
  packages: ["Packages", "Machines may download packages. For any other host, you are asked."],
  public: ["Public", "Machines may reach any public host."],
};

export function Egress(): VNode {
  const policy = useResource<{ level: string }>("/egress");
  const rules = useList<Rule>("/egress/rules");
  const choose = (level: string): void =>
    void api("PUT", "/egress/level", { body: { level } }).then(policy.reload, tellError);
  return (
    <Screen title="Network" back="#/settings" primary={{ label: "Add a rule", href: "#/settings/rule" }}>
      <Loaded from={policy}>
        {({ level }) => (
          <>
            <Section title="Level">
              <Choice
                label="Level"
                options={Object.entries(levels).map(([name, [label]]) => [name, label])}
                value={level}
                choose={choose}
              />
              <p class="soft">{levels[level]?.[1]}</p>
            </Section>
            <Rows>
              {[
                <Row
                  key="log"
                  href="#/settings/log"
                  lead={<Icon name="clock" />}
                  title="Log"
                  detail="What was reached, and what was refused"
                />,
              ]}
            </Rows>
            <Section title="Rules">
              <Listed from={rules} empty={<Empty icon="globe" title="No rules yet" />}>
                {({ id, action, host, methods, path, machine }) => (
                  <Row
                    key={id}
                    title={host}
                    detail={[
                      action === "allow" ? "Allowed" : "Blocked",
                      methods.join(", "),
                      path,
                      machine && "on one machine",
                    ]
                      .filter(Boolean)
                      .join(" · ")}
                  >
                    <Remove
                      label={`Remove the rule for ${host}`}
                      consequence="It ends at once."
                      path={`/egress/rules/${id}`}
                      done={rules.reload}
                    />
                  </Row>
                )}
              </Listed>
            </Section>
          </>
        )}
      </Loaded>
    </Screen>
  );
}

export function NewRule(): VNode {
  const [action, setAction] = useState("allow");
  const add = async (values: Values): Promise<void> => {
    const methods = values("methods")
      .toUpperCase()
      .split(/[\s,]+/)
      .filter(Boolean);
    await api("POST", "/egress/rules", {
      body: { action, host: values("host"), methods, path: values("path") || null },
    });
    moveOn("#/settings/egress");
  };
  return (
    <Screen title="Add a rule" back="#/settings/egress">
      <Choice
        label="Action"
        options={[
          ["allow", "Allow"],
          ["block", "Block"],
        ]}
        value={action}
        choose={setAction}
      />
      <Form label="Add" submit={add}>
        <Field
          label="Host"
          name="host"
          placeholder="api.example.com"
          hint="It may begin with *. and end with :PORT."
          required
        />
        <Field label="Methods" name="methods" placeholder="Any" autocapitalize="characters" />
        <Field label="Path" name="path" placeholder="Any" />
      </Form>
    </Screen>
  );
}

export function EgressLog(): VNode {
  const records = useList<Decision>("/audit?type=egress&limit=50");
  return (
    <Screen title="Network log" back="#/settings/egress">
      <Listed from={records} empty={<Empty icon="globe" title="No machine has reached out yet" />}>
        {({ seq, time, decision, host, method, path, rule, secrets }) => (
          <Row
            key={seq}
            lead={<span class={`dot ${decision === "allowed" ? "awake" : "failed"}`} />}
            title={revealed(`${method ?? ""} ${host ?? ""}${path ?? ""}`.trim())}
            detail={[decision, rule, secrets.join(", "), ago(time)].filter(Boolean).join(" · ")}
          />
        )}
      </Listed>
    </Screen>
  );
}
