import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { moment } from "../lib/format";
import { useList, useResource } from "../lib/resource";
import { Field, Form, Remove, Select, Sheet, type Values } from "../ui/forms";
import { Listed, Row, Section } from "../ui/parts";

interface Preview {
  id: string;
  port: number;
  link: string;
  expires_at: string;
  warning: string | null;
}

const lifetimes: [string, string][] = [
  ["1h", "An hour"],
  ["24h", "A day"],
  ["7d", "A week"],
];

function NewPreview({ path, done }: { path: string; done: () => void }): VNode {
  const ports = useResource<{ ports: number[] }>(`${path}/ports`).value?.ports ?? [];
  const [typed, setTyped] = useState<string>();
  const make = async (values: Values): Promise<void> => {
    await api("POST", `${path}/previews`, { body: { port: Number(values("port")), lifetime: values("lifetime") } });
    done();
  };
  return (
    <Form label="Make the link" submit={make}>
      <Field
        label="Port"
        name="port"
        inputMode="numeric"
        pattern="[0-9]{1,5}"
        required
        value={typed ?? ports[0] ?? ""}
        onInput={({ currentTarget }) => setTyped(currentTarget.value)}
        hint={ports.length ? `Programs listen on ${ports.join(", ")}.` : "Where a program in the machine serves HTTP."}
      />
      <Select label="Lasts" name="lifetime" options={lifetimes} initial="24h" />
    </Form>
  );
}

export function Previews({ machine }: { machine: string }): VNode {
  const path = `/machines/${machine}`;
  const previews = useList<Preview>(`${path}/previews`);
  const [isAdding, setAdding] = useState(false);
  const done = (): void => {
    previews.reload();
    setAdding(false);
  };

  return (
    <Section title="Previews">
      <Listed from={previews} empty={<p class="soft">Open a web server of this machine, by a private link.</p>}>
        {(one) => (
          <Row
            key={one.id}
            title={`Port ${one.port}`}
            detail={`Until ${moment(one.expires_at)}`}
            problem={one.warning?.replaceAll("`", "")}
          >
            <a class="button" href={one.link} target="_blank" rel="noreferrer" aria-label={`Open port ${one.port}`}>
              Open
            </a>
            <Remove
              label="Revoke this preview"
              consequence="Its link stops working, and its open connections end. The program runs on."
              path={`/previews/${one.id}`}
              done={previews.reload}
            />
          </Row>
        )}
      </Listed>
      <button onClick={() => setAdding(true)}>New preview</button>
      {isAdding && (
        <Sheet title="New preview" close={() => setAdding(false)}>
          <NewPreview path={path} done={done} />
        </Sheet>
      )}
    </Section>
  );
}
