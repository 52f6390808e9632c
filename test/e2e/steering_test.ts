import assert from "node:assert/strict";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const inBackground = (tool, args) => `!tool ${tool} ${JSON.stringify({ ...args, run_in_background: true })}`;
const operations = (rows) =>
  rows.filter(({ operation }) => operation).map(({ operation: { kind, state, line } }) => [kind, state, line]);

testEachHost("steering a session", async (host, t) => {
  await using stack = await startStack({ host });
  const { socket, desktop, model, dsh } = stack;
  const ask = (type, payload) => socket.ask(`c2s.${type}`, payload, `s2c.${type}`);
  const command = (sessionId, line, more) =>
    socket.ask("c2s.session.command", { sessionId, line, ...more }, "s2c.session.commandResult");
  const summaryOf = async (sessionId) => (await socket.list()).find(({ id }) => id === sessionId);
  const until = (sessionId, test) =>
    eventually(async () => {
      const summary = await summaryOf(sessionId);
      return summary && test(summary) && summary;
    });
  /** It has no session open, and so gets every notice. */
  const away = await (await stack.pairPhone("Away")).connect();
  const notices = async (sessionId) => {
    await away.sync();
    return away.got("s2c.notify").filter((notice) => notice.sessionId === sessionId).map(({ title, body }) =>
      `${title.split(":")[0]}: ${body}`
    );
  };
  const noticeOf = (sessionId) => away.next("s2c.notify", (notice) => notice.sessionId === sessionId);
  const manage = (sessionId, action, goal, more) =>
    socket.ask("c2s.session.goal.manage", {
      sessionId,
      clientRequestId: sendId(),
      action,
      expectedGoal: goal ? { id: goal.id, revision: goal.revision } : null,
      ...more,
    }, "s2c.session.control.receipt");
  const onDesktop = (endpoint, args) => desktop.call(endpoint, desktop.api === "proxy" ? { args } : args);

  await t.step("a command runs once, and it and its result are rows, live and in a tail", async () => {
    const sessionId = await stack.session();
    await stack.turn(sessionId, "!usage 300000\n!say Hello");
    const { context } = await until(sessionId, ({ context }) => context?.pressureTokens >= 300_000);
    const once = { clientRequestId: sendId() };
    const first = await command(sessionId, "/compact", once);
    const again = await command(sessionId, "/compact", once);
    assert.match(first.result.text, /^Compacted/);
    assert.deepEqual([again.commandId, again.result, again.replayed], [first.commandId, { kind: "success" }, true]);
    await command(sessionId, "/permission nonsense");
    await socket.event(sessionId, "message.final", ({ operation }) => operation?.state === "error");
    const live = socket.got("s2c.session.event").filter((it) => it.sessionId === sessionId && it.data.operation);
    const { messages } = await socket.open(sessionId);
    assert.deepEqual(operations(messages), [
      ["command", "started", "/compact"],
      ["compaction", "started", undefined],
      ["compaction", "ok", undefined],
      ["command", "ok", undefined],
      ["command", "started", "/permission nonsense"],
      ["command", "error", undefined],
    ]);
    assert.deepEqual(live.map(({ data }) => data), messages.filter(({ operation }) => operation));
    await until(sessionId, (now) => now.context.projectedTokens < context.projectedTokens && !now.compacting);
  });

  await t.step("modes are live, and a command in mid-reply costs the reply neither its text nor its row", async () => {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, "!bash true\n!say Half\n!wait modes\n!say  and the rest");
    await socket.event(sessionId, "message.delta");
    await command(sessionId, "/permission read-only");
    await command(sessionId, "/plan");
    const { modes } = await until(sessionId, ({ modes }) => modes.permission === "read-only" && modes.plan.pending);
    assert.equal(modes.plan.active, false);
    await socket.event(sessionId, "message.start");
    model.release("modes");
    await socket.event(sessionId, "turn.end");
    const { messages } = await socket.open(sessionId);
    assert(messages.some(({ text }) => text === "Half and the rest"));
    assert.deepEqual(messages.flatMap(({ operation }) => operation?.line ?? []), ["/permission read-only", "/plan"]);

    const { current } = await ask("session.models", { sessionId });
    const chosen = { sessionId, provider: current.provider, model: "deepseek-v4-pro" };
    await (desktop.api === "proxy"
      ? desktop.call("session.selectModel", chosen)
      : desktop.call("session/selectModel", { request: chosen }));
    await until(sessionId, ({ modes }) => modes.model?.model === chosen.model);
  });

  await t.step("mentions list files and other sessions", async () => {
    writeFileSync(join(dsh.project, "说明 a.md"), "");
    const sessionId = await stack.session();
    const { query, files, sessions } = await ask("session.references", { sessionId, query: "" });
    assert.deepEqual([query, files], ["", { available: true, items: [{ path: "说明 a.md", kind: "file" }] }]);
    assert.equal(sessions.items.length, 2);
    const [{ sessionId: other }, label] = [sessions.items[0], "A [b] \\ 说明"];
    await socket.ask("c2s.session.rename", { sessionId: other, title: label }, "s2c.session.renamed");
    const [{ mention }] = await onDesktop("sessionReferenceResolver/candidates", { agentId: sessionId, query: "a [B" });
    assert.deepEqual((await ask("session.references", { sessionId, query: "a [B" })).sessions.items, [
      { sessionId: other, label, mention, sameWorkspace: true },
    ]);
    assert.equal(await socket.refusal("c2s.session.references", { sessionId: "none", query: "" }), "E_NOT_FOUND");
  });

  await t.step("a subagent is counted, can be watched live, stopped and sent a prompt", async () => {
    const sessionId = await stack.session();
    await stack.turn(sessionId, inBackground("subagent", { description: "Child", prompt: "!say Busy\n!hang" }));
    await until(sessionId, ({ status, background }) => status === "idle" && background?.subagents === 1);
    const { subagents: [{ id, startedAt, ...child }] } = await ask("session.background", { sessionId });
    assert.deepEqual(child, { parentId: sessionId, label: "Child", isRunning: true, isContinuable: true });
    const { messages } = await socket.open(sessionId);
    const at = messages.findIndex(({ tool }) => tool);
    assert(messages[at].ts <= startedAt && startedAt <= messages[at + 1].ts);
    assert.equal((await ask("session.background", { sessionId: id })).sessionId, sessionId);
    await socket.open(id);
    await socket.event(id, "message.delta", ({ text }) => text === "Busy");
    assert.deepEqual(await notices(sessionId), []);

    await socket.ask("c2s.session.cancel", { sessionId: id });
    assert.equal((await socket.event(id, "turn.end")).data.reason, "interrupted");
    await noticeOf(sessionId);
    await until(sessionId, ({ status, background }) => status === "idle" && background.subagents === 0);
    const clientSendId = sendId();
    for (const _ of [1, 2]) assert.equal((await stack.prompt(id, "!say Again", { clientSendId })).status, "accepted");
    await socket.event(id, "message.final", ({ text }) => text === "Again");
    await noticeOf(sessionId);
    const prompts = (await socket.open(id)).messages.filter(({ role }) => role === "user");
    assert.deepEqual(prompts.map((row) => row.clientSendId), [undefined, clientSendId]);
    assert(!(await socket.list()).some((session) => session.id === id));
  });

  await t.step("a one-shot subagent is never reported as stopped while it runs on", async () => {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, "!subagent !wait child");
    const { activity } = await until(sessionId, ({ background }) => background?.subagents === 1);
    assert.match(activity, /Delegated task/);
    const { id, isContinuable } = await eventually(async () =>
      (await ask("session.background", { sessionId })).subagents.find(({ label }) => label)
    );
    assert.equal(isContinuable, false);
    assert.equal(await socket.refusal("c2s.session.cancel", { sessionId: id }), "E_UNSUPPORTED");
    assert.equal((await summaryOf(sessionId)).background.subagents, 1);
    model.release("child");
    await noticeOf(sessionId);
    await until(sessionId, ({ background, activity }) => background.subagents === 0 && !activity);
  });

  await t.step("a goal's rounds send no Finished, and its end sends one notice", async () => {
    const sessionId = await stack.session();
    const create = { clientRequestId: sendId(), patch: { objective: "发布 it", maxGoalRounds: 3 } };
    const receipt = await manage(sessionId, "create", null, create);
    assert.deepEqual([receipt.status, receipt.ref.revision], ["accepted", 1]);
    assert.deepEqual(await manage(sessionId, "create", null, create), receipt);
    const status = { sessionId, clientRequestId: create.clientRequestId };
    assert.deepEqual(await socket.ask("c2s.session.control.status", status, "s2c.session.control.receipt"), receipt);
    let { goal } = await until(sessionId, ({ goal, status }) => goal?.phase === "blocked" && status === "idle");
    assert.deepEqual([goal.roundsStarted, goal.activation, goal.blockedReason.code], [3, "disarmed", "round-limit"]);
    for (const _ of [1, 2, 3]) await socket.event(sessionId, "turn.end");
    assert.deepEqual(await notices(sessionId), ["Goal blocked: Goal reached its configured limit of 3 rounds."]);

    for (const refused of [["resume", receipt.ref], ["resume", goal], ["create", null, { patch: create.patch }]]) {
      const { status, code } = await manage(sessionId, ...refused);
      assert.deepEqual([status, code], ["rejected", "E_BUSY"]);
    }
    // With a goal that is not at work, a turn is announced like any other.
    await stack.turn(sessionId, "!say By hand");
    await stack.prompt(sessionId, "!say Holding\n!wait goal");
    await socket.event(sessionId, "message.delta", ({ text }) => text === "Holding");
    const { ref } = await manage(sessionId, "edit", goal, { patch: { maxGoalRounds: 5 } });
    const resumed = await manage(sessionId, "resume", ref);
    await until(sessionId, ({ goal }) => goal.activation === "armed" && goal.maxGoalRounds === 5);
    const paused = await manage(sessionId, "pause", resumed.ref);
    await until(sessionId, ({ goal }) => goal.phase === "paused");
    await onDesktop("goals/complete", { agentId: sessionId, ref: paused.ref });
    const notice = await socket.next("s2c.notify", ({ category }) => category === "goal.completed");
    assert.equal(notice.notificationId, `goal-${goal.id}:${sessionId}`);
    model.release("goal");
    await socket.event(sessionId, "turn.end");
    assert.deepEqual((await notices(sessionId)).slice(1), ["Finished: By hand", "Goal complete: 发布 it"]);
    ({ goal } = await summaryOf(sessionId));
    assert.equal((await manage(sessionId, "clear", goal)).status, "accepted");
    await until(sessionId, ({ goal }) => goal === null);
    assert.equal((await manage("none", "pause", goal)).code, "E_NOT_FOUND");
  });

  await t.step("Stop halts a goal wherever it falls, and without a failure, also in the archive", async () => {
    const sessionId = await stack.session();
    await manage(sessionId, "create", null, { patch: { objective: "Go on", maxGoalRounds: 1000 } });
    for (let tries = 0; tries < 8; tries++) {
      await until(sessionId, ({ goal }) => goal?.activation === "armed");
      const from = socket.frames.length;
      await eventually(() => socket.frames.slice(from).some(({ payload }) => payload.kind === "turn.end"));
      await socket.ask("c2s.session.cancel", { sessionId });
      const { goal } = await until(sessionId, ({ goal, status }) => goal.phase === "paused" && status !== "running");
      assert.equal((await manage(sessionId, "resume", goal)).status, "accepted");
    }
    const { goal } = await until(sessionId, ({ goal }) => goal.phase === "active");
    await socket.ask("c2s.session.cancel", { sessionId });
    await until(sessionId, ({ goal, status }) => goal.phase === "paused" && status === "idle");
    assert.deepEqual(await notices(sessionId), []);
    assert.deepEqual((await socket.open(sessionId, 1000)).messages.filter(({ role }) => role === "error"), []);
    await desktop.archive(sessionId);
    await eventually(async () => !await summaryOf(sessionId));
    const paused = { ...goal, revision: goal.revision + 1 };
    assert.equal((await manage(sessionId, "resume", paused)).code, "E_NOT_FOUND");
    assert.equal((await manage(sessionId, "clear", paused)).status, "accepted");
  });

  await t.step("a compaction is seen to end after its session has been closed", async () => {
    const sessionId = await stack.session();
    // The request for a summary plays the conversation's script again.
    model.release("summary");
    await stack.turn(sessionId, "!wait summary\n!say ok");
    model.hold("summary");
    const done = command(sessionId, "/compact");
    await socket.event(sessionId, "message.final", ({ operation }) => operation?.kind === "compaction");
    socket.send("c2s.session.close", { sessionId });
    await until(sessionId, ({ compacting }) => compacting);
    model.release("summary");
    await done;
    await until(sessionId, ({ compacting }) => !compacting);
  });

  await t.step("a new session takes a preset, once, and a project whose folder is gone is not made anew", async () => {
    const { presets, permissions, models } = await ask("session.newOptions", {});
    assert(presets.some(({ id }) => id === "minimal") && models.length > 0);
    assert.deepEqual(permissions.filter((it) => it.confirmation).map(({ value }) => value), ["danger-full-access"]);
    const path = join(dsh.home, ".新 folder");
    const { workspace } = await socket.ask("c2s.workspace.create", { path, makeFolder: true }, "s2c.workspace.created");
    const request = { workspaceId: workspace.id, agentPreset: "minimal", clientRequestId: sendId() };
    const { sessionId } = await socket.ask("c2s.session.create", request);
    assert.deepEqual(await socket.ask("c2s.session.create", request), { sessionId });
    assert(!(await ask("session.commands", { sessionId })).commands.some(({ name }) => name === "plan"));
    assert.equal(await socket.refusal("c2s.session.create", { cwd: path, agentPreset: "none" }), "E_PROTOCOL");
    assert.equal(
      await socket.refusal("c2s.workspace.create", { path: `${path}/a/b`, makeFolder: true }),
      "E_NOT_FOUND",
    );

    await until(sessionId, ({ workspaceId }) => workspaceId);
    rmSync(path, { recursive: true });
    const isMissing = async () =>
      (await socket.ask("c2s.workspaces.list", {}, "s2c.workspaces.snapshot")).workspaces
        .find(({ id }) => id === workspace.id).isMissing;
    assert.equal(await isMissing(), true);
    assert.equal(await socket.refusal("c2s.session.create", { workspaceId: workspace.id }), "E_NOT_FOUND");
    assert.equal(await socket.refusal("c2s.session.fork", { sessionId, clientRequestId: sendId() }), "E_NOT_FOUND");
    assert(!existsSync(path));
    mkdirSync(path);
    assert.equal(await isMissing(), undefined);
  });

  await t.step("a job counts as work, and Finished waits for the turn that its end starts", async () => {
    const sessionId = await stack.session();
    const job = { command: "until [ -e done ]; do sleep 0.05; done", description: "Wait" };
    await stack.turn(sessionId, `${inBackground("bash", job)}\n!say Started it`);
    const summary = await until(sessionId, ({ status, background }) => status === "idle" && background?.jobs === 1);
    assert.equal(summary.lastReply, "Started it");
    const { jobs: [listed], jobControl } = await ask("session.background", { sessionId });
    assert.deepEqual([listed.label, listed.status, await notices(sessionId)], [job.command, "running", []]);
    const name = { sessionId, jobId: listed.id, startedAt: listed.startedAt };

    await stack.bridge.stop();
    await stack.startBridge();
    const later = await stack.phone.connect();
    const restarted = (await later.list()).find(({ id }) => id === sessionId);
    assert.equal(restarted.background.jobs, 1);
    if (jobControl) {
      stack.front?.writeJobOutput(listed.id, "tick\n");
      const output = await later.ask("c2s.job.output", name, "s2c.job.output");
      if (stack.front) assert.deepEqual(output, { text: "tick\n", nextOffset: 5, hasGap: false });
      assert.equal(await later.refusal("c2s.job.stop", { ...name, startedAt: 1 }), "E_NOT_FOUND");
      await later.ask("c2s.job.stop", name);
    } else {
      assert.equal(await later.refusal("c2s.job.stop", name), "E_UNSUPPORTED");
      writeFileSync(join(dsh.project, "done"), "");
    }
    await later.summary(sessionId, ({ background }) => background.jobs === 0);
    assert.equal((await later.next("s2c.notify")).category, "turn.completed");
  });
});

