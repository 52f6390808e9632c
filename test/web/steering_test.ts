import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startWebLab, startWebStack } from "../../testkit/bridge/web_stack.ts";
import { browserTest } from "../../testkit/browser/chromium.ts";
import { eventually } from "../../testkit/inbox.ts";

const inBackground = (tool, args) => `!tool ${tool} ${JSON.stringify({ ...args, run_in_background: true })}`;
const JOB = inBackground("bash", { command: "echo tick; sleep 100", description: "Long job" });
const CHILD = inBackground("subagent", { description: "Read the docs", prompt: "!say Reading\n!hang" });

/** Shows a new session in `app`, and returns its id. */
async function showNew({ stack, hop }, app, first = "!say Hello") {
  const sessionId = await stack.session();
  await stack.turn(sessionId, first);
  await app.page.goto(`${hop.url}/#s/${sessionId}`);
  await app.sees(first.split("\n")[0], ".bubble");
  return sessionId;
}

browserTest("steering a session from a phone", async (t) => {
  await using web = await startWebStack();
  const { stack, hop } = web;
  const { project } = stack.dsh;
  mkdirSync(join(project, ".dsh/skills/tidy"), { recursive: true });
  writeFileSync(join(project, ".dsh/skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidy the code\n---\nTidy.");
  mkdirSync(join(project, "my docs"));
  writeFileSync(join(project, "my docs/说明.md"), "");
  const app = await web.pairedApp();
  const { page } = app;
  const ran = async (sessionId) =>
    (await stack.desktop.logged(sessionId, "command/run")).map((it) => it.name + it.args);
  const said = async (sessionId) => (await stack.desktop.prompts(sessionId)).map(({ content }) => content[0].text);
  let sessionId = await showNew(web, app);

  await t.step("the menus fill in commands, skills, files and sessions", async () => {
    await app.box.fill("/");
    await app.sees("Skill · Tidy the code", ".suggestions");
    await app.inspect("menu-commands");
    await app.box.pressSequentially("comp");
    await app.tap(/^\/compact/);
    assert.equal(await app.box.inputValue(), "/compact ");
    await app.box.fill("Read @");
    await app.tap("my docs");
    await app.sees("说明.md", ".suggestions");
    await app.inspect("menu-mentions");
    await app.box.press("Enter");
    assert.equal(await app.box.inputValue(), 'Read @"my docs/说明.md" ');
    await app.lacks(".suggestions");
  });

  await t.step("an unknown command asks first, and a skill goes as a prompt", async () => {
    await app.send("/compcat");
    await app.sees("This session has no command /compcat");
    await app.inspect("unknown-command");
    await app.tap("Cancel");
    assert.equal(await app.box.inputValue(), "/compcat");
    await app.tap("Send");
    await app.tap("Send as text");
    await stack.socket.event(sessionId, "turn.end");
    await app.idle();
    await app.send("/Tidy now");
    await stack.socket.event(sessionId, "turn.end");
    assert.deepEqual([(await said(sessionId)).slice(1), await ran(sessionId)], [["/compcat", "/tidy now"], []]);
  });

  await t.step("a command whose reply is lost runs once, also over a reload", async () => {
    await app.idle();
    await page.evaluate(() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = function (text) {
        if (text.includes('"c2s.session.command"')) this.onmessage = null;
        send.call(this, text);
      };
    });
    await app.send("/goal");
    await eventually(async () => (await ran(sessionId)).length > 0);
    await page.reload();
    await app.sees("No goal is currently set", ".result");
    await app.lacks(".outgoing");
    assert.deepEqual([await ran(sessionId), await app.texts(".command")], [["goal"], ["/goal"]]);
  });

  await t.step("full access needs a confirmation, tapped or typed, and stays marked", async () => {
    await app.tap(/Project only/);
    await app.tap(/^Full access/);
    await app.inspect("permission");
    await page.goBack();
    await app.send("/permission danger-full-access");
    await app.sees("Switch to Full access?");
    assert.deepEqual(await ran(sessionId), ["goal"]);
    await app.tap("Use Full access");
    await app.sees("Full access", ".modes .risky");
    await app.settled();
    await app.button("Plan").dblclick();
    await page.locator(".modes [aria-pressed=true]").waitFor();
    await app.inspect("modes");
    assert.deepEqual(await ran(sessionId), ["goal", "permission danger-full-access", "plan"]);
    await stack.desktop.call("commands/execute", { args: { agentId: sessionId, line: "/plan off", images: [] } });
    await page.locator(".modes [aria-pressed=false]").waitFor();
    await app.sees("/plan off", ".command");
    await app.tap(/Full access/);
    await app.tap(/^Read only/);
    await app.lacks("dialog");
    await app.sees("Read only", ".modes");
  });

  await t.step("the gauge offers to compact, and a compaction shows while it runs and afterwards", async () => {
    // The request for a summary plays the conversation's script again.
    stack.model.release("summary");
    sessionId = await showNew(web, app, "!usage 750000\n!wait summary\n!say The summary");
    stack.model.hold("summary");
    await app.tap("Context 75% full");
    await app.inspect("context");
    await app.tap("Compact now");
    await app.sees("Compacting the context");
    await app.inspect("compacting");
    stack.model.release("summary");
    await app.sees("Context compacted");
    await app.idle();
    await page.getByText("Context compacted").click();
    await app.sees("The summary", ".row.system");
    await app.inspect("compacted");
  });

  await t.step("background work is counted, and a subagent opens from its row, live", async () => {
    sessionId = await showNew(web, app, `${JOB}\n${CHILD}`);
    await app.sees("1 job, 1 subagent", ".heading");
    await app.inspect("background-row");
    await page.getByRole("link", { name: /Open its conversation/ }).click();
    await app.sees("Read the docs", "h1");
    await app.sees("Reading", ".markdown");
    await app.inspect("subagent");
    await app.tap("Stop");
    await app.sees("Ended", ".heading");
    await app.send("!say Once more");
    await app.sees("Once more", ".markdown");
    await page.reload();
    await app.sees("Read the docs", "h1");
    await page.getByRole("link", { name: /Subagent of/ }).click();
    await app.sees(/^1 job$/, ".heading");
  });

  await t.step("where DSH cannot stop a job, the button asks the agent, and the job stays Running", async () => {
    await app.tap("Background work");
    await app.sees("These buttons send it a message");
    await app.inspect("background");
    await app.tap("Ask to stop");
    await app.sees("Stop background job bash-1", ".bubble");
    await app.tap("Background work");
    await app.sees("Running", ".job");
    await eventually(async () => (await stack.socket.list()).find(({ id }) => id === sessionId).status === "idle");
    await stack.prompt(sessionId, '!tool job_kill {"job_id":"bash-1"}', { mode: "queue" });
    await app.sees("Stopped", ".job");
    await page.goBack();
  });

  await t.step("a goal is set with its limit in view, and can be changed, resumed and cleared", async () => {
    sessionId = await showNew(web, app);
    await app.tap("Session details");
    await app.inspect("details");
    await app.tap("Set a goal");
    await page.getByLabel("Objective").fill("Make the tests pass");
    await page.getByLabel("Round limit").fill("２");
    await app.sees("or has had 2 rounds");
    await app.inspect("goal-new");
    await app.tap("Start");
    await app.lacks("dialog");
    await app.tap(/Blocked.*Make the tests pass/);
    await app.sees("Round 2 of 2", "dialog");
    await app.sees("Round 1 of 2", ".row");
    assert(await app.button("Resume").isDisabled());
    await app.inspect("goal-blocked");
    await app.tap("Edit");
    await page.getByLabel("Objective").fill("Make all the tests pass");
    await stack.desktop.call("commands/execute", { args: { agentId: sessionId, line: "/goal edit Lint", images: [] } });
    await app.sees("Lint", ".strip");
    await app.tap("Save");
    await app.sees(/changed elsewhere.*Lint/s);
    await page.getByLabel("Round limit").fill("3");
    await app.tap("Save");
    // A turn that hangs keeps the next round from starting, so the goal can be seen at work.
    await stack.prompt(sessionId, "!say Busy\n!hang");
    await app.tap("Resume");
    await app.tap("Pause");
    await app.sees("The turn that is running goes on");
    hop.goDown();
    await app.sees("Cannot reach the bridge");
    await app.tap("Resume");
    await app.sees("Not connected. Nothing was sent.");
    hop.isDown = false;
    await page.reload();
    await app.tap(/Paused/);
    await app.tap("Clear");
    await app.tap("Clear");
    await app.lacks(".strip");
    await app.tap("Session details");
    await app.tap("Fork from a turn");
    await app.sees("Round 2 of 2", "dialog");
    await page.goBack();
    await app.tap("Stop");
  });

  await t.step("a link opens a long transcript at its row, also in the archive", async () => {
    sessionId = await stack.session();
    for (let turn = 0; turn < 30; turn++) await stack.turn(sessionId, `!say Reply ${turn}`);
    const { seq } = (await stack.socket.open(sessionId)).messages.find(({ text }) => text === "Reply 2");
    await stack.desktop.archive(sessionId);
    await page.goto(`${hop.url}/#s/${sessionId}/at?seq=${seq}`);
    await app.sees("Reply 2", "[data-found]");
    await app.sees("This session is archived");
    await app.inspect("found-row");
    const { y } = await page.locator("[data-found]").boundingBox();
    assert(y > 0 && y < 200, `The row is at ${y}`);
  });
});

