import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { api } from "../lib/api";
import { useCell } from "../lib/cell";
import { checkDevice, device, guessName } from "../lib/device";
import { moveOn, route } from "../lib/route";
import { Field, Form, useAction } from "../ui/forms";
import { Loading, Problem } from "../ui/parts";

async function pair(code: string, name: string): Promise<void> {
  await api("POST", "/devices", { body: { code, name } });
  await checkDevice();
  if (!device.value) throw new Error("This browser did not keep Roost's cookie. Allow cookies here, and pair again.");
}

export function Pair(): VNode {
  const { parts, query } = useCell(route);
  const scanned = parts[0] === "pair" && query.get("code");
  const { run, isBusy, error } = useAction();
  useEffect(() => {
    if (!scanned) return;
    moveOn("#/");
    run(() => pair(scanned, guessName()));
  }, [scanned, run]);

  return (
    <main class="welcome stack">
      <img src="icon.svg" alt="" width="64" height="64" />
      <h1>Pair with Roost</h1>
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
