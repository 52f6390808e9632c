import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";

testEachHost("approvals and questions", async (host, t) => {
  await using stack = await startStack({ host });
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
    const allow = { action: "allow", route: "lan", tool: "bash", command: "echo ran >> allowed" };
    assert.partialDeepStrictEqual(await stack.cli.json("audit", "--session", sessionId), [
      { action: "prompt", outcome: "done" },
      { ...allow, outcome: "done", path: stack.dsh.project },
      { ...allow, outcome: "refused", deviceName: "Second phone" },
    ]);
  });

  await t.step("a denied command does not run", async () => {
    const { requestId, sessionId, riskLevel } = await approval("rm -rf allowed");
    assert.equal(riskLevel, "destructive");
    await other.ask("c2s.approval.respond", { requestId, decision: "deny", reason: "No" });
    assert.equal((await socket.event(sessionId, "tool.end")).data.ok, false);
    assert(existsSync(file("allowed")));
  });

  await t.step("a command that the model's own code runs is shown and rated too", async () => {
    // Later releases call this preset "ptc".
    const preset = desktop.api === "remote" && host.front !== "0.1.2" ? "ptc" : "code";
    const sessionId = await desktop.create(stack.dsh.project, preset);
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

  // The Remote API reports a late answer as ok, so until a card has cleared only the effect shows which answer won.
  await t.step("an answer on DSH's web page clears the phones, and theirs comes too late", async () => {
    const card = await approval("touch late");
    const allow = { requestId: card.requestId, decision: "allow" };
    const answerOnDesktop = await desktop.approval(card.sessionId);
    await answerOnDesktop("rejected");
    await socket.request("c2s.approval.respond", allow);
    await clearedEverywhere(card);
    assert.equal(await other.refusal("c2s.approval.respond", allow), "E_NOT_FOUND");
    await socket.event(card.sessionId, "turn.end");
    assert(!existsSync(file("late")));
  });

  await t.step("of three answers at once, exactly one counts", async () => {
    for (const name of ["race0", "race1", "race2"]) {
      const card = await approval(`echo ran >> ${name}`);
      const { requestId, sessionId } = card;
      const answerOnDesktop = await desktop.approval(sessionId);
      const answer = async (phone, decision) =>
        (await phone.request("c2s.approval.respond", { requestId, decision })).type === "s2c.ack";
      const [allowed, denied] = await Promise.all([
        answer(socket, "allow"),
        answer(other, "deny"),
        answerOnDesktop("rejected"),
      ]);
      assert(!(allowed && denied));
      await clearedEverywhere(card);
      await socket.event(sessionId, "turn.end");
      const outcomes = (await desktop.logged(sessionId, "approval/decided")).map(({ outcome }) => outcome);
      const ran = existsSync(file(name));
      assert.deepEqual(outcomes, [ran ? "allowed-once" : "rejected"]);
      if (ran) assert.deepEqual([allowed, readFileSync(file(name), "utf8")], [true, "ran\n"]);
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
    const [output] = await desktop.outputs(sessionId);
    assert.deepEqual(JSON.parse(output).answers, [
      { id: "plan", selected: ["B"] },
      { id: "extras", selected: ["Docs", "Tests"] },
      { id: "note", selected: [], custom: "Be quick" },
    ]);
  });

  await t.step("options whose labels are equal or hold half a surrogate pair can each be chosen", async () => {
    const options = ["Delete", "Delete", "Keep \ud83d"].map((label) => ({ label }));
    const questions = [{ id: "q\udc00", question: "Which \ud83d?", multi_select: true, options }];
    const { requestId, sessionId, questions: [shown] } = await raise(
      "s2c.pending.question",
      `!text "Half \\ud83d"\n!ask ${JSON.stringify(questions)}`,
    );
    const labels = shown.options.map(({ label }) => label);
    assert.deepEqual([shown.question, labels], ["Which \ufffd?", ["Delete", "Delete (2)", "Keep \ufffd"]]);
    await socket.ask("c2s.question.respond", { requestId, answers: [{ id: shown.id, selected: labels.slice(1) }] });
    await socket.event(sessionId, "turn.end");
    const [output] = await desktop.outputs(sessionId);
    assert.deepEqual(JSON.parse(output).answers, [{ id: "q\udc00", selected: ["Delete", "Keep \ud83d"] }]);
    assert((await socket.open(sessionId)).messages.some(({ text }) => text === "Half \ufffd"));
  });

  await t.step("questions whose ids are empty or repeated can still be answered", async () => {
    const asked = ["", "same", "same"].map((id) => ({ id, question: "What?" }));
    const { requestId, sessionId, questions } = await raise("s2c.pending.question", `!ask ${JSON.stringify(asked)}`);
    await socket.ask("c2s.question.respond", { requestId, answers: questions.map(({ id }) => ({ id, custom: id })) });
    assert.equal((await socket.event(sessionId, "tool.end")).data.ok, true);
  });

  await t.step("a question answered on DSH's web page is cleared", async () => {
    const card = await raise("s2c.pending.question", '!ask [{"id":"go","question":"Go?"}]');
    const answerOnDesktop = await desktop.question(card.sessionId);
    const answers = [{ id: "go", selected: [], custom: "yes" }];
    await answerOnDesktop(answers);
    await clearedEverywhere(card);
    await socket.event(card.sessionId, "turn.end");
    assert.deepEqual((await desktop.outputs(card.sessionId)).map((output) => JSON.parse(output)), [{ answers }]);
  });
});
