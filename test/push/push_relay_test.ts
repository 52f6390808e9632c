import assert from "node:assert/strict";
import { HOUR, MINUTE } from "../../src/runtime/clock.ts";
import { newToken, startPushLab } from "../../testkit/bridge/push_lab.ts";
import { ENROLL_KEY, startPushRelay } from "../../testkit/push/push_relay.ts";

const [ENROLL, PUSH] = ["/v1/enroll", "/v1/push"];
const register = (socket, enrollKey) => socket.request("c2s.push.register", { deviceToken: newToken(), enrollKey });
const codeOf = ({ payload }) => payload.code ?? payload;
const answer = (outcome, reason) => ({ status: 200, body: { outcome, reason } });

async function enrolled(options) {
  const lab = await startPushLab({ viaRelay: true, ...options });
  lab.phone = await lab.offlinePhone({ enrollKey: ENROLL_KEY });
  return lab;
}

Deno.test("the relay is not contacted until an app brings a key, and then push turns on and stays on", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  assert.partialDeepStrictEqual(socket.welcome.capabilities, { push: false, widgetPush: false });
  assert.equal(codeOf(await register(socket)), "E_UNSUPPORTED");
  lab.finish("s1");
  assert.equal(await lab.callsAfter(10_000), 0);

  const replies = await Promise.all([register(socket, ENROLL_KEY), register(socket, ` ${ENROLL_KEY}\n`)]);
  assert.deepEqual(replies.map(codeOf), [{ enabled: true }, { enabled: true }]);
  assert.equal(lab.logged.filter((line) => /third party.*--no-push-preview/.test(line)).length, 1);
  await lab.restart();
  const again = await phone.connect();
  assert.partialDeepStrictEqual(again.welcome.capabilities, { push: true, widgetPush: true });
  await again.ask("c2s.widget.push.register", { deviceToken: "ab".repeat(32), enrollKey: ENROLL_KEY });
  lab.dsh.askApproval("s1", "a1");
  await again.next("s2c.notify");
  await again.sync();
  await lab.callsAfter(1000);
  assert.deepEqual(lab.relay.paths(), [ENROLL, PUSH]);
  assert.partialDeepStrictEqual(lab.relay.calls[1], {
    accepted: true,
    body: { deviceToken: "ab".repeat(32), environment: "development", notification: { kind: "widget" } },
  });
  for (const secret of [ENROLL_KEY, ...lab.relay.issued]) {
    assert(!JSON.stringify([lab.logged, await lab.admin.status(), again.frames]).includes(secret));
  }
});

Deno.test("a notice reaches the relay with its preview, or with none", async () => {
  for (
    const [preview, title, body] of [[true, "Finished: Title of s1", "Done"], [
      false,
      "Finished",
      "Open the app to read the reply.",
    ]]
  ) {
    await using lab = await enrolled({ preview });
    const socket = await lab.connect();
    lab.finish("s1");
    const { ts: _, ...live } = await socket.next("s2c.notify");
    assert.deepEqual((await lab.relay.next(({ accepted }) => accepted)).body, {
      deviceToken: lab.phone.token,
      environment: "production",
      notification: { ...live, title, body },
    });
    assert.equal(live.body, "Done");
    assert.equal(lab.logged.filter((line) => line.includes("It sees their previews")).length, Number(preview));
  }
});

Deno.test("a refused key is tried once a minute, and neither keeps out nor pushes out the right one", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  for (let times = 0; times < 3; times++) assert.equal(codeOf(await register(socket, "wrong")), "E_UNSUPPORTED");
  assert.equal(await lab.callsAfter(), 1);
  assert.match((await lab.pushStatus()).lastFailure.message, /403.*enrolment key/);
  assert.deepEqual(codeOf(await register(socket, ENROLL_KEY)), { enabled: true });
  for (const key of "abcde") await register(socket, key);
  lab.relay.issued.clear();
  assert.equal((await lab.admin.testPush())[0].sent, true);
  assert.deepEqual(lab.relay.paths(), [ENROLL, ENROLL, PUSH, ENROLL, PUSH]);
});

