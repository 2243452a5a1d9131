// What differs on the wire from the Python SDK. $SDK names the package.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { until } from "./support.js";

const { Sandbox, CommandExitError, FileNotFoundError, TimeoutError } = await import(process.env.SDK);
const metadata = { "a key&": "100% +/=ü" };
const sandbox = await Sandbox.create({ metadata, envs: { GREETING: "hello" } });
after(() => sandbox.kill());

test("commands", async () => {
  assert.equal((await sandbox.commands.run("echo $GREETING $PWD")).stdout, "hello /home/user\n");
  await assert.rejects(
    sandbox.commands.run("exit 3"),
    (error) => error instanceof CommandExitError && error.exitCode === 3,
  );
  await assert.rejects(sandbox.commands.run("sleep 600", { timeoutMs: 300 }), TimeoutError);
  const cat = await sandbox.commands.run("cat", { background: true, stdin: true });
  await cat.sendStdin("é\n");
  await cat.closeStdin();
  assert.equal((await cat.wait()).stdout, "é\n");
});

test("a terminal", async () => {
  let seen = "";
  const terminal = await sandbox.pty.create({ cols: 80, rows: 24, onData: (bytes) => (seen += Buffer.from(bytes)) });
  await sandbox.pty.resize(terminal.pid, { cols: 123, rows: 45 });
  await sandbox.pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
  await terminal.wait();
  assert.match(seen, /45 123/);
});

test("files, with a streamed watch", async () => {
  const events = [];
  const watch = await sandbox.files.watchDir("~", (event) => events.push(`${event.type} ${event.name}`), {
    recursive: true,
  });
  const names = ['a "b".txt', "deep/ü 100%.txt"];
  await sandbox.files.writeFiles(names.map((path) => ({ path, data: path })));
  await sandbox.files.write("stream", new Blob(["x".repeat(300_000)]).stream(), { gzip: true });
  for (const name of names) assert.equal(await sandbox.files.read(name), name);
  assert.equal((await sandbox.files.getInfo("stream")).size, 300_000);
  await assert.rejects(sandbox.files.read("missing"), FileNotFoundError);
  await until(() => events.includes("write stream"));
  assert.deepEqual(events.slice(0, 2), ['create a "b".txt', 'write a "b".txt']);
  assert.ok(events.includes("write deep/ü 100%.txt"));
  await watch.stop();
});

test("signed URLs", async () => {
  const body = new FormData();
  body.append("file", "signed");
  assert.equal((await fetch(await sandbox.uploadUrl("up.txt"), { method: "POST", body })).status, 200);
  assert.equal(
    await (await fetch(await sandbox.downloadUrl("up.txt", { useSignatureExpiration: 600 }))).text(),
    "signed",
  );
});

test("a list, a pause and a fork", async () => {
  await sandbox.pause();
  const found = await Sandbox.list({ query: { metadata, state: ["paused"] } }).nextItems();
  assert.deepEqual(
    found.map((one) => [one.sandboxId, one.metadata]),
    [[sandbox.sandboxId, metadata]],
  );
  assert.equal(await sandbox.isRunning(), false);
  await sandbox.connect();
  const [fork] = await sandbox.fork();
  assert.equal(await fork.files.read("up.txt"), "signed");
  await fork.kill();
});

test("a kill in mid-command", async () => {
  const sleeper = await sandbox.commands.run("sleep 600", { background: true });
  await sandbox.kill();
  await assert.rejects(
    sleeper.wait(),
    (error) => error instanceof TimeoutError && /sandbox was killed/.test(error.message),
  );
});
