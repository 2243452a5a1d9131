import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { ago, count, size } from "../lib/format";
import { useResource } from "../lib/resource";
import { Sheet } from "../ui/forms";
import { Loaded, Section } from "../ui/parts";

interface Layer {
  name: string;
  digest: string;
}

const phases = ["queue", "disks", "vmm", "restore", "handshake", "thaw", "mount"] as const;
type Wake = Record<(typeof phases)[number], number> & { time: string; from: string };

interface Answers {
  memory: string;
  memory_folders: string[];
  stores: { name: string; place: string; size: number | null; kept: string }[];
  placement: { host: string; backend: string; boundary: string };
  control: {
    owner: string;
    agent: string | null;
    agent_is_inside: boolean;
    image: Layer;
    volumes: Layer[];
    level: string;
    reachable: string[];
    blocked: string[];
    secrets: { name: string; hosts: string[]; last_used: string | null }[];
  };
  vault: { format: string; store: string; unsaved_commits: number } | null;
  wakes: Wake[];
}

type Fact = [name: string, ...values: string[]];

function Question({ title, facts }: { title: string; facts: Fact[] }): VNode {
  return (
    <Section title={title}>
      <dl class="facts card">
        {facts.map(([name, ...values], at) => (
          <div key={at}>
            <dt>{name}</dt>
            {(values.length ? values : ["None"]).map((value, index) => (
              <dd key={index}>{value}</dd>
            ))}
          </div>
        ))}
      </dl>
    </Section>
  );
}

const layer = ({ name, digest }: Layer): string => `${name}, sha256:${digest}`;

function controlOf({ control }: Answers): Fact[] {
  const place = control.agent_is_inside ? "machine" : "server";
  const secrets = control.secrets.map(
    ({ name, hosts, last_used }) =>
      `${name}, for ${hosts.join(" ")}; ${last_used ? `used ${ago(last_used)}` : "not used lately"}`,
  );
  return [
    ["Owner", control.owner],
    control.agent ? ["Agent", `${control.agent}, which runs in the ${place}`] : ["Agent"],
    ["Image", layer(control.image)],
    ["Volumes", ...control.volumes.map(layer)],
    ["Network level", control.level],
    ["Reaches", ...control.reachable],
    ["Blocked", ...control.blocked],
    ["Secrets", ...secrets],
  ];
}

function memoryOf({ memory, memory_folders, vault }: Answers): Fact[] {
  const access: Fact = ["Access", memory.replace("_", "-"), ...memory_folders];
  if (!vault) return [access];
  return [
    access,
    ["Format", `${vault.format}, which git can clone`],
    ["Saved to", `${vault.store}, ${count(vault.unsaved_commits, "commit")} behind`],
  ];
}

function wakeOf(wake: Wake): Fact {
  const total = phases.reduce((sum, phase) => sum + wake[phase], 0);
  return [ago(wake.time), `${Math.round(total)} ms, from ${wake.from}`];
}

function Questions({ machine }: { machine: string }): VNode {
  return (
    <Loaded from={useResource<Answers>(`/machines/${machine}/inspection`)}>
      {(answers) => (
        <>
          <Question
            title="What persists?"
            facts={answers.stores.map((store) => [
              store.name,
              store.size === null ? store.place : `${size(store.size)}: ${store.place}`,
              `Kept ${store.kept}`,
            ])}
          />
          <Question
            title="Where does it run?"
            facts={[
              ["Host", answers.placement.host],
              ["Isolation", `${answers.placement.backend}: ${answers.placement.boundary}`],
            ]}
          />
          <Question title="Who controls the runtime?" facts={controlOf(answers)} />
          <Question title="How portable is the memory?" facts={memoryOf(answers)} />
          <Question
            title="What is waking like?"
            facts={answers.wakes.length ? answers.wakes.map(wakeOf) : [["Wakes"]]}
          />
        </>
      )}
    </Loaded>
  );
}

export function Inspection({ machine }: { machine: string }): VNode {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button onClick={() => setOpen(true)}>About this machine</button>
      {isOpen && (
        <Sheet title="This machine" close={() => setOpen(false)}>
          <Questions machine={machine} />
        </Sheet>
      )}
    </>
  );
}
