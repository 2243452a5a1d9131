import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { api } from "../lib/api";
import { useCell } from "../lib/cell";
import { checkDevice, device, guessName } from "../lib/device";
import { useResource } from "../lib/resource";
import { moveOn, route } from "../lib/route";
import { Field, Form, useAction } from "../ui/forms";
import { Loading, Problem } from "../ui/parts";

const ticketKey = "sign-in";

export const isSigningIn = (): boolean => sessionStorage.getItem(ticketKey) !== null;
export const endSignIn = (): void => sessionStorage.removeItem(ticketKey);

async function getCookie(path: string, body: object): Promise<void> {
  await api("POST", path, { body });
  await checkDevice();
  if (!device.value) throw new Error("This browser did not keep Roost's cookie. Allow cookies here, and pair again.");
}

const pair = (code: string, name: string): Promise<void> => getCookie("/devices", { code, name });

async function beginSignIn(): Promise<void> {
  const { url, ticket } = await api<{ url: string; ticket: string }>("POST", "/sign-ins");
  sessionStorage.setItem(ticketKey, ticket);
  location.assign(url);
}

async function finishSignIn(answer: URLSearchParams): Promise<void> {
  const ticket = sessionStorage.getItem(ticketKey) ?? "";
  endSignIn();
  const code = answer.get("code");
  if (!code) throw new Error("The provider did not sign you in.");
  await getCookie("/sign-ins/answer", { ticket, code, state: answer.get("state"), name: guessName() });
}

export function Pair(): VNode {
  const { parts, query } = useCell(route);
  const provider = useResource<{ host: string | null }>("/sign-ins/provider").value?.host;
  const brought = parts[0] === "pair" && query.toString();
  const { run, isBusy, error } = useAction();
  useEffect(() => {
    if (!brought) return;
    const answer = new URLSearchParams(brought);
    moveOn("#/");
    run(() => (answer.has("state") ? finishSignIn(answer) : pair(answer.get("code") ?? "", guessName())));
  }, [brought, run]);

  return (
    <main class="welcome stack">
      <img src="icon.svg" alt="" width="64" height="64" />
      <h1>Pair with Roost</h1>
      {provider && (
        <button class="primary" disabled={isBusy} onClick={() => run(beginSignIn)}>
          Sign in with {provider}
        </button>
      )}
      <p class="soft">
        Run <code>roost pair</code> where Roost runs. Scan its QR code, or type its short code here.
      </p>
      {error && <Problem text={error} />}
      {isBusy ? (
        <Loading />
      ) : (
        <Form label="Pair" submit={(values) => pair(values("code"), values("name"))}>
          <Field
            label="Code"
            name="code"
            class="pairing-code"
            placeholder="XXXX-XXXX"
            autocapitalize="characters"
            required
          />
          <Field label="This device's name" name="name" defaultValue={guessName()} required />
        </Form>
      )}
    </main>
  );
}
