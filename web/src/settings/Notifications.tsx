import type { VNode } from "preact";
import { api } from "../lib/api";
import { useCell } from "../lib/cell";
import { device } from "../lib/device";
import { pushObstacle, subscribe } from "../lib/push";
import { useList } from "../lib/resource";
import type { Target } from "../lib/types";
import { Field, Form, Remove, tell, tellError, type Values } from "../ui/forms";
import { Loaded, Row, Rows, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";

const path = "/notification-targets";

export function Notifications(): VNode {
  const own = useCell(device);
  const targets = useList<Target>(path);
  const devices = useList<{ id: string; name: string }>("/devices").value;
  const obstacle = pushObstacle();
  const nameOf = (target: Target): string => {
    if (target.way === "ntfy") return "ntfy";
    return target.device === own?.id
      ? "This device"
      : (devices?.find(({ id }) => id === target.device)?.name ?? "A browser");
  };
  const test = (id: string): void =>
    void api("POST", `${path}/${id}/test`)
      .then(() => tell("Sent."), tellError)
      .then(targets.reload);
  const addTopic = async (values: Values): Promise<void> => {
    await api("POST", path, { body: { way: "ntfy", url: values("url"), token: values("token") } });
    targets.reload();
  };

  return (
    <Screen title="Notifications" back="#/settings">
      <p class="soft">
        For approvals, questions, and turns that finish or fail. They wait while you look at that session.
      </p>
      <Loaded from={targets}>
        {(all) => (
          <>
            {all.length > 0 && (
              <Rows>
                {all.map((target) => (
                  <Row key={target.id} title={nameOf(target)} detail={target.host} problem={target.problem}>
                    <button onClick={() => test(target.id)}>Test</button>
                    <Remove
                      label={`Stop notifying ${nameOf(target)}`}
                      consequence="You can add it again."
                      path={`${path}/${target.id}`}
                      done={targets.reload}
                    />
                  </Row>
                ))}
              </Rows>
            )}
            {own && !all.some((target) => target.way !== "ntfy" && target.device === own.id) && (
              <Section title="On this device">
                {obstacle ? (
                  <p>{obstacle}</p>
                ) : (
                  <Form label="Turn on notifications" submit={() => subscribe(own).then(targets.reload)} />
                )}
              </Section>
            )}
            <Section title="Through ntfy">
              <Form key={all[0]?.id} label="Add the topic" submit={addTopic}>
                <Field
                  label="Topic's address"
                  name="url"
                  type="url"
                  placeholder="https://ntfy.example/a-long-secret"
                  hint="That server can read each notification, and so can anyone who knows an open topic's name."
                  required
                />
                <Field label="Access token" name="token" type="password" placeholder="If it needs one" />
              </Form>
            </Section>
          </>
        )}
      </Loaded>
    </Screen>
  );
}