Deno.test("however many keys are brought, the relay is asked three times a minute", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const socket = await lab.connect();
  for (const key of "abcdefgh") await register(socket, key);
  assert.equal(await lab.callsAfter(), 3);
});

Deno.test("a relay that was down at registration is enrolled with a minute later, by the notice that needs it", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  lab.relay.script.push({ status: 503 });
  assert.equal(codeOf(await register(socket, ENROLL_KEY)), "E_UNSUPPORTED");
  await socket.drop();
  await lab.offline(phone);
  lab.dsh.askApproval("s1", "a1");
  assert.deepEqual([await lab.callsAfter(MINUTE - 1), await lab.callsAfter(1)], [1, 3]);
  assert.equal(lab.relay.calls[2].accepted, true);
});

Deno.test("a relay that hangs at enrolment delays no other request, and the app has its answer in 10 s", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const socket = await lab.connect();
  lab.relay.script.push(() => {});
  const reply = register(socket, ENROLL_KEY);
  await lab.relay.next();
  await socket.sync();
  lab.clock.tick(10_000);
  assert.equal(codeOf(await reply), "E_UNSUPPORTED");
});

Deno.test("a 401 enrols again under the same client id, and a second in a row backs off", async () => {
  await using lab = await enrolled();
  await lab.restart();
  lab.relay.issued.clear();
  lab.finish("s1");
  await lab.callsAfter();
  assert.deepEqual(lab.relay.paths(), [ENROLL, PUSH, ENROLL, PUSH]);
  assert.deepEqual(lab.relay.calls[2].body, lab.relay.calls[0].body);
  assert.equal((await lab.pushStatus()).lastFailure, null);

  lab.relay.script.push({ status: 401 }, undefined, { status: 401 });
  lab.finish("s1");
  lab.finish("s2");
  assert.deepEqual([await lab.callsAfter(MINUTE - 1), await lab.callsAfter(1)], [7, 10]);
});

Deno.test("an approval that is settled while the bridge enrols again is not sent", async () => {
  await using lab = await enrolled();
  const slow = Promise.withResolvers();
  lab.relay.issued.clear();
  lab.relay.script.push(slow.promise);
  lab.dsh.askApproval("s1", "a1");
  await lab.relay.next(() => lab.relay.calls.length === 3);
  lab.dsh.settle("a1");
  slow.resolve();
  assert.equal(await lab.callsAfter(MINUTE), 3);
});

Deno.test("a 429 or a 503 holds every push for as long as the relay asks, in seconds or by a date", async () => {
  await using lab = await enrolled();
  await lab.offlinePhone();
  const byDate = { "date": "Sat, 01 Jan 2000 00:00:00 GMT", "retry-after": "Sat, 01 Jan 2000 00:01:30 GMT" };
  for (const status of [429, 503]) {
    for (const headers of [{ "retry-after": "90" }, byDate]) {
      const before = await lab.callsAfter();
      lab.relay.script.push({ status, headers });
      lab.finish("s1");
      assert.deepEqual([await lab.callsAfter(89_999), await lab.callsAfter(1)], [before + 1, before + 3]);
    }
  }
});

Deno.test("a failed enrolment is not tried again before the time that the relay names", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  const socket = await lab.connect();
  lab.relay.script.push({ status: 429, headers: { "retry-after": "300" } });
  for (const [ms, expected] of [[0, "E_UNSUPPORTED"], [299_999, "E_UNSUPPORTED"], [1, { enabled: true }]]) {
    lab.clock.jump(ms);
    assert.deepEqual(codeOf(await register(socket, ENROLL_KEY)), expected);
  }
  assert.deepEqual(lab.relay.paths(), [ENROLL, ENROLL]);
});

