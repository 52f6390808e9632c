// DSH's home is replaced by a copy in which a session went on differently, as after a restore or a sync.
import assert from "node:assert/strict";
import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { startStack } from "../../testkit/bridge/stack.ts";

const prompts = (rows) => rows.filter(({ role }) => role === "user").map(({ text }) => text);

Deno.test("a phone that reopens a session after DSH's home was replaced gets the turns that DSH has", async (t) => {
  await using stack = await startStack();
  const home = join(stack.root, "dsh");
  const sessionId = await stack.session();
  async function whileDshIsDown(change) {
    await stack.stopDsh();
    await stack.linked(false);
    await change();
    await stack.startDsh();
    await stack.linked(true);
    stack.socket = await stack.phone.connect();
  }
  /** Puts the other copy in the home's place, and keeps this one as the other. */
  function swapHomes() {
    renameSync(home, `${home}.swap`);
    renameSync(`${home}.other`, home);
    renameSync(`${home}.swap`, `${home}.other`);
  }
  /** What a phone shows that has the session from before `change`, and reopens it afterwards. */
  async function promptsAfter(change) {
    const { messages: held } = await stack.socket.open(sessionId, 60);
    await whileDshIsDown(change);
    const { messages, incremental } = await stack.socket.open(sessionId, 60, held.at(-1).seq);
    return prompts(incremental ? [...held, ...messages] : messages);
  }

  await stack.turn(sessionId, "!say shared");
  await whileDshIsDown(() => {
    cpSync(home, `${home}.other`, { recursive: true, verbatimSymlinks: true });
  });
  await stack.socket.open(sessionId);
  await stack.turn(sessionId, "!say left");
  await whileDshIsDown(swapHomes);
  await stack.socket.open(sessionId);
  await stack.turn(sessionId, "!say right");

  await t.step("while the bridge runs on", async () => {
    assert.deepEqual(await promptsAfter(swapHomes), ["!say shared", "!say left"]);
  });

  await t.step("and when it has restarted too", async () => {
    const shown = await promptsAfter(async () => {
      await stack.bridge.stop();
      swapHomes();
      await stack.startBridge({ waitForDsh: false });
    });
    assert.deepEqual(shown, ["!say shared", "!say right"]);
  });
});
