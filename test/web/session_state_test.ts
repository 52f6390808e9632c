// The web app shows a session's true state, on the real DSH.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { SCRIPTED_MODELS } from "../../testkit/dsh/real_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";

/** Longer than any test, so that a retry is always seen while it waits. */
const RETRY_POLICY = { mode: "normal", backoff: { initialDelayMs: 300_000, maxDelayMs: 300_000 } };

browserTest("the web app tells a session's true state", async (t) => {
  using dir = tempDir();
  const patch = join(dir.path, "patch.yml");
  writeFileSync(
    patch,
    JSON.stringify([{ id: "llm-deepseek", config: { models: SCRIPTED_MODELS, retryPolicy: RETRY_POLICY } }]),
  );
  await using web = await startWebStack({ patch });
  const { stack, hop } = web;
  const sessionId = await stack.session();
  const app = await web.pairedApp(sessionId);
  const { page, sees, send, tap } = app;
  const prompts = async () =>
    (await stack.socket.open(sessionId)).messages.flatMap(({ role, text }) => role === "user" ? text : []);
  async function queue(text) {
    await app.box.fill(text);
    await tap("Send after this turn");
    await sees(text, ".queue");
  }
  async function stop() {
    await tap("Stop");
    await app.idle();
  }

  await t.step("a retry shows its cause while DSH waits, also after a reload", async () => {
    await send("!fail 429");
    await sees("Retrying", ".heading");
    await page.reload();
    await sees(/Retry 1\/\d+ in \d+ s.*rate limit/, ".transcript");
    await app.inspect("retry");
    await stop();
    await app.lacks(".retrying");
  });

  await t.step("a reply that was stopped or broke off is marked, and keeps its text", async () => {
    await send("!say Halfway\n!hang");
    await sees("Halfway", ".markdown");
    await stop();
    await send("!say partial\n!sleep 200\n!cut");
    await sees("Failed", ".heading");
    for (const look of [() => {}, () => page.reload()]) {
      await look();
      await sees("The connection to the model's provider broke.");
      assert.deepEqual(await app.texts(".row:has(.interrupted) .markdown"), ["Halfway", "partial"]);
    }
    await app.inspect("interrupted");
  });

  await t.step("a failure is still one after a restart of the bridge", async () => {
    await stack.bridge.stop();
    await stack.startBridge();
    stack.socket = await stack.phone.connect();
    await page.reload();
    await sees("Failed", ".heading");
  });

  await t.step("a removed prompt can be got back, and a held one run", async () => {
    await send("!say Busy\n!hang");
    await sees("Busy", ".markdown");
    await stack.prompt(sessionId, "From elsewhere", { mode: "queue" });
    await queue("Held");
    await app.press(page.getByLabel("Remove from the queue").first());
    await sees("From elsewhere", ".removed");
    await stop();
    await page.reload();
    await app.button("Run now").waitFor();
    await app.inspect("held");
    await tap("Restore");
    await eventually(async () => await app.box.inputValue() === "From elsewhere");
    await tap("Run now");
    await sees("Held", ".row.user:not(.outgoing)");
    await app.idle();
    for (const selector of [".queue", ".removed", ".outgoing"]) await app.lacks(selector);
    assert.deepEqual((await prompts()).slice(-2), ["!say Busy\n!hang", "Held"]);
  });

  await t.step("a queued prompt that ran long ago does not come back", async () => {
    await send("!say Waiting\n!wait long ago");
    await sees("Waiting", ".markdown");
    await queue("Long ago");
    await tap("Back");
    stack.model.release("long ago");
    await eventually(async () => (await prompts()).includes("Long ago"));
    await sees("Finished", ".session");
    const calls = Array.from({ length: 60 }, (_, n) => `!tool glob {"pattern":"${n}"}\n`).join("");
    await stack.prompt(sessionId, `${calls}!say Sixty`, { mode: "queue" });
    await stack.socket.event(sessionId, "message.final", ({ text }) => text === "Sixty");
    await page.reload();
    await app.press(page.locator(".session"));
    await sees("Sixty", ".markdown");
    const stored = () =>
      page.evaluate(async () => {
        const done = (request) => new Promise((resolve) => request.onsuccess = () => resolve(request.result));
        const keys = await done(
          (await done(indexedDB.open("keyval-store"))).transaction("keyval").objectStore("keyval").getAllKeys(),
        );
        return keys.filter((key) => key.startsWith("send:")).length;
      });
    await eventually(async () => await stored() === 0);
    assert.equal(await page.locator(".outgoing").count(), 0);
    await app.idle();
  });

  await t.step("a prompt on a link that has died in silence is given up without waking the app", async () => {
    hop.swallow("up", "down");
    await send("Into nothing");
    await sees("This did not arrive.");
    await tap("Discard");
  });

  await t.step(
    "an effort is not applied to a model that was changed meanwhile, and a long name is refused",
    async () => {
      await tap(/^Model/);
      const effort = page.getByRole("combobox", { name: /^Reasoning effort/ });
      const other = await effort.locator("option:not(:checked)").last().getAttribute("value");
      const current = async () =>
        (await stack.socket.ask("c2s.session.models", { sessionId }, "s2c.session.models")).current;
      const selection = { sessionId, provider: (await current()).provider, model: "deepseek-v4-pro" };
      await stack.socket.ask("c2s.session.selectModel", selection, "s2c.session.modelSelected");
      await effort.selectOption(other);
      await sees("The model was changed elsewhere");
      assert.equal((await current()).model, "deepseek-v4-pro");
      await tap("Close");
      await sees("Pro", ".modes");

      await tap("Session details");
      await page.getByLabel("Name", { exact: true }).fill("字".repeat(27));
      await sees("A name can have 80 bytes");
      assert(await app.button("Save").isDisabled());
      await app.inspect("details-refusals");
      await page.getByLabel("Name", { exact: true }).fill("字".repeat(26));
      await tap("Save");
      await sees("字".repeat(26), ".heading");
      await page.goBack();
      await app.lacks("dialog");
    },
  );

  await t.step("an archived session that still works can be found, answered and stopped", async () => {
    await send("!say Archiving\n!wait archived\n!approve true\n!hang");
    await sees("Archiving", ".markdown");
    await tap("Session details");
    await tap("Archive");
    await sees("archiving does not stop it");
    await tap("Archive");
    await sees("Working · Archived", ".session");
    stack.model.release("archived");
    await page.reload();
    await tap("1 waiting for you");
    await tap(/字{26}/);
    await tap("Allow");
    await tap("Stop");
    await app.button("Stop").waitFor({ state: "detached" });
    assert.deepEqual(await app.texts(".session"), []);
  });

  await t.step("with DSH down, a session is not said to be working", async () => {
    const id = await stack.session();
    await stack.prompt(id, "!hang");
    await page.goto(`${hop.url}/#s/${id}`);
    await sees("Working", ".heading");
    await stack.dsh.stop("SIGKILL");
    await sees("State unknown", ".heading");
    await app.inspect("state-unknown");
  });
});
