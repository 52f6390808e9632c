import assert from "node:assert/strict";
import { eventually } from "../../../testkit/inbox.ts";
import { refusal, valueOf } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";

async function listening(lab) {
  const socket = await lab.app.connect();
  await socket.subscribe("asks:home", "home", ["approval.ask", "question.ask"]);
  await lab.desktop.next("sub");
  return socket;
}

relayTest(
  "asks are listed with no subscriber, oldest first, and expire unless they are announced again",
  async (startLab) => {
    await using lab = await startLab();
    const office = await lab.attach("office");
    await office.ask("a1");
    await lab.pass(10_500, lab.desktop, office);
    const payload = { askId: "q1", sessionId: "s1", questions: [{ id: "q" }], wait: null };
    lab.desktop.emit("question.ask", payload);
    await lab.desktop.sync();
    const question = { askId: "q1", deviceId: "home", topic: "question.ask", payload, expiresInSeconds: 120 };
    assert.deepEqual(await lab.app.get("/approvals?deviceId=home"), { items: [question] });
    assert.equal((await lab.app.get("/approvals")).items[0].expiresInSeconds, 110);

    const socket = await listening(lab);
    await lab.pass(100_000, lab.desktop, office, socket);
    await office.ask("a1");
    assert.deepEqual(await lab.app.askIds(), ["a1", "q1"]);
    await lab.pass(20_000, lab.desktop, office, socket);
    assert.deepEqual(await socket.event("approval.settled"), { askId: "q1", by: "timeout" });
    assert.deepEqual(await lab.app.askIds(), ["a1"]);
    assert.equal(refusal(await lab.app.decide("q1", "approved")), "404 unknown_ask");
    assert.deepEqual(lab.desktop.got("approval"), []);
  },
);

relayTest(
  "of two decisions only the first reaches the desktop, and it succeeds when the desktop settles",
  async (startLab) => {
    await using lab = await startLab();
    await lab.desktop.ask("a1");
    const answers = [{ id: "q", selected: ["A"], custom: "more" }];
    const first = lab.app.decide("a1", "approved", answers);
    assert.deepEqual(await lab.desktop.next("approval"), { t: "approval", askId: "a1", decision: "approved", answers });
    await lab.desktop.ask("a1");
    assert.equal(refusal(await lab.app.decide("a1", "denied")), "404 unknown_ask");
    lab.desktop.emit("approval.settled", { askId: "a1", by: "phone" });
    assert.deepEqual(valueOf(await first), { askId: "a1", decision: "approved" });
    assert.deepEqual([await lab.app.askIds(), lab.desktop.got("approval").length], [[], 1]);
  },
);

relayTest("an ask that is settled, or whose link is lost, leaves the list and the phone's screen", async (startLab) => {
  await using lab = await startLab();
  const socket = await listening(lab);
  const elsewhere = await lab.app.connect();
  await elsewhere.subscribe("a", "home", ["approval.ask"], { sessionIds: ["s2"] });
  for (const askId of ["a1", "a2"]) await lab.desktop.ask(askId);
  lab.desktop.emit("approval.settled", { askId: "a1", by: "desktop" });
  assert.deepEqual(await socket.event("approval.settled"), { askId: "a1", by: "desktop" });
  assert.deepEqual(await lab.app.askIds(), ["a2"]);
  lab.desktop.ws.terminate();
  assert.deepEqual(await socket.event("approval.settled"), { askId: "a2", by: "link_lost" });
  await elsewhere.event("device.status");
  assert.deepEqual([await lab.app.askIds(), elsewhere.got("evt").length], [[], 1]);
  for (const askId of ["a1", "a2"]) assert.equal(refusal(await lab.app.decide(askId, "approved")), "404 unknown_ask");
});

relayTest("a decision is not reported as made if the desktop objects, or is not heard from", async (startLab) => {
  await using lab = await startLab();
  const { desktop } = lab;
  async function decide(meanwhile) {
    await desktop.ask("a1");
    const reply = lab.app.decide("a1", "approved");
    await desktop.next("approval");
    await meanwhile();
    return [refusal(await reply), await lab.app.askIds()];
  }
  const beaten = () => desktop.emit("approval.settled", { askId: "a1", by: "desktop" });
  assert.deepEqual(await decide(beaten), ["404 unknown_ask", []]);
  assert.deepEqual(await decide(() => desktop.ask("a1", { refused: "No such option" })), ["400 bad_args", ["a1"]]);
  const dshDown = () => desktop.ask("a1", { refused: "DSH is down", refusedAs: "gateway_internal" });
  assert.deepEqual(await decide(dshDown), ["500 gateway_internal", ["a1"]]);
  desktop.isMute = true;
  assert.deepEqual(await decide(() => lab.clock.tick(20_000)), ["504 timeout", ["a1"]]);
  assert.deepEqual(await decide(() => desktop.ws.terminate()), ["503 link_lost", []]);
});

relayTest("a desktop that reads a decision and says nothing has taken it", async (startLab) => {
  await using lab = await startLab();
  const socket = await listening(lab);
  await lab.desktop.ask("a1");
  const reply = lab.app.decide("a1", "denied");
  await lab.desktop.next("ping");
  await lab.pass(2000, lab.desktop);
  valueOf(await reply);
  assert.deepEqual(await socket.event("approval.settled"), { askId: "a1", by: "phone" });
});

relayTest("a desktop that has promised to confirm a decision is waited for", async (startLab) => {
  await using lab = await startLab();
  await lab.desktop.ask("a1", { confirmsDecision: true });
  const reply = lab.app.decide("a1", "denied");
  await lab.desktop.next("approval");
  await lab.pass(19_000, lab.desktop);
  lab.desktop.emit("approval.settled", { askId: "a1", by: "desktop" });
  assert.equal(refusal(await reply), "404 unknown_ask");
});

relayTest("a desktop can neither settle another's ask nor catch its decision", async (startLab) => {
  await using lab = await startLab();
  const other = await lab.attach("other");
  await lab.desktop.ask("a1");
  other.emit("approval.settled", { askId: "a1", by: "desktop" });
  await other.ask("a1");
  assert.equal(refusal(await lab.app.decide("a1", "approved")), "400 bad_args");
  const reply = lab.app.decide("a1?deviceId=home", "approved");
  await lab.desktop.next("approval");
  lab.desktop.emit("approval.settled", { askId: "a1", by: "phone" });
  valueOf(await reply);
  assert.deepEqual(other.got("approval"), []);
});

relayTest("a desktop with more asks than can be held loses its link, not an ask", async (startLab) => {
  await using lab = await startLab();
  for (let n = 0; n <= 1024; n++) lab.desktop.emit("approval.ask", { askId: `a${n}` });
  assert.equal(await lab.desktop.closed, 1013);
  await eventually(async () => (await lab.health()).pendingAsks === 0);
});
