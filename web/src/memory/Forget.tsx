import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { count } from "../lib/format";
import { Field, Form } from "../ui/forms";
import { Empty, Message, Row, Rows, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Forgetting {
  paths: string[];
  past_paths: string[];
  commits: number;
  messages: number;
  machines: string[];
  kept: string[];
  unreachable: string[];
  is_done: boolean;
}

type Target = { path: string } | { text: string };

function Effects({ of, confirm }: { of: Forgetting; confirm: () => Promise<void> }): VNode {
  const found = [...of.paths, ...of.past_paths];
  const isNothing = found.length + of.commits + of.messages + of.kept.length === 0;
  return (
    <>
      {of.is_done && <Empty icon="check" title="Forgotten" />}
      {!of.is_done && isNothing && <Empty icon="memory" title="Memory does not have that" />}
      {!of.is_done && !isNothing && (
        <Section title="This will be erased">
          <Rows>
            {found.map((path) => (
              <Row key={path} title={path} detail={of.past_paths.includes(path) && "Only in the history"} />
            ))}
          </Rows>
          <p>
            It is in {count(of.commits, "commit")}. Machines that may have had it are stopped. This cannot be undone.
          </p>
        </Section>
      )}
      {!of.is_done && <Form label="Forget for good" isDangerous submit={confirm} />}
      <Section title="What this cannot reach">
        <ul class="soft bullets">
          {of.unreachable.map((text) => (
            <li key={text}>
              <Message text={text} />
            </li>
          ))}
        </ul>
      </Section>
    </>
  );
}

export function Forget({ path }: { path: string }): VNode {
  const [plan, setPlan] = useState<{ target: Target; effects: Forgetting }>();
  const ask = async (target: Target, confirm: boolean): Promise<void> => {
    const effects = await api<Forgetting>("POST", "/memory/forget", { body: { ...target, confirm }, seconds: 600 });
    if (confirm)
      for (const key of Object.keys(sessionStorage)) if (key.startsWith("note:")) sessionStorage.removeItem(key);
    setPlan({ target, effects });
  };
  return (
    <Screen title="Forget" detail={path} back="#/memory">
      {plan ? (
        <Effects of={plan.effects} confirm={() => ask(plan.target, true)} />
      ) : (
        <Form label="Show what would go" submit={(values) => ask(path ? { path } : { text: values("text") }, false)}>
          <p class="soft">Forgetting erases {path || "a text"} from memory and from all of its history.</p>
          {!path && <Field label="The text" name="text" hint="It is never logged or stored." required />}
        </Form>
      )}
    </Screen>
  );
}
