// The web app on the real DSH, over a link that fails.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

browserTest("the web app loses nothing and repeats nothing", async (t) => {
  await using web = await startWebStack();
  const { stack, hop } = web;
  const sessionId = await stack.session();
  const app = await web.pairedApp(sessionId);
  const { page, sees, send, tap } = app;
  const logged = async () => (await stack.socket.open(sessionId)).messages;
  const timesRun = async (text) => (await logged()).filter((row) => row.role === "user" && row.text === text).length;
  async function isAsLogged() {
    await app.idle();
    const seqs = String((await logged()).map(({ seq }) => seq));
    await eventually(async () =>
      String(await page.locator("[data-seq]").evaluateAll((all) => all.map((it) => it.dataset.seq))) === seqs
    );
  }
  const reply = () => page.locator(".markdown").last();
  const wake = () => page.evaluate(() => dispatchEvent(new Event("online")));

  const faults = {
    "a cut": () => hop.cut(),
    "a link that goes silent, found on waking": () => (hop.swallow("up", "down"), wake()),
    "a reload": () => page.reload(),
    "a restart of the bridge": () =>
      stack.bridge.stop("SIGKILL").then(() => stack.startBridge()).then(wake).then(async () =>
        stack.socket = await stack.phone.connect()
      ),
  };
  for (const [name, fault] of Object.entries(faults)) {
    await t.step(`${name} in mid-stream`, async () => {
      await send(`!say ${name}:\n!stream 100 100\n!wait ${name}\n!say end`);
      await reply().getByText(`${name}:[0@`).waitFor();
      await fault();
      const pieces = async () => (await reply().innerText()).match(/(?<=\[)\d+(?=@)/g).map(Number);
      // A bridge that has restarted has only the final message to give.
      if (!name.includes("restart")) {
        await reply().getByText(new RegExp(`^${name}:.*\\[99@`)).waitFor();
        assert.deepEqual(await pieces(), [...Array(100).keys()]);
      }
      stack.model.release(name);
      await reply().getByText(/\]end$/).waitFor();
      await isAsLogged();
      assert.deepEqual(await pieces(), [...Array(100).keys()]);
    });
  }

  await t.step("a long transcript comes deflated, and is not sent again after a cut", async () => {
    await stack.turn(sessionId, "!big 30000");
    const frames = [];
    page.on("websocket", (socket) => socket.on("framereceived", ({ payload }) => frames.push(payload)));
    await page.reload();
    await isAsLogged();
    assert(frames.some((frame) => frame[0] === 2) && frames.every(({ length }) => length < 10_000));
    frames.length = 0;
    hop.cut();
    const tail = await eventually(() => frames.find((frame) => frame.includes("s2c.session.tail")));
    assert.partialDeepStrictEqual(JSON.parse(tail).payload, { incremental: true, messages: [] });
    assert(tail.length <= 300);
    await isAsLogged();
  });

  await t.step("a queued prompt that leaves the queue without running is kept, across a reload too", async () => {
    await send("!say Busy\n!wait dropped");
    await sees("Busy", ".markdown");
    await app.box.fill("Dropped");
    await tap("Send after this turn");
    await sees("Dropped", ".queue");
    await stack.socket.open(sessionId);
    const { items: [{ itemId }] } = await stack.socket.next("s2c.session.queue", ({ items }) => items.length > 0);
    await stack.socket.ask("c2s.session.queue.update", { sessionId, itemId, action: "remove" });
    stack.model.release("dropped");
    await page.reload();
    await sees("This has left the queue");
    await sees("Dropped", ".outgoing");
    await tap("Discard");
    await isAsLogged();
  });

  await t.step("a prompt whose receipt is lost is unknown, and then accepted", async () => {
    hop.swallow("down");
    await send("receipt lost");
    await sees("Sending…");
    await eventually(() => timesRun("receipt lost"));
    hop.goDown();
    await sees("Not known whether this ran");
    await sees("Cannot reach the bridge");
    await app.inspect("unknown");
    hop.isDown = false;
    await wake();
    await app.lacks(".outgoing");
    await isAsLogged();
    assert.equal(await timesRun("receipt lost"), 1);
  });

  await t.step("a prompt that is lost waits, across a reload too, until it is sent by hand", async () => {
    hop.swallow("up");
    await send("prompt lost");
    await sees("Sending…");
    hop.cut();
    await sees("This did not arrive.");
    await page.reload();
    await sees("This did not arrive.");
    assert.equal(await timesRun("prompt lost"), 0);
    await tap("Send again");
    await app.lacks(".outgoing");
    await isAsLogged();
    assert.equal(await timesRun("prompt lost"), 1);
  });

  await t.step("a prompt that is refused says why, and can be edited", async () => {
    await send("x".repeat(262_145));
    await sees("A message can have at most");
    await page.evaluate(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (text) {
        if (!text.includes("sendPrompt")) return send.call(this, text);
        WebSocket.prototype.send = send;
        globalThis.release = () => send.call(this, text);
      };
    });
    await send("too late");
    await sees("Sending…");
    await stack.prompt(sessionId, "!wait first");
    await page.evaluate(() => release());
    await sees(/Refused · The session is still working/);
    await app.inspect("refused");
    await tap("Edit");
    await app.lacks(".outgoing");
    assert.equal(await app.box.inputValue(), "too late");
    stack.model.release("first");
  });

  await t.step("of two pages that race for an approval one wins, and both cards go", async () => {
    const other = await web.pairedApp(sessionId);
    await send("!approve echo ran >> raced");
    const buttons = [app, other].map((it) => it.button("Allow"));
    for (const button of buttons) await button.click({ trial: true });
    await app.inspect("approval");
    const at = Date.now() + 300;
    const handles = await Promise.all(buttons.map((button) => button.elementHandle()));
    await Promise.all(
      handles.map((handle) => handle.evaluate((it, at) => setTimeout(() => it.click(), at - Date.now()), at)),
    );
    for (const it of [app, other]) await it.lacks(".card");
    await isAsLogged();
    assert.equal(readFileSync(join(stack.dsh.project, "raced"), "utf8"), "ran\n");
  });

  await t.step("a card goes when it is answered elsewhere during a drop", async () => {
    await send("!approve echo elsewhere");
    await sees("Approval needed");
    hop.swallow("up", "down");
    const { requestId } = await stack.socket.next(
      "s2c.pending.approval",
      ({ summary }) => summary.includes("elsewhere"),
    );
    await stack.socket.ask("c2s.approval.respond", { requestId, decision: "deny" });
    hop.cut();
    await app.lacks(".card");
    await isAsLogged();
  });
});