testEachHost("reading logs that DSH has not loaded", async (host, t) => {
  await using stack = await startStack({ host });
  const [older, archived, newer] = [await stack.session(), await stack.session(), await stack.session()];
  await stack.turn(older, "!think Secret\n!say 你好世界朋友");
  for (let turn = 0; turn < 22; turn++) await stack.turn(older, "!say Filler");
  await stack.turn(archived, "全世界\n!bash echo 世界 `x`\n!say Done");
  await stack.socket.ask("c2s.session.command", { sessionId: archived, line: "/plan" }, "s2c.session.commandResult");
  await stack.socket.ask("c2s.session.archive", { sessionId: archived }, "s2c.session.archived");
  await stack.turn(
    newer,
    `${inBackground("bash", { command: "sleep 100", description: "Test" })}\n!say **Pineapple** juice`,
  );
  const resumeCursor = stack.socket.cursor;
  await stack.socket.drop();
  await stack.stopDsh();
  await stack.linked(false);
  await stack.startDsh();
  await stack.linked(true);
  const socket = await stack.phone.connect({ resumeCursor });
  async function search(query, cursor) {
    const page = await socket.ask("c2s.sessions.search", { query, cursor }, "s2c.sessions.search");
    assert.deepEqual([page.total, page.unreadable, page.searched === 3], [3, 0, !page.cursor]);
    return [...page.hits, ...page.cursor ? await search(query, page.cursor) : []];
  }

  await t.step("a job that has died with DSH is announced as a failure, and never as Finished", async () => {
    const { category, body } = await socket.next("s2c.notify", ({ sessionId }) => sessionId === newer);
    assert.deepEqual([category, body], ["session.error", "DSH stopped while background work was running."]);
  });

  await t.step("a search finds part of a Chinese sentence, newest first, at its row's seq", async () => {
    const hits = await search("世界");
    assert.deepEqual(hits.map(({ sessionId, role, archived }) => [sessionId, role, archived]), [
      [archived, "user", true],
      [older, "assistant", false],
      [older, "user", false],
    ]);
    const { seq, before, match, after } = hits[1];
    assert.deepEqual([before, match, after], ["你好", "世界", "朋友"]);
    const request = { sessionId: older, beforeSeq: seq + 1, limit: 1 };
    const { messages } = await socket.ask("c2s.session.history", request, "s2c.history.page");
    assert.deepEqual(messages.map(({ text }) => text), ["你好世界朋友"]);
    assert.deepEqual((await search("JUICE pine")).map(({ sessionId }) => sessionId), [newer, newer]);
  });

  await t.step("last replies and Markdown are read too, and none of it makes DSH load a session", async () => {
    const request = { sessionIds: [newer, "none"] };
    const { replies } = await socket.ask("c2s.sessions.lastReplies", request, "s2c.sessions.lastReplies");
    assert.deepEqual(replies.map(({ text }) => text), ["Pineapple juice", ""]);
    const markdown = (sessionId) => socket.download("c2s.session.export", { sessionId, format: "markdown" });
    const { data, fileName, mediaType } = await markdown(archived);
    assert.deepEqual([fileName, mediaType], ["dsh-session.md", "text/markdown; charset=utf-8"]);
    assert.deepEqual(String(data).split("\n\n").slice(1, 7), [
      "## User",
      "> 全世界\n> !bash echo 世界 `x`\n> !say Done",
      "- `bash` `` echo 世界 `x` ``",
      "## Assistant",
      "Done",
      "Command: `/plan`",
    ]);
    const long = String((await markdown(older)).data);
    assert.deepEqual([long.match(/^Filler$/gm).length, /^Secret/m.test(long)], [22, false]);
    // Before 0.1.7, reading how the job's turn ended has loaded that session.
    if (stack.front) assert.deepEqual(stack.front.loaded().filter((id) => id !== newer), []);
    // Only a session that is loaded has skills.
    else if (stack.desktop.api === "proxy") {
      await assert.rejects(stack.desktop.call("skill.list", { sessionId: older }));
    }
  });
});
