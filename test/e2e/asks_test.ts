import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startStack } from "../rig/stack.ts";

Deno.test("approvals and questions of the real DSH", async (t) => {
  await using stack = await startStack();
  const { socket, desktop } = stack;
  const other = await (await stack.pairPhone("Second phone")).connect();

  async function raise(type, script) {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, script);
    return await socket.next(type, (card) => card.sessionId === sessionId);
  }
  const approval = (command) => raise("s2c.pending.approval", `!approve ${command}`);
  const clearedEverywhere = ({ requestId }) =>
    Promise.all([socket, other].map((each) => each.next("s2c.pending.cleared", (p) => p.requestId === requestId)));
  const file = (name) => join(stack.dsh.project, name);

  await t.step("an approval shows its command, and allowing it runs the command", async () => {
    const card = await approval("echo ran >> allowed");
    const { requestId, sessionId } = card;
    assert.partialDeepStrictEqual(card, { toolName: "bash", summary: "echo ran >> allowed", riskLevel: "write" });
    assert.equal(JSON.parse(card.toolArguments).command, "echo ran >> allowed");
    assert.deepEqual(await other.pending(), { approvals: [card], questions: [] });
    await other.summary(sessionId, ({ pendingApproval }) => pendingApproval);
    assert.partialDeepStrictEqual(await other.next("s2c.notify"), {
      notificationId: `apr-${requestId}`,
      category: "approval.required",
      body: "bash: echo ran >> allowed",
    });
    const types = other.frames.map(({ type }) => type);
    assert(types.indexOf("s2c.pending.approval") < types.indexOf("s2c.notify"));
    assert(!existsSync(file("allowed")));

    assert.deepEqual(await socket.ask("c2s.approval.respond", { requestId, decision: "allow" }), {});
    await clearedEverywhere(card);
    await socket.event(sessionId, "turn.end");
    assert.equal(readFileSync(file("allowed"), "utf8"), "ran\n");
    assert.equal(await other.refusal("c2s.approval.respond", { requestId, decision: "allow" }), "E_NOT_FOUND");
    assert.equal((await other.list()).find(({ id }) => id === sessionId).pendingApproval, false);
    assert.equal(socket.got("s2c.pending.cleared").length, 1);
  });

  await t.step("a denied command does not run", async () => {
    const { requestId, sessionId, riskLevel } = await approval("rm -rf allowed");
    assert.equal(riskLevel, "destructive");
    await other.ask("c2s.approval.respond", { requestId, decision: "deny", reason: "No" });
    assert.equal((await socket.event(sessionId, "tool.end")).data.ok, false);
    assert(existsSync(file("allowed")));
  });

  await t.step("a command that the model's own code runs is shown and rated too", async () => {
    const { sessionId } = await desktop.call("session.create", { cwd: stack.dsh.project, agentPreset: "code" });
    const call = {
      command: "rm -rf allowed",
      description: "d",
      sandbox_permissions: "danger-full-access",
      justification: "j",
    };
    const code = `return await tools.bash(${JSON.stringify(call)})`;
    await stack.prompt(sessionId, `!tool run_code ${JSON.stringify({ description: "Tidy", code })}`);
    const card = await socket.next("s2c.pending.approval", (card) => card.sessionId === sessionId);
    assert.deepEqual([card.summary, card.riskLevel, JSON.parse(card.toolArguments)], [
      call.command,
      "destructive",
      call,
    ]);
    await socket.ask("c2s.approval.respond", { requestId: card.requestId, decision: "deny" });
  });

  await t.step("an answer on DSH's web page clears the phones, and theirs comes too late", async () => {
    const card = await approval("touch late");
    const { rpcId, payload: { sessionId, approvalId } } = await desktop.next(card.sessionId, "approval/requested");
    assert.deepEqual(await desktop.respond(rpcId, { sessionId, approvalId, outcome: "rejected" }), { accepted: true });
    const late = await socket.refusal("c2s.approval.respond", { requestId: card.requestId, decision: "allow" });
    assert.equal(late, "E_NOT_FOUND");
    await clearedEverywhere(card);
    await socket.event(sessionId, "turn.end");
    assert(!existsSync(file("late")));
  });

  await t.step("of three answers at once, exactly one counts", async () => {
    for (let round = 0; round < 3; round++) {
      const { requestId, sessionId } = await approval(`echo ran >> race${round}`);
      const { rpcId, payload: { approvalId } } = await desktop.next(sessionId, "approval/requested");
      const answer = async (phone, decision) =>
        (await phone.request("c2s.approval.respond", { requestId, decision })).type === "s2c.ack";
      const won = await Promise.all([
        answer(socket, "allow"),
        answer(other, "deny"),
        desktop.respond(rpcId, { sessionId, approvalId, outcome: "rejected" }).then(({ accepted }) => accepted),
      ]);
      assert.equal(won.filter(Boolean).length, 1);
      await socket.event(sessionId, "turn.end");
      assert.equal(existsSync(file(`race${round}`)), won[0]);
    }
  });

  await t.step("cancelling the turn clears its card", async () => {
    const card = await approval("touch never");
    await socket.ask("c2s.session.cancel", { sessionId: card.sessionId });
    await clearedEverywhere(card);
    assert.deepEqual(await socket.pending(), { approvals: [], questions: [] });
  });

  await t.step("answers are mended where they can be, and otherwise the question stays open", async () => {
    const card = await raise("s2c.pending.question", "!ask");
    const { requestId, sessionId } = card;
    assert.partialDeepStrictEqual(card.questions, [
      { id: "plan", multiSelect: false, options: [{ label: "A", description: "Small" }, { label: "B" }] },
      { id: "extras", multiSelect: true },
      { id: "note", multiSelect: false, options: [] },
    ]);
    assert.partialDeepStrictEqual(await other.next("s2c.notify", (notice) => notice.sessionId === sessionId), {
      notificationId: requestId,
      category: "question.asked",
      body: "Which plan?",
    });
    const answers = [
      { id: "note", selected: [], custom: "Be quick" },
      { id: "extras", selected: ["Docs", "Docs", "Tests"], custom: " " },
      { id: "plan", selected: ["B"], custom: "" },
    ];
    assert.equal(await socket.refusal("c2s.question.respond", { requestId, answers: answers.slice(1) }), "E_PROTOCOL");
    assert.equal(await socket.refusal("c2s.approval.respond", { requestId, decision: "allow" }), "E_NOT_FOUND");
    assert.deepEqual(await socket.pending(), { approvals: [], questions: [card] });

    assert.deepEqual(await socket.ask("c2s.question.respond", { requestId, answers }), {});
    await clearedEverywhere(card);
    await socket.event(sessionId, "turn.end");
    const [{ message }] = await desktop.logged(sessionId, "tool/result");
    assert.deepEqual(JSON.parse(message.content[0].content[0].text).answers, [
      { id: "plan", selected: ["B"] },
      { id: "extras", selected: ["Docs", "Tests"] },
      { id: "note", selected: [], custom: "Be quick" },
    ]);
  });

  await t.step("questions whose ids are empty or repeated can still be answered", async () => {
    const asked = ["", "same", "same"].map((id) => ({ id, question: "What?" }));
    const { requestId, sessionId, questions } = await raise("s2c.pending.question", `!ask ${JSON.stringify(asked)}`);
    await socket.ask("c2s.question.respond", { requestId, answers: questions.map(({ id }) => ({ id, custom: id })) });
    assert.equal((await socket.event(sessionId, "tool.end")).data.ok, true);
  });

  await t.step("a question answered on DSH's web page is cleared", async () => {
    const card = await raise("s2c.pending.question", '!ask [{"id":"go","question":"Go?"}]');
    const { rpcId } = await desktop.next(card.sessionId, "question/requested");
    const answer = { answers: [{ id: "go", selected: [], custom: "yes" }] };
    assert.deepEqual(await desktop.respond(rpcId, { sessionId: card.sessionId, answer }), { accepted: true });
    await clearedEverywhere(card);
  });
});
