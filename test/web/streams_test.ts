// A reply that streams in the web app, through retries and drops.
import assert from "node:assert/strict";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { reply, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

browserTest("the web app reads a reply as a stream", async (t) => {
  await using web = await startWebLab();
  const { lab: { dsh }, hop, app: { page, texts, lacks } } = web;
  const shows = (text) => eventually(async () => String(await texts(".row.assistant .markdown")) === text);
  async function whileAway(work) {
    hop.swallow("up", "down");
    work();
    hop.cut();
    await page.waitForEvent("websocket");
  }
  dsh.log("s1", turnStart(), user("Go"));
  let stream = dsh.stream("s1");
  stream.think("Hm");
  stream.say("One");
  await page.goto(`${hop.url}/#s/s1`);

  await t.step("after a drop it goes on, and never shows less than it had", async () => {
    await shows("One");
    await page.locator(".row.assistant .markdown").evaluate((element) => {
      globalThis.seen = [];
      const note = () => seen.push(element.isConnected && element.textContent.trim());
      new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
    });
    await whileAway(() => stream.say(" two"));
    await shows("One two");
    assert.deepEqual((await page.evaluate(() => seen)).filter((text) => text !== "One" && text !== "One two"), []);
  });

  await t.step("an attempt that took its place during a drop replaces it, though it is shorter", async () => {
    await whileAway(() => (stream = dsh.stream("s1")).say("New"));
    await shows("New");
    assert.equal(await page.locator(".row.assistant details").count(), 0);
  });

  await t.step("an attempt that was abandoned during a drop goes", async () => {
    await whileAway(() => stream = dsh.stream("s1"));
    await lacks(".row.assistant");
  });

  await t.step("its final message takes its place", async () => {
    stream.say("Last");
    await shows("Last");
    stream.finish(reply("Last word"));
    await shows("Last word");
  });
});
