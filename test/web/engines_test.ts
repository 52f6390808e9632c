// The main journey in WebKit and in Firefox, on the real DSH.
import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startStack } from "../../testkit/bridge/stack.ts";
import { startHop } from "../../testkit/browser/chromium.ts";
import { startEngine, testEachEngine } from "../../testkit/browser/engines.ts";
import { startErrorRecorder, takePageErrors } from "../../testkit/browser/page_errors.ts";
import { eventually } from "../../testkit/inbox.ts";

testEachEngine("a phone pairs, and works with DSH from the web app", async (t, engine) => {
  await using stack = await startStack();
  using recorder = await startErrorRecorder(stack.bridge.localUrl);
  using hop = await startHop(() => recorder.url);
  await using app = await startEngine(engine);
  const { tap, type, sees, lacks } = app;
  let sessionId;
  const logged = async () => (await stack.socket.open(sessionId)).messages;
  const pieces = async () => (await app.text()).match(/(?<=\[)\d+(?=@\d+\])/g).map(Number);
  async function send(text) {
    await type("Message", text);
    await tap("Send");
  }
  /** Each step builds on the one before, so after a failure the rest would only wait in vain. */
  let hasFailed = false;
  async function step(name, work) {
    async function fn() {
      const failures = await work().then(() => [], (error) => [error]);
      failures.push(...(await takePageErrors(app)).map((error) => new Error(`In the page: ${error}`)));
      if (failures.length > 0) throw new AggregateError(failures);
    }
    hasFailed = !await t.step({ name, fn, ignore: hasFailed });
  }

  await step("a link pairs", async () => {
    await app.open(hop.link(await stack.cli.json("pair")));
    await sees("No sessions yet");
    assert.equal((await stack.cli.json("devices"))[1].deviceName.split(" on ")[0], engine.family);
    assert.deepEqual(await app.run(() => [innerWidth, document.documentElement.scrollWidth]), [390, 390]);
  });

  await step("a session starts in a project", async () => {
    await stack.socket.ask("c2s.workspace.create", { path: stack.dsh.project }, "s2c.workspace.created");
    await tap("New session");
    await tap(stack.dsh.project);
    await sees("What should the agent do?");
    sessionId = await app.run(() => location.hash.slice("#s/".length));
  });

  // The prompt is on the page too, so each reply is made of pieces, and only the reply has them joined.
  await step("a reply shows while it streams", async () => {
    await send("!say **Half**\n!say way\n!wait half\n!say there");
    await sees("Halfway");
    await sees("Working");
    assert.doesNotMatch(await app.text(), /Halfwaythere/);
    stack.model.release("half");
    await sees("Halfwaythere");
    await sees("Idle");
    assert.equal(await app.valueOf("Message"), "");
  });

  await step("a command runs once, when it is allowed", async () => {
    const log = join(stack.dsh.project, "log");
    await send("!approve echo ran >> log\n!say Has\n!say Run");
    await sees("Approval needed");
    assert(!existsSync(log));
    await tap("Allow");
    await sees("HasRun");
    await sees("Idle");
    await lacks("Approval needed");
    assert.equal(readFileSync(log, "utf8"), "ran\n");
  });

  await step("questions take one choice, several, and free text", async () => {
    const sentToModel = [];
    stack.model.onRequest = (messages) => sentToModel.push(...messages.map(({ text }) => text));
    await send("!ask\n!say Has\n!say Asked");
    for (const label of ["B", "A", "Docs", "Tests"]) await tap(label);
    await type("Your answer", "No");
    await tap("Answer");
    await sees("HasAsked");
    await sees("Idle");
    assert.deepEqual(JSON.parse(sentToModel.find((text) => text?.startsWith('{"answers"'))).answers, [
      { id: "plan", selected: ["A"] },
      { id: "extras", selected: ["Docs", "Tests"] },
      { id: "note", selected: [], custom: "No" },
    ]);
  });

  await step("a turn stops", async () => {
    await send("!say Never\n!say Ending\n!hang");
    await sees("NeverEnding");
    await sees("Working");
    await tap("Stop");
    await sees("Idle");
  });

  await step("the pairing and a draft survive a reload", async () => {
    const draft = "Why is this 登录 broken?";
    await type("Message", draft);
    await app.reload();
    await sees("HasAsked");
    assert.equal(await app.valueOf("Message"), draft);
    await tap("Send");
    await sees(/broken\?[^]*^ok$/m);
    await sees("Idle");
    assert.equal((await logged()).filter(({ role, text }) => role === "user" && text === draft).length, 1);
    assert.equal((await stack.cli.json("devices")).length, 2);
  });

  await step("a reply that goes on while the link is cut loses nothing and repeats nothing", async () => {
    await send("!say Before\n!say Cut\n!wait cut\n!stream 50 0\n!wait back\n!say end");
    await sees("BeforeCut");
    hop.goDown();
    await sees("Cannot reach the bridge");
    stack.model.release("cut");
    await stack.socket.next("s2c.session.event", (event) => JSON.stringify(event).includes("[49@"));
    assert.doesNotMatch(await app.text(), /\[0@/);
    hop.isDown = false;
    await sees("[49@");
    assert.deepEqual(await pieces(), [...Array(50).keys()]);
    stack.model.release("back");
    await sees("]end");
    await sees("Idle");
    await lacks("Cannot reach the bridge");
    assert.deepEqual(await pieces(), [...Array(50).keys()]);
  });

  await step("an error in the page would have been noticed", async () => {
    await app.run(() => {
      // One of each kind: an error, a rejection, and a script that the policy forbids.
      setTimeout(JSON.parse, 0, "{");
      new Response("{").json();
      document.head.append(Object.assign(document.createElement("script"), { text: "0" }));
    });
    const errors = [];
    await eventually(async () => errors.push(...await takePageErrors(app)) >= 3);
    assert.match(errors.sort().join("|"), /^Blocked by script-src-elem(\|(SyntaxError|Script error)[^|]*){2}$/);
  });
});
