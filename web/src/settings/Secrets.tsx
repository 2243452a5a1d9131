import type { VNode } from "preact";
import { api } from "../lib/api";
import { useList } from "../lib/resource";
import { moveOn } from "../lib/route";
import { Field, Form, Remove, type Values } from "../ui/forms";
import { Empty, Listed, Row } from "../ui/parts";
import { Screen } from "../ui/Screen";

interface Secret {
  name: string;
  kind: string;
  hosts: string[];
  problem: string | null;
}

const kinds: Record<string, string> = { oauth: "Connection", aws: "AWS role", github: "GitHub" };
const pathOf = (name: string): string => `/secrets/${encodeURIComponent(name)}`;

export const hostsIn = (values: Values): string[] =>
  values("hosts")
    .split(/[\s,]+/)
    .filter(Boolean);

/** What a secret and a connection have in common. */
export function Binding(): VNode {
  return (
    <>
      <Field
        label="Name"
        name="name"
        placeholder="GITHUB_TOKEN"
        autocapitalize="characters"
        hint="Commands find a stand-in in this variable."
        required
      />
      <Field
        label="Hosts"
        name="hosts"
        placeholder="github.com api.github.com"
        hint="It is sent to these alone."
        required
      />
    </>
  );
}

export function Secrets(): VNode {
  const secrets = useList<Secret>("/secrets");
  return (
    <Screen
      title="Secrets and connections"
      back="#/settings"
      primary={{ label: "Add a secret", href: "#/settings/secret" }}
    >
      <Listed
        from={secrets}
        empty={
          <Empty icon="key" title="No secrets yet">
            A machine gets a stand-in, which Roost swaps on the way out.
          </Empty>
        }
      >
        {({ name, kind, hosts, problem }) => (
          <Row
            key={name}
            title={name}
            detail={[kinds[kind], hosts.join(", ")].filter(Boolean).join(" · ")}
            problem={problem}
          >
            <Remove
              label={`Revoke ${name}`}
              consequence="Its stand-ins stop working at once."
              path={pathOf(name)}
              done={secrets.reload}
            />
          </Row>
        )}
      </Listed>
      <a class="button" href="#/settings/connect">
        Connect a service with OAuth
      </a>
    </Screen>
  );
}

export function NewSecret(): VNode {
  const add = async (values: Values): Promise<void> => {
    await api("PUT", pathOf(values("name")), { body: { value: values("value"), hosts: hostsIn(values) } });
    moveOn("#/settings/secrets");
  };
  return (
    <Screen title="Add a secret" back="#/settings/secrets">
      <Form label="Add" submit={add}>
        <Binding />
        <Field
          label="Value"
          name="value"
          type="password"
          hint="It cannot be read again. One of the same name is replaced."
          required
        />
      </Form>
    </Screen>
  );
}