browserTest("a sheet whose script did not load says so, and a reload brings it", async () => {
  await using web = await startWebLab({}, { serviceWorkers: "block" });
  const { app, app: { page } } = web;
  await page.route(/secondary_screens/, (route) => route.abort(), { times: 1 });
  await page.reload();
  await app.tap("Settings");
  await app.sees("This part of the app did not load.");
  await app.inspect("not-loaded");
  await Promise.all([page.waitForEvent("load"), app.tap("Reload")]);
  await page.waitForFunction(() => !history.state?.sheet);
  await app.tap("Settings");
  await app.sees("Unpair this device");
});

browserTest("a job is followed and stopped on newer DSH, in Chinese on a small phone", async () => {
  await using web = await startWebStack({ host: { front: "current" } });
  const app = await web.pairedApp(undefined, { locale: "zh-CN", viewport: { width: 320, height: 600 } });
  const sessionId = await showNew(web, app, `${JOB}\n${CHILD}`);
  const request = { sessionId, line: "/permission danger-full-access" };
  await web.stack.socket.ask("c2s.session.command", request, "s2c.session.commandResult");
  await app.sees("完全访问", ".modes");
  await app.sees("1 个后台任务，1 个子智能体", ".heading");
  await app.inspect("zh-steering");
  await app.tap("后台工作");
  await app.tap("输出");
  await app.sees("还没有输出");
  web.stack.front.writeJobOutput("bash-1", "\x1b[32m第一行\x1b[0m\n");
  await app.sees("第一行", ".job .lines");
  web.stack.front.writeJobOutput("bash-1", "second\n");
  await app.sees("second", ".job .lines");
  await app.inspect("zh-background");
  await app.tap("停止");
  await app.sees("已停止", ".job");
  assert.deepEqual(await app.texts(".job .terminal-line"), ["第一行", "second"]);
  await app.page.goBack();
  await app.box.fill("、");
  await app.sees("把较早的消息压缩成摘要", ".suggestions");
  await app.inspect("zh-menu");
});
