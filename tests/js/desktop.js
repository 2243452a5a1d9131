import assert from "node:assert/strict";
import { test } from "node:test";

import { Sandbox } from "@e2b/desktop";

import { until } from "./support.js";

test("typing into a terminal, a screenshot, and the stream", async (context) => {
  const desktop = await Sandbox.create({ resolution: [800, 600], timeoutMs: 900_000 });
  context.after(() => desktop.kill());
  assert.deepEqual(await desktop.getScreenSize(), { width: 800, height: 600 });
  await desktop.moveMouse(400, 300);
  assert.deepEqual(await desktop.getCursorPosition(), { x: 400, y: 300 });

  await desktop.launch("xfce4-terminal");
  const title = async () => desktop.getWindowTitle(await desktop.getCurrentWindowId());
  // A window that opens while the desktop is still starting may lose the focus to it.
  await until(async () => {
    await desktop.leftClick(400, 300);
    return /Terminal/.test(await title().catch(String));
  });
  await desktop.write("echo typed > /tmp/proof");
  await desktop.press("enter");
  await until(async () => (await desktop.files.read("/tmp/proof").catch(String)) === "typed\n");

  const picture = Buffer.from(await desktop.screenshot());
  assert.deepEqual([picture.toString("latin1", 1, 4), picture.readUInt32BE(16)], ["PNG", 800]);

  await desktop.stream.start({ requireAuth: true });
  assert.match(desktop.stream.getUrl(), new RegExp(`^https://6080-${desktop.sandboxId}\\.localhost:\\d+/vnc.html`));
  assert.match((await desktop.commands.run("curl -sS localhost:6080/vnc.html")).stdout, /noVNC/);
  await desktop.stream.stop();
});