Deno.test("an ask that replaces another on the phone says how many wait, and the other comes back after it", async () => {
  await using lab = await enrolled();
  let seen = await lab.callsAfter();
  async function pushedAfter(ms) {
    await lab.callsAfter(ms);
    const calls = lab.relay.calls.slice(seen, seen = lab.relay.calls.length);
    return calls.map(({ body: { notification } }) => `${notification.notificationId} ${notification.title}`);
  }
  const asks = [
    [() => lab.dsh.askApproval("s1", "a1"), "apr-a1 Approval needed"],
    [() => lab.dsh.askQuestion("s1", "q1"), "q-q1 Question"],
    [() => lab.dsh.askApproval("s2", "b1"), "apr-b1 Approval needed"],
    [() => lab.dsh.askApproval("s1", "a2"), "apr-a2 Approval needed (2 waiting)"],
    [() => lab.dsh.askApproval("s1", "a3"), "apr-a3 Approval needed (3 waiting)"],
    [() => lab.dsh.askApproval("s1", "a4"), "apr-a4 Approval needed (4 waiting)"],
    [() => lab.dsh.askQuestion("s1", "q2"), "q-q2 Question (2 waiting)"],
  ];
  for (const [ask, pushed] of asks) {
    ask();
    assert.deepEqual(await pushedAfter(), [pushed]);
  }
  // The phone still shows an open ask of each kind and session.
  for (const id of ["a1", "b1", "q1"]) lab.dsh.settle(id);
  assert.deepEqual(await pushedAfter(MINUTE), []);
  // The phone answers from the notification, and stays connected for a while.
  const socket = await lab.phone.connect();
  lab.dsh.settle("a4");
  assert.deepEqual(await pushedAfter(5000), []);
  await socket.drop();
  await lab.offline(lab.phone);
  assert.deepEqual(await pushedAfter(5000), ["apr-a3 Approval needed (2 waiting)"]);
  // A turn is stopped.
  lab.dsh.settle("a3");
  assert.deepEqual(await pushedAfter(1000), []);
  lab.dsh.settle("a2");
  assert.deepEqual(await pushedAfter(MINUTE), []);
});

const ANSWERS = [
  ["Unregistered", answer("invalid-token", "Unregistered"), { alert: null }],
  ["BadDeviceToken", answer("invalid-token", "BadDeviceToken"), {}],
  ["invalid-token with no reason", answer("invalid-token"), {}],
  ["Apple's outage", answer("failed", "ServiceUnavailable"), { retryMs: 15 * MINUTE }],
  ["a failure in free text", answer("failed", "\x1b[2J socket hang up"), { retryMs: MINUTE }],
  ["a failure in one word", answer("failed", "ECONNRESET"), { retryMs: MINUTE }],
  ["PayloadTooLarge", answer("failed", "PayloadTooLarge"), {}],
  ["a 502", { status: 502, body: "<html>" }, { retryMs: 5000 }],
  ["a 400", { status: 400 }, {}],
  ["a page instead of an answer", { status: 200, body: "<html>" }, {}],
  ["a redirect", { status: 307, headers: { location: "/elsewhere" } }, {}],
];
for (const [name, reply, { alert = "production", retryMs }] of ANSWERS) {
  Deno.test(`from the relay, ${name} ${retryMs ? "is retried" : alert ? "is final" : "forgets the token"}`, async () => {
    await using lab = await enrolled();
    lab.relay.script.push(reply);
    lab.finish("s1");
    assert.equal(await lab.callsAfter((retryMs ?? HOUR / 2) - 1), 2);
    assert.equal(await lab.callsAfter(1), retryMs ? 3 : 2);
    assert.equal((await lab.pushOf(lab.phone)).alert, alert);
    assert.match((await lab.pushStatus()).lastFailure.message, /^(Apple|The push relay) [ -~]+$/);
  });
}

Deno.test("another relay is shown neither the credential nor the key of the first", async () => {
  await using lab = await enrolled();
  using other = await startPushRelay();
  Object.assign(lab.address, { url: new URL(other.url), caCerts: [other.cert] });
  await lab.restart();
  lab.finish("s1");
  await lab.callsAfter(MINUTE);
  assert.deepEqual([other.calls, (await lab.pushStatus()).ready], [[], false]);
});
