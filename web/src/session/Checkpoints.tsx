import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { api, randomKey } from "../lib/api";
import { ago, size } from "../lib/format";
import { useList } from "../lib/resource";
import { moveOn } from "../lib/route";
import { Field, Form, Remove, Sheet, tell, type Values } from "../ui/forms";
import { Icon } from "../ui/Icon";
import { Listed, Row, Section } from "../ui/parts";

interface Checkpoint {
  id: string;
  name: string;
  created_at: string;
  size: number;
  has_processes: boolean;
}

/** A large disk takes a while to copy. */
const seconds = 600;

function Fork({ session, checkpoint }: { session: string; checkpoint?: string }): VNode {
  const headers = useMemo(() => ({ "Idempotency-Key": randomKey() }), []);
  const fork = async (): Promise<void> => {
    const options = { body: { checkpoint }, headers, seconds };
    moveOn(`#/sessions/${(await api<{ id: string }>("POST", `/sessions/${session}/fork`, options)).id}`);
  };
  return (
    <Form label="Fork" submit={fork}>
      <p>A fork is a new session, with a copy of the machine, a branch of its own and an empty conversation.</p>
    </Form>
  );
}

export function Checkpoints({ session, machine }: { session: string; machine: string }): VNode {
  const path = `/machines/${machine}`;
  const checkpoints = useList<Checkpoint>(`${path}/checkpoints`);
  const [open, setOpen] = useState<Checkpoint | "new" | "fork">();
  const close = (): void => setOpen(undefined);

  const make = async (values: Values): Promise<void> => {
    await api("POST", `${path}/checkpoints`, { body: { name: values("name") }, seconds });
    checkpoints.reload();
    close();
  };
  const restore = async (checkpoint: string): Promise<void> => {
    await api("POST", `${path}/restore`, { body: { checkpoint }, seconds });
    tell("The machine is restored.");
    close();
  };

  return (
    <Section title="Checkpoints">
      <Listed from={checkpoints} empty={<p class="soft">Keep the machine as it is, to go back to or to fork.</p>}>
        {(one) => (
          <Row
            key={one.id}
            title={one.name || "Unnamed"}
            detail={`${ago(one.created_at)} · ${size(one.size)}${one.has_processes ? " · with processes" : ""}`}
          >
            <button class="round" aria-label={`Restore or fork ${one.name || one.id}`} onClick={() => setOpen(one)}>
              <Icon name="refresh" />
            </button>
            <Remove
              label="Remove this checkpoint"
              consequence="The machine and its forks stay as they are."
              path={`${path}/checkpoints/${one.id}`}
              done={checkpoints.reload}
            />
          </Row>
        )}
      </Listed>
      <div class="line">
        <button class="grow" onClick={() => setOpen("new")}>
          New checkpoint
        </button>
        <button class="grow" onClick={() => setOpen("fork")}>
          Fork it now
        </button>
      </div>
      {open === "new" && (
        <Sheet title="New checkpoint" close={close}>
          <Form label="Keep" submit={make}>
            <Field label="Name" name="name" placeholder="Optional" maxLength={60} />
          </Form>
        </Sheet>
      )}
      {open === "fork" && (
        <Sheet title="Fork this machine" close={close}>
          <Fork session={session} />
        </Sheet>
      )}
      {typeof open === "object" && (
        <Sheet title={open.name || "Unnamed"} close={close}>
          <Fork session={session} checkpoint={open.id} />
          <Form label="Restore" isDangerous submit={() => restore(open.id)}>
            <p>A restore loses all that this machine has done since, and interrupts a turn. The conversation stays.</p>
          </Form>
        </Sheet>
      )}
    </Section>
  );
}
