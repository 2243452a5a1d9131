// OAuth: by a code that is typed at the provider, or by a visit that leads back here.

import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { api, ApiError, messageOf } from "../lib/api";
import { moveOn } from "../lib/route";
import { Field, Form, tell, type Values } from "../ui/forms";
import { Choice, Loading, Problem } from "../ui/parts";
import { Screen } from "../ui/Screen";
import { Binding, hostsIn } from "./Secrets";

interface Flow {
  id: string;
  url: string;
  user_code: string | null;
  interval: number;
  secret: { name: string } | null;
}

const home = location.origin + location.pathname;

/** Gives the flow if it is not complete yet. */
async function advance(id: string, body?: object): Promise<Flow | undefined> {
  const flow = await api<Flow>("POST", `/authorizations/${id}`, { body });
  if (!flow.secret) return flow;
  tell(`${flow.secret.name} is connected.`);
  moveOn("#/settings/secrets");
  return undefined;
}

async function finishVisit(query: URLSearchParams): Promise<void> {
  const id = localStorage.getItem("authorization");
  localStorage.removeItem("authorization");
  if (query.has("error"))
    throw new Error(`The provider said: ${query.get("error_description") ?? query.get("error") ?? ""}`);
  if (!id) throw new Error("No connection was begun in this browser.");
  await advance(id, { code: query.get("code") ?? "", state: query.get("state") });
}

function Waiting({
  flow,
  update,
  fail,
}: {
  flow: Flow;
  update: (flow: Flow) => void;
  fail: (text: string) => void;
}): VNode {
  useEffect(() => {
    const poll = (): void =>
      void advance(flow.id).then(
        (next) => next && update(next),
        (error: unknown) =>
          error instanceof ApiError && error.status === 0 ? update({ ...flow }) : fail(messageOf(error)),
      );
    const timer = setTimeout(poll, flow.interval * 1000);
    return () => clearTimeout(timer);
  }, [flow, update, fail]);
  return (
    <div class="card stack">
      <p>Type this code at the provider. This page moves on by itself.</p>
      <p class="pairing-code">{flow.user_code}</p>
      {/^https?:\/\//.test(flow.url) && (
        <a class="button primary" href={flow.url} target="_blank" rel="noopener noreferrer">
          Open the provider's page
        </a>
      )}
    </div>
  );
}

export function Connect({ query }: { query: URLSearchParams }): VNode {
  const [way, setWay] = useState("device");
  const [flow, setFlow] = useState<Flow>();
  const [error, setError] = useState<string>();
  const isReturn = query.has("state");
  useEffect(() => {
    if (query.has("state")) finishVisit(query).catch((failure: unknown) => setError(messageOf(failure)));
  }, [query]);

  const begin = async (values: Values): Promise<void> => {
    const start =
      way === "device" ? { device_url: values("url") } : { authorize_url: values("url"), redirect_uri: home };
    const client = { client_id: values("id"), client_secret: values("secret") || null, token_url: values("token") };
    const body = { name: values("name"), hosts: hostsIn(values), scope: values("scope"), ...client, ...start };
    const made = await api<Flow>("POST", "/authorizations", { body });
    setError(undefined);
    if (way === "device") return setFlow(made);
    localStorage.setItem("authorization", made.id);
    location.assign(made.url);
  };

  return (
    <Screen title="Connect a service" back="#/settings/secrets">
      {error && <Problem text={error} />}
      {!error && isReturn && <Loading />}
      {!error && flow && <Waiting flow={flow} update={setFlow} fail={setError} />}
      {(error ?? (!flow && !isReturn)) && (
        <>
          <Choice
            label="Flow"
            options={[
              ["device", "With a code"],
              ["visit", "With a redirect"],
            ]}
            value={way}
            choose={setWay}
          />
          <Form label="Connect" submit={begin}>
            <Binding />
            <Field
              label={way === "device" ? "Device authorization URL" : "Authorization URL"}
              name="url"
              type="url"
              hint={way === "device" ? undefined : `Register this redirect URI: ${home}`}
              required
            />
            <Field label="Token URL" name="token" type="url" required />
            <Field label="Client id" name="id" required />
            <Field label="Client secret" name="secret" type="password" placeholder="If it has one" />
            <Field label="Scope" name="scope" />
          </Form>
        </>
      )}
    </Screen>
  );
}
