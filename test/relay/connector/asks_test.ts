import assert from "node:assert/strict";
import { HostError } from "../../../src/host/errors.ts";
import { hostSession } from "../../../testkit/dsh/fake_dsh.ts";
import { toolCall, turnStart } from "../../../testkit/dsh/log_events.ts";
import { eventually } from "../../../testkit/inbox.ts";
import { startConnectorLab } from "../../../testkit/v1/scripted_relay.ts";

function raise({ dsh, link }, eventId = "e1", command = "rm -rf build") {
  dsh.log("s1", turnStart(), toolCall(`call-${eventId}`, command));
  dsh.askApproval("s1", eventId, `call-${eventId}`);
  return link.event("approval.ask", ({ callId }) => callId === `call-${eventId}`);
}

function decide(link, askId, decision, answers) {
  link.send({ t: "approval", askId, decision, answers });
  return link.event("approval.settled", (settled) => settled.askId === askId).then(({ by }) => by);
}

Deno.test("an ask goes out with no subscription, shows its command, and takes one decision", async () => {
  await using lab = await startConnectorLab();
  const { askId, ...ask } = await raise(lab);
  assert.partialDeepStrictEqual(ask, {
    sessionId: "s1",
    toolName: "bash",
    reason: null,
    confirmsDecision: true,
    displayReason: { en: "rm -rf build", zh: "rm -rf build" },
    deadline: lab.clock.now() + 120_000,
  });
  lab.link.send({ t: "approval", askId, decision: "approved" });
  assert.equal(await decide(lab.link, askId, "denied"), "phone");
  assert.equal(await decide(lab.link, askId, "approved"), "desktop");
  assert.equal(await decide(lab.link, (await raise(lab, "e2")).askId, "denied"), "phone");
  assert.deepEqual(lab.dsh.answers, [["e1", "allowed-once"], ["e2", "rejected"]]);
});

Deno.test("the text that the app shows has a long command to its end", async () => {
  await using lab = await startConnectorLab();
  const command = `echo ${"a".repeat(5000)} && touch the-end`;
  assert.equal((await raise(lab, "e1", command)).displayReason.en, command);
});

Deno.test("a subagent's ask is shared once its parent is known to be", async () => {
  await using lab = await startConnectorLab({ relay: { allowedSessions: ["s1"] } });
  lab.dsh.askQuestion("child", "e1");
  await lab.link.sync();
  assert.deepEqual(lab.link.got("evt"), []);
  lab.dsh.emit({ type: "added", session: hostSession("child", { origin: "subagent", parentSessionId: "s1" }) });
  lab.clock.tick(30_000);
  await lab.link.event("question.ask");
});

Deno.test("an answer on the desktop settles the relay's ask at once", async () => {
  await using lab = await startConnectorLab();
  const { askId } = await raise(lab);
  lab.dsh.settle("e1");
  assert.deepEqual(await lab.link.event("approval.settled"), { askId, by: "desktop" });
});

Deno.test("time, a lost link, a cancel and an unreadable decision all leave the ask with the desktop", async () => {
  await using lab = await startConnectorLab();
  const [kept, cancelled] = [await raise(lab, "e1"), await raise(lab, "e2")];
  assert.equal(await decide(lab.link, cancelled.askId, "cancelled"), "cancelled");
  assert.equal(await decide(lab.link, cancelled.askId, "approved"), "cancelled");
  for (const decision of ["yes", true, undefined]) lab.link.send({ t: "approval", askId: kept.askId, decision });
  for (let round = 0; round < 10; round++) {
    await lab.link.sync();
    lab.clock.tick(30_000);
    const { askId, deadline } = await lab.link.event("approval.ask");
    assert.deepEqual([askId, deadline], [kept.askId, lab.clock.now() + 120_000]);
  }
  lab.link.ws.terminate();
  await eventually(async () => !(await lab.status()).connected);
  lab.dsh.askQuestion("s2", "e3");
  lab.clock.tick(1_000);
  const link = await (await lab.dialled()).welcome({ askTtlSeconds: 8 });
  lab.clock.tick(2_000);
  await link.sync();
  assert.deepEqual(link.events("approval.ask").map(({ askId }) => askId), [kept.askId, kept.askId]);
  assert.equal(link.events("question.ask").length, 2);
  assert.deepEqual([lab.dsh.answers, (await lab.admin.status()).dsh.pending], [[], 3]);
});

Deno.test("an answer that DSH does not take leaves the ask open, and says why", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  dsh.askQuestion("s1", "e1");
  const { askId, questions } = await link.event("question.ask");
  assert.deepEqual(questions.map(({ id, question }) => [id, question]), [["q", "Which?"]]);
  dsh.faults.answer = () => Promise.reject(new HostError("uncertain", "No answer in time"));
  link.send({ t: "approval", askId, decision: "approved", answers: [{ id: "q", selected: ["A"], custom: null }] });
  const refusal = {
    refused: "It is not known yet whether your answer counted. No answer in time",
    refusedAs: "gateway_internal",
  };
  assert.partialDeepStrictEqual(await link.event("question.ask"), refusal);
  delete dsh.faults.answer;
  assert.equal(await decide(link, askId, "denied"), "phone");
  assert.deepEqual(dsh.answers, [["e1", { answers: [{ id: "q", selected: [] }] }]]);
});

Deno.test("an ask is withdrawn while DSH is away, and keeps its id when DSH or the bridge is back", async () => {
  await using lab = await startConnectorLab();
  const { askId } = await raise(lab);
  await lab.dshDown();
  lab.clock.tick(5_000);
  assert.deepEqual(await lab.link.event("approval.settled"), { askId, by: "link_lost" });
  await lab.dshUp();
  assert.equal((await lab.link.event("approval.ask")).askId, askId);
  await lab.restart();
  const link = await (await lab.dialled()).welcome();
  assert.equal((await link.event("approval.ask")).askId, askId);
  assert.equal(await decide(link, askId, "approved"), "phone");
});
