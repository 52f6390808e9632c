// Which device gets a push notification for which notice, and when.
import assert from "node:assert/strict";
import { once } from "node:events";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { newToken, startPushLab } from "../../testkit/bridge/push_lab.ts";
import { turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { refusal } from "../../testkit/push/apns.ts";

const LOCKED = { socketOptions: { autoPong: false } };
const sentTo = ({ apple }, { token }) =>
  apple.calls.filter((call) => call.token === token).map(({ body }) => body.kind);

async function playEveryCategory(lab) {
  lab.dsh.askApproval("s1", crypto.randomUUID());
  lab.dsh.askQuestion("s1", crypto.randomUUID());
  lab.finish("s1");
  lab.dsh.log("s2", turnStart(), turnEnd({ kind: "error", error: { message: "It broke" } }));
  await lab.callsAfter();
}

Deno.test("a push needs the scope to register, the scope of its content, and its switch", async () => {
  await using lab = await startPushLab();
  const [asks, others] = [["approval.required", "question.asked"], ["turn.completed", "session.error"]];
  const cases = [
    [{}, [...asks, ...others]],
    [{ scopes: ["notifications.register"] }, []],
    [{ scopes: ["notifications.register", "sessions.read"] }, others],
    [{ scopes: ["notifications.register", "interactions.respond"] }, asks],
    [{ categories: { "turn.completed": false, "question.asked": true, later: false } }, [...asks, "session.error"]],
  ];
  const phones = await Array.fromAsync(cases, ([fields]) => lab.offlinePhone(fields));
  const narrowed = await lab.offlinePhone();
  await lab.admin.setScopes({ id: narrowed.id, scopes: SCOPES.filter((scope) => scope !== "notifications.register") });
  await playEveryCategory(lab);
  assert.deepEqual([...phones, narrowed].map((phone) => sentTo(lab, phone)), [...cases.map(([, got]) => got), []]);
});

Deno.test("registering again replaces the token and the switches, and they outlive a restart and a new pairing", async () => {
  await using lab = await startPushLab();
  const phone = await lab.onlinePhone({ categories: { "turn.completed": false } });
  assert.partialDeepStrictEqual(phone.socket.welcome.capabilities, { push: true, widgetPush: true });
  const rotated = { token: newToken() };
  assert.deepEqual(await phone.socket.ask("c2s.push.register", { deviceToken: rotated.token }), { enabled: true });
  await phone.pair(await lab.code());
  await lab.restart();
  lab.finish("s1");
  assert.equal(await lab.callsAfter(), 1);
  assert.deepEqual(sentTo(lab, rotated), ["turn.completed"]);
  assert.deepEqual(await lab.pushOf(phone), { alert: "development", widget: null });
});

Deno.test("a token has one owner, and revoking clears both of a device's", async () => {
  await using lab = await startPushLab();
  const widget = { deviceToken: newToken() };
  const before = await lab.onlinePhone();
  await before.socket.ask("c2s.widget.push.register", widget);
  const after = await lab.onlinePhone({ deviceToken: before.token });
  assert.deepEqual(await lab.pushOf(before), { alert: null, widget: "development" });
  await after.socket.ask("c2s.widget.push.register", widget);
  await lab.restart();
  assert.deepEqual(await lab.pushOf(before), { alert: null, widget: null });
  lab.finish("s1");
  assert.equal(await lab.callsAfter(), 1);

  await lab.admin.revoke(after.id);
  await lab.restart();
  await after.pair(await lab.code());
  assert.deepEqual(await lab.pushOf(after), { alert: null, widget: null });
  lab.finish("s1");
  assert.equal(await lab.callsAfter(1000), 1);
});

Deno.test("a phone that answers the ping behind a notice is not pushed, and one with only a widget socket is", async () => {
  await using lab = await startPushLab();
  const [away, awake] = [await lab.offlinePhone(), await lab.onlinePhone()];
  await away.connect({ clientRole: "widget" });
  const pinged = once(awake.socket.ws, "ping");
  lab.finish("s1");
  await pinged;
  const [live] = awake.socket.got("s2c.notify");
  await awake.socket.sync();
  assert.equal(await lab.callsAfter(10_000), 1);
  assert.partialDeepStrictEqual(lab.apple.calls[0], {
    token: away.token,
    body: { notificationId: live.notificationId },
  });
});

for (const viewing of [false, true]) {
  Deno.test(`a phone that was locked ${viewing ? "in the session" : "in the list"} is pushed after 4 s`, async () => {
    await using lab = await startPushLab();
    const phone = await lab.onlinePhone(LOCKED);
    const { cursor } = phone.socket;
    if (viewing) await phone.socket.open("s1");
    lab.finish("s1");
    await once(phone.socket.ws, "ping");
    assert.equal(await lab.callsAfter(3999), 0);
    assert.equal(await lab.callsAfter(1), 1);
    assert.equal((await lab.admin.devices())[0].online, false);
    lab.dsh.askApproval("s1", "a1");
    assert.equal(await lab.callsAfter(), 2, "a socket that is known to be silent is not waited for again");

    const back = await phone.connect({ resumeCursor: cursor });
    await back.next("s2c.resume.done");
    const ids = (notices) => notices.map(({ notificationId }) => notificationId);
    assert.deepEqual(ids(back.got("s2c.notify")), ids(lab.apple.calls.map(({ body }) => body)));
  });
}

Deno.test("only the pong for a notice proves that it arrived: neither other bytes nor an earlier pong do", async () => {
  await using lab = await startPushLab();
  const { socket } = await lab.onlinePhone(LOCKED);
  lab.finish("s1");
  const [first] = await once(socket.ws, "ping");
  lab.finish("s2");
  await once(socket.ws, "ping");
  socket.ws.pong(first);
  for (let waits = 0; waits < 3; waits++) {
    await socket.sync();
    assert.equal(await lab.callsAfter(4000), 0, "a phone that is still sending may have the pong behind its upload");
  }
  assert.equal(await lab.callsAfter(4000), 1);
  assert.equal(lab.apple.calls[0].body.sessionId, "s2");
  await socket.sync();
  assert.equal((await lab.admin.devices())[0].online, true);
});

Deno.test("a notice that is held behind a tail is confirmed only after it has left", async () => {
  await using lab = await startPushLab();
  const { socket } = await lab.onlinePhone();
  const tail = Promise.withResolvers();
  lab.dsh.faults.page = (request, usual) => tail.promise.then(() => usual(request));
  const opened = socket.open("s1");
  await socket.sync();
  const noticesAtPing = once(socket.ws, "ping").then(() => socket.got("s2c.notify").length);
  lab.dsh.log("s1", turnStart());
  lab.finish("s2");
  await socket.sync();
  tail.resolve();
  await opened;
  assert.equal(await noticesAtPing, 1);
});

Deno.test("a socket that closes before its pong, or a bridge that stops, has the notice pushed at once", async () => {
  await using lab = await startPushLab();
  const [leaves, stays] = [await lab.onlinePhone(LOCKED), await lab.onlinePhone(LOCKED)];
  lab.finish("s1");
  leaves.socket.ws.close();
  assert.equal((await lab.apple.next()).token, leaves.token);
  await lab.restart();
  assert.deepEqual(sentTo(lab, stays), ["turn.completed"]);
});

Deno.test("a phone that is back on another socket is not pushed for its dead one", async () => {
  await using lab = await startPushLab();
  const phone = await lab.onlinePhone(LOCKED);
  lab.dsh.askApproval("s1", "a1");
  await once(phone.socket.ws, "ping");
  const back = await phone.connect({ resumeCursor: phone.socket.welcome.cursor });
  await back.next("s2c.notify");
  // The first round trip brings the bridge's ping, and the second makes sure that the bridge has had the pong.
  await back.sync().then(() => back.sync());
  assert.equal(await lab.callsAfter(4000), 0);
  await lab.restart();
  assert.equal(await lab.callsAfter(4000), 0, "nor after a restart");
});

Deno.test("a phone that logs in and then dies is still pushed, after a wait for a pong or for a retry", async () => {
  await using lab = await startPushLab();
  const phone = await lab.onlinePhone(LOCKED);
  const flap = async () =>
    (await phone.connect({ resumeCursor: phone.socket.welcome.cursor }, LOCKED.socketOptions)).sync();
  lab.apple.script.push(refusal(503, "ServiceUnavailable"));
  lab.dsh.askApproval("s1", "a1");
  await lab.callsAfter(3000);
  await flap();
  await lab.callsAfter(1000);
  assert.equal(await lab.callsAfter(8000), 1);
  await lab.callsAfter(15 * 60_000 - 1000);
  await flap();
  await lab.callsAfter(1000);
  assert.equal(await lab.callsAfter(8000), 2);
});

Deno.test("an older notice never arrives after a newer one on a phone that was just locked", async () => {
  await using lab = await startPushLab();
  await lab.onlinePhone(LOCKED);
  for (const [sessionId, text, ms] of [["s2", "other", 3000], ["s1", "older", 2000], ["s1", "newer", 10_000]]) {
    lab.finish(sessionId, text);
    await lab.callsAfter(ms);
  }
  assert.deepEqual(lab.apple.calls.map(({ body }) => body.aps.alert.body), ["other", "older", "newer"]);
});

Deno.test("an ask that came up during a pause is pushed when that ends, once", async () => {
  await using lab = await startPushLab();
  await lab.offlinePhone();
  lab.dsh.askApproval("s1", "before");
  await lab.callsAfter();
  await lab.admin.setPaused(true);
  lab.dsh.askApproval("s1", "during");
  assert.equal(await lab.callsAfter(), 1);
  await lab.admin.setPaused(false);
  await lab.callsAfter();
  assert.deepEqual(lab.apple.calls.map(({ body }) => body.notificationId), ["apr-before", "apr-during"]);
});

const REASONS_NOT_TO_SEND = {
  "the approval was settled": (lab) => lab.dsh.settle("a1"),
  "the device was revoked": (lab, phone) => lab.admin.revoke(phone.id),
  "the device lost its scope": (lab, { id }) => lab.admin.setScopes({ id, scopes: ["notifications.register"] }),
  "connections were paused": (lab) => lab.admin.setPaused(true),
  "the phone came and went": async (lab, phone) => {
    const socket = await phone.connect({ resumeCursor: phone.socket.cursor });
    await socket.next("s2c.notify");
    await eventually(async () => (await lab.pushStatus()).waiting === 0);
    await socket.drop();
    await lab.offline(phone);
  },
};
for (const [reason, happen] of Object.entries(REASONS_NOT_TO_SEND)) {
  Deno.test(`a push is not retried if ${reason} meanwhile`, async () => {
    await using lab = await startPushLab();
    const phone = await lab.offlinePhone();
    lab.apple.script.push(refusal(500, "InternalServerError"));
    lab.dsh.askApproval("s1", "a1");
    assert.equal(await lab.callsAfter(), 1);
    assert.equal((await lab.pushStatus()).waiting, 1);
    await happen(lab, phone);
    assert.equal(await lab.callsAfter(15 * 60_000), 1);
    assert.equal((await lab.pushStatus()).waiting, 0);
  });
}

Deno.test("an approval that is settled during the wait for a pong is not pushed", async () => {
  await using lab = await startPushLab();
  const { socket } = await lab.onlinePhone(LOCKED);
  lab.dsh.askApproval("s1", "a1");
  await once(socket.ws, "ping");
  lab.dsh.settle("a1");
  assert.equal(await lab.callsAfter(4000), 0);
});

Deno.test("an open ask rings once across restarts, and is sent after one if it had not got through", async () => {
  await using lab = await startPushLab();
  await lab.offlinePhone();
  lab.apple.script.push({ status: 200 }, refusal(503, "ServiceUnavailable"));
  lab.dsh.askApproval("s1", "through");
  lab.dsh.askApproval("s1", "stuck");
  await lab.callsAfter();
  await lab.restart();
  await lab.callsAfter();
  await lab.dshDown();
  lab.clock.tick(5000);
  await lab.dshUp();
  await lab.callsAfter();
  assert.deepEqual(lab.apple.calls.map(({ body }) => body.notificationId), ["apr-through", "apr-stuck", "apr-stuck"]);
});

Deno.test("a provider that hangs delays no frame, and a full outbox keeps the approvals", async () => {
  await using lab = await startPushLab();
  await lab.offlinePhone();
  const socket = await lab.connect();
  const hang = Promise.withResolvers();
  lab.apple.script.push(hang.promise);
  lab.finish("s1", "first");
  await lab.apple.next();
  lab.finish("s2", "dropped");
  await socket.sync();
  for (let index = 0; index < 600; index++) lab.dsh.askApproval("s1", `a${index}`);
  // The clock stands still, so a frame that waited for the provider would never come.
  await socket.next("s2c.notify", ({ notificationId }) => notificationId === "apr-a599");
  assert.partialDeepStrictEqual(await lab.pushStatus(), {
    waiting: 512,
    lastFailure: { message: "More than 512 notifications were waiting, so one was dropped." },
  });
  assert.equal(lab.logged.filter((line) => line.includes("More than 512")).length, 1);
  for (let index = 0; index < 599; index++) lab.dsh.settle(`a${index}`);
  hang.resolve();
  await eventually(async () => (await lab.pushStatus()).waiting === 0);
  assert.deepEqual(lab.apple.calls.slice(1).map(({ body }) => body.notificationId), ["apr-a599"]);
});

Deno.test("with push off, a registration is refused and nothing is kept", async () => {
  await using lab = await startLab({ push: undefined });
  const socket = await lab.connect();
  for (const type of ["c2s.push.register", "c2s.widget.push.register"]) {
    assert.equal(await socket.refusal(type, { deviceToken: newToken(), enrollKey: "a key" }), "E_UNSUPPORTED");
  }
  assert.deepEqual((await lab.admin.devices())[0].push, { alert: null, widget: null });
  await assert.rejects(lab.admin.testPush(), /--no-push/);
});
