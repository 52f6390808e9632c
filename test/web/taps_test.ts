// A tap acts only on what the person saw. Each tap carries its own time, so a slow machine changes nothing.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { startWebLab } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { toolCall, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const READS =
  /^c2s\.(ping|auth|pending|sessions|workspaces|git|approval\.outcome|session\.(open|close|toolDetail|resources|models|commands|delivery))/;

browserTest("a tap acts only on what the person saw", async (t) => {
  await using web = await startWebLab();
  const { lab: { dsh }, app, app: { page, button, tapAt } } = web;
  /** What the app has asked the bridge to do. */
  const acts = [];
  page.on("websocket", (socket) =>
    socket.on("framesent", ({ payload: text }) => {
      const { type, payload: { requestId, itemId, decision, action } } = JSON.parse(text);
      if (!READS.test(type)) {
        acts.push([type.slice("c2s.".length), requestId ?? itemId, decision ?? action].filter(Boolean).join(" "));
      }
    }));
  await page.addInitScript(() =>
    addEventListener("resize", (event) => globalThis.isResizeHeld && event.stopImmediatePropagation())
  );
  await page.reload();

  const open = [];
  let count = 0;
  function ask(kind = "approval") {
    const id = `${kind[0]}${++count}`;
    if (kind === "approval") dsh.log("s1", toolCall(id, `rm ${id}`));
    if (kind === "approval") dsh.askApproval("s1", id, id);
    else dsh.askQuestion("s1", id, `Which ${id}?`);
    open.push(id);
    return id;
  }
  function settle(id) {
    open.splice(open.indexOf(id), 1);
    dsh.settle(id);
  }
  const cardOf = (id) => page.locator(".card", { hasText: new RegExp(`(rm|Which) ${id}(?!\\d)`) });
  const shows = (length) => eventually(async () => await page.locator(".card").count() === length);
  const toEnd = () => page.locator(".detail .scroll").evaluate((it) => it.scrollTop = it.scrollHeight);

  async function aimAt(control) {
    await control.scrollIntoViewIfNeeded();
    await eventually(() => control.isEnabled());
    await app.settled();
    const { x, y, width, height } = await control.boundingBox();
    return { x: x + width / 2, y: y + height / 2 };
  }
  /** Returns what the two taps have asked for. It waits for `atLeast` acts, since a prompt is stored before it is sent. */
  async function tapTwice(control, { gapMs = 200, between = () => {}, atLeast = 0 } = {}) {
    const point = await aimAt(control);
    const start = Date.now();
    await tapAt(point, start);
    await between();
    await page.waitForTimeout(Math.max(0, start + gapMs - Date.now()));
    await tapAt(point, start + gapMs);
    await eventually(() => acts.length >= atLeast);
    await app.settled();
    return acts.splice(0);
  }

  await t.step(
    "in the inbox, the second tap on the last card does not answer the one that takes its place",
    async () => {
      const ids = [ask(), ask(), ask(), ask(), ask(), ask(), ask("question")];
      await app.tap("7 waiting for you");
      await app.press(page.getByRole("radio"));
      for (
        const [label, act] of [["Answer", `question.respond q-${ids[6]}`], [
          "Allow",
          `approval.respond ${ids[5]} allow`,
        ]]
      ) {
        await toEnd();
        const between = () => shows(open.length - 1);
        assert.deepEqual(await tapTwice(button(label).last(), { between }), [act]);
        open.pop();
      }
    },
  );

  await t.step("nor does one tap, just after another phone has answered the last card", async () => {
    await toEnd();
    const point = await aimAt(button("Allow").last());
    const start = Date.now();
    settle(open.at(-1));
    await shows(4);
    assert.equal(await page.evaluate(({ x, y }) => document.elementFromPoint(x, y).textContent, point), "Allow");
    await tapAt(point, start + 300);
    await app.settled();
    assert.deepEqual(acts, []);
    while (open.length > 0) settle(open[0]);
  });

  await t.step("nor does a tap on a control that the closing keyboard has just uncovered", async () => {
    ask();
    await shows(1);
    const [point, size] = [await aimAt(button("Allow")), page.viewportSize()];
    await page.setViewportSize({ ...size, height: Math.round(point.y) - 40 });
    await app.settled();
    // A tap can come before the next frame, which is when the page is told of its new size.
    await page.evaluate(() => globalThis.isResizeHeld = true);
    const start = Date.now();
    await page.setViewportSize(size);
    assert.equal(await page.evaluate(({ x, y }) => document.elementFromPoint(x, y).textContent, point), "Allow");
    await tapAt(point, start + 100);
    await app.settled();
    await page.evaluate(() => globalThis.isResizeHeld = false);
    assert.deepEqual(acts, []);
    settle(open[0]);
    await shows(0);
  });

  await t.step("every acting control acts once for two taps, while cards come and go", async () => {
    await page.goto(`${web.hop.url}/#s/s1`);
    dsh.log("s1", turnStart());
    const queue = () => {
      const ids = [1, 2, 3].map(() => `i${++count}`);
      dsh.setQueue("s1", ids.map((id) => ({ id, placement: "queued", content: [{ type: "text", text: id }] })));
      return ids[2];
    };
    const item = (id) => page.getByRole("listitem").filter({ hasText: id });
    const approval = (label, decision) => () => {
      const id = ask();
      return [cardOf(id).getByRole("button", { name: label }), [`approval.respond ${id} ${decision}`], id];
    };
    const queued = (label, action) => () => {
      const id = queue();
      return [item(id).getByLabel(label), [`session.queue.update ${id} ${action}`]];
    };
    /** Each sets its control up, and returns it with what one tap asks for. */
    const controls = {
      allow: approval("Allow", "allow"),
      deny: approval("Deny", "deny"),
      remove: queued("Remove from the queue", "remove"),
      steer: queued("Add to this turn", "steer"),
      async answer() {
        const id = ask("question");
        await cardOf(id).getByLabel("Something else").fill("This");
        return [cardOf(id).getByRole("button"), [`question.respond q-${id}`], id];
      },
      option: () => [cardOf(ask("question")).getByRole("radio"), []],
      async send() {
        await app.box.fill("Go on");
        return [button(/^Send/), ["session.sendPrompt"]];
      },
      stop() {
        dsh.log("s1", turnStart());
        return [button("Stop"), ["session.cancel"]];
      },
    };
    const names = Object.keys(controls);
    const round = fc.record({ gapMs: fc.integer({ min: 150, max: 300 }), change: fc.nat(3), at: fc.nat() });
    const shuffled = fc.shuffledSubarray(names, { minLength: names.length });
    const order = (await fc.sample(shuffled, { seed: 15, numRuns: 2 })).flat();
    for (const [n, { gapMs, change, at }] of (await fc.sample(round, { seed: 15, numRuns: order.length })).entries()) {
      if (!await button("Stop").count()) dsh.log("s1", turnStart());
      while (open.length < 2) ask();
      const [control, expected, answered] = await controls[order[n]]();
      if (answered) open.pop();
      await control.waitFor();
      await toEnd();
      const between = () =>
        change === 0 ? ask() : change === 1 ? ask("question") : change === 2 && settle(open[at % open.length]);
      const asked = await tapTwice(control, { gapMs, between, atLeast: expected.length });
      assert.deepEqual(asked, expected, `${n}: ${order[n]}`);
      while (open.length > 2) settle(open[0]);
    }
    while (open.length > 0) settle(open[0]);
    dsh.setQueue("s1", []);
  });

  await t.step("Send does not become Stop", async () => {
    await page.goto(`${web.hop.url}/#s/s2`);
    await app.sees("Title of s2", ".heading");
    await app.box.fill("Start");
    const between = () => (dsh.log("s2", turnStart()), button("Stop").waitFor());
    assert.deepEqual(await tapTwice(button("Send"), { between, atLeast: 1 }), ["session.sendPrompt"]);
  });

  await t.step("of two attachments with one name, one is removed", async () => {
    const file = { name: "a.txt", mimeType: "text/plain", buffer: Buffer.from("a") };
    await page.locator("input[type=file]").setInputFiles([file, file]);
    await eventually(async () => await button("Remove a.txt").count() === 2);
    await tapTwice(button("Remove a.txt").first());
    assert.equal(await button("Remove a.txt").count(), 1);
  });

  await t.step("a sheet stays open, and a confirmation is not skipped", async () => {
    for (
      const [sheet, label, question] of [["Session details", "Archive", "still working"], [
        "Settings",
        "Unpair this device",
        "drafts are deleted",
      ]]
    ) {
      await tapTwice(button(sheet));
      assert.deepEqual(await tapTwice(button(label)), []);
      await app.sees(question);
      await tapTwice(button("Close"));
      await app.lacks("dialog");
      if (await button("Back").isVisible()) await app.tap("Back");
    }
  });
});
