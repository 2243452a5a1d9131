import assert from "node:assert/strict";

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/, "these tests are run by test_e2b_js.py");

export async function until(condition) {
  for (const deadline = Date.now() + 280_000; !(await condition());) {
    assert.ok(Date.now() < deadline, `gave up waiting for ${condition}`);
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
}
