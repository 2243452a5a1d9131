import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api } from "../lib/api";
import { useList, useResource } from "../lib/resource";
import { Field, Form, Remove, tell, type Values } from "../ui/forms";
import { Loaded, Row, Rows, Section } from "../ui/parts";
import { type Connection, pathOf } from "../ui/RepoPicker";
import { Screen } from "../ui/Screen";

function Connected({ connection, removed }: { connection: Connection; removed: () => void }): VNode {
  const { host, login, name, email } = connection;
  const checked = useResource<Connection>(pathOf(host), { version: connection });
  return (
    <Row title={`${login} on ${host}`} detail={`Commits are by ${name} <${email}>`} problem={checked.value?.problem}>
      <Remove
        label={`Disconnect ${host}`}
        consequence="Tasks can no longer fetch or push with its token."
        path={pathOf(host)}
        done={removed}
      />
    </Row>
  );
}

function Connect({ initial = "github.com", done }: { initial?: string; done: () => void }): VNode {
  const [host, setHost] = useState(initial);
  const site = /^(?:https:\/\/)?([a-z\d.-]+(?::\d+)?)\/?$/i.exec(host.trim())?.[1];
  const connect = async (values: Values): Promise<void> => {
    const body = { host: values("host"), token: values("token") };
    tell(`Connected as ${(await api<Connection>("POST", "/github", { body, seconds: 40 })).login}.`);
    done();
  };
  return (
    <Form label="Connect" submit={connect}>
      <Field
        label="Host"
        name="host"
        value={host}
        onInput={({ currentTarget }) => setHost(currentTarget.value)}
        hint="Change it for GitHub Enterprise."
        required
      />
      {site && (
        <a
          class="button"
          href={`https://${site}/settings/tokens/new?scopes=repo&description=Roost`}
          target="_blank"
          rel="noreferrer"
        >
          Make a token
        </a>
      )}
      <Field label="Token" name="token" type="password" hint="It stays on the server: no agent sees it." required />
    </Form>
  );
}

export function GitHub(): VNode {
  const connections = useList<Connection>("/github");
  // A new form, so that the token does not stay in it.
  const [made, setMade] = useState(0);
  const done = (): void => {
    setMade(made + 1);
    connections.reload();
  };
  return (
    <Screen title="GitHub" back="#/settings">
      <Loaded from={connections}>
        {(all) =>
          all.length === 0 ? (
            <>
              <p class="soft">
                Pick your repositories from a list, commit in your name, and let failed checks and reviews wake a task.
              </p>
              <Connect key={made} done={done} />
            </>
          ) : (
            <>
              <Rows>
                {all.map((one) => (
                  <Connected key={one.host} connection={one} removed={connections.reload} />
                ))}
              </Rows>
              <Section title="A new token, or another host">
                <Connect key={made} initial={all[0]?.host} done={done} />
              </Section>
            </>
          )
        }
      </Loaded>
    </Screen>
  );
}
