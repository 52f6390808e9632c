import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { toolCall } from "../../testkit/dsh/log_events.ts";

const allow = { requestId: "a1", decision: "allow" };

Deno.test("an answer that does not reach DSH is not acknowledged, and the card stays", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.askApproval("s1", "a1");
  lab.dsh.faults.answer = () => Promise.reject(new HostError("uncertain", "DSH did not answer in time"));
  assert.equal(await socket.refusal("c2s.approval.respond", allow), "E_INTERNAL");
  assert.equal((await socket.pending()).approvals.length, 1);
  delete lab.dsh.faults.answer;
  await socket.ask("c2s.approval.respond", allow);
  assert.deepEqual(lab.dsh.answers, [["a1", "allowed-once"]]);
});

Deno.test("the bridge answers nothing by itself, whatever time passes and whoever leaves", async () => {
  await using lab = await startLab();
  lab.dsh.askApproval("s1", "a1");
  lab.dsh.askQuestion("s1", "q1");
  await (await lab.connect()).ask("c2s.device.revoke");
  lab.clock.tick(24 * 3600_000);
  await lab.restart();
  assert.deepEqual(lab.dsh.answers, []);
  assert.equal((await lab.admin.status()).dsh.pending, 2);
});

Deno.test("cards outlive a blip in the link to DSH; a longer loss clears them until it is back", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.askApproval("s1", "a1");
  lab.dsh.askApproval("s1", "answered meanwhile");
  const card = await socket.next("s2c.pending.approval");
  await lab.dshDown();
  lab.dsh.settle("answered meanwhile");
  await lab.dshUp();
  await socket.next("s2c.resync");
  assert.deepEqual(socket.got("s2c.pending.cleared"), [{ requestId: "answered meanwhile" }]);

  await lab.dshDown();
  lab.clock.tick(5000);
  await socket.next("s2c.pending.cleared", ({ requestId }) => requestId === "a1");
  await lab.dshUp();
  assert.deepEqual(await socket.next("s2c.pending.approval", ({ requestId }) => requestId === "a1"), card);
  await socket.ask("c2s.approval.respond", allow);
});

Deno.test("a subagent's approval shows in the session that it works for", async () => {
  const child = hostSession("child", { origin: "subagent", parentSessionId: "s1" });
  await using lab = await startLab({ dsh: new FakeDsh([hostSession("s1"), child]) });
  const socket = await lab.connect();
  lab.dsh.log("child", toolCall("c1", "make"));
  lab.dsh.askApproval("child", "a1", "c1");
  assert.partialDeepStrictEqual(await socket.next("s2c.pending.approval"), { sessionId: "s1", summary: "make" });
  await socket.summary("s1", ({ pendingApproval }) => pendingApproval);
});

Deno.test("huge cards are marked truncated, rated on their whole command, and all fit one snapshot", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  for (let i = 0; i < 6; i++) {
    lab.dsh.log("s1", toolCall(`c${i}`, `echo ${"长".repeat(400_000)}; rm -rf /`));
    lab.dsh.askApproval("s1", `a${i}`, `c${i}`);
  }
  lab.dsh.askQuestion("s1", "q1", "?".repeat(2_000_000));
  const { approvals, questions } = await socket.pending();
  const cards = [await socket.next("s2c.pending.approval"), ...approvals];
  assert.deepEqual(cards.map((card) => [card.truncated, card.riskLevel]), Array(7).fill([true, "destructive"]));
  assert.equal(questions[0].truncated, true);
});

Deno.test("an approval is not given the outcome of a later one that has the same call id", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  for (const [id, outcome] of [["e1", "allowed-once"], ["e2", "rejected"]]) {
    lab.dsh.log("s1", toolCall("call_0", "ls"), { type: "approval/asked", data: { id, callId: "call_0" } });
    lab.dsh.askApproval("s1", id, "call_0");
    lab.dsh.log("s1", { type: "approval/decided", data: { id, outcome } });
    lab.dsh.settle(id);
  }
  const outcomeOf = async (requestId) =>
    (await socket.ask("c2s.approval.outcome", { requestId }, "s2c.approval.outcome")).outcome;
  assert.deepEqual([await outcomeOf("e1"), await outcomeOf("e2")], ["unknown", "denied"]);
});
