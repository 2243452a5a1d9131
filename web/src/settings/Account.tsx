import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { api, request } from "../lib/api";
import { moment } from "../lib/format";
import { useResource } from "../lib/resource";
import { Field, useAction } from "../ui/forms";
import { Loaded, Problem, Section } from "../ui/parts";
import { Screen } from "../ui/Screen";
import type { User } from "./Team";

async function saveExport(): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request("POST", "/export")).blob());
  link.download = "roost-export.tar.zst";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function Account(): VNode {
  const me = useResource<User>("/me");
  const [login, setLogin] = useState<{ code: string; expires_at: string }>();
  const { run, isBusy, error } = useAction();
  const server = new URL("..", location.href).href.replace(/\/$/, "");
  return (
    <Screen title="Account" back="#/settings">
      <Loaded from={me}>
        {({ name, role }) => (
          <p>
            You are <b>{name}</b>, {role === "member" ? "a member" : "an administrator"}.
          </p>
        )}
      </Loaded>
      {error && <Problem text={error} />}
      <Section title="The command line">
        {login ? (
          <Field
            label="Run this"
            name="login"
            value={`roost login ${server} ${login.code}`}
            hint={`It works once, until ${moment(login.expires_at)}. Its token lasts as long as this device is signed in.`}
            readOnly
          />
        ) : (
          <button disabled={isBusy} onClick={() => run(async () => setLogin(await api("POST", "/login-codes")))}>
            Sign in a terminal
          </button>
        )}
      </Section>
      <Section title="Your data">
        <p class="soft">Sessions, memory, disks and records, in open formats. It can be large.</p>
        <button disabled={isBusy} onClick={() => run(saveExport)}>
          Export all
        </button>
      </Section>
    </Screen>
  );
}
