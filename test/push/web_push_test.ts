import assert from "node:assert/strict";
import { WebPush } from "../../src/push/web_push.ts";
import { MINUTE } from "../../src/runtime/clock.ts";
import { NO_PROVIDER } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { webPushTo } from "../../testkit/bridge/push_lab.ts";
import { reply, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";

/** A browser that has subscribed and gone, on a bridge whose push relay has never been enrolled with. */
async function subscribed(parts, { preview = true, ...fields } = {}) {
  const service = parts.use(await startWebPushService());
  const lab = parts.use(await startLab({ push: webPushTo(service, { preview }) }));
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  const registration = { ...service.subscription, appUrl: "https://desk.example.org/x", ...fields };
  assert.deepEqual(await socket.ask("c2s.webPush.register", registration), { enabled: true });
  await socket.drop();
  await lab.offline(phone);
  const status = async () => (await lab.admin.status()).push;
  return { service, lab, phone, registration, status, welcome: socket.welcome };
}

Deno.test("a browser that is away gets an encrypted push, under a key that outlasts a restart", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab, welcome } = await subscribed(parts, { categories: { "session.error": false } });
  await lab.restart();
  lab.dsh.log("s2", turnStart(), turnEnd({ kind: "error", error: { message: "Muted" } }));
  lab.dsh.log("s1", turnStart(), reply("全部 done"), turnEnd());
  const { path, headers, key, claims, payload } = await service.next();
  assert.deepEqual([path, key, welcome.capabilities.webPush], ["/send/secret-id?x=1", welcome.webPushKey, true]);
  assert.deepEqual(claims, {
    aud: service.url,
    sub: "https://desk.example.org",
    exp: lab.clock.now() / 1000 + 12 * 3600,
  });
  assert.partialDeepStrictEqual({ ...headers }, { "content-encoding": "aes128gcm", ttl: "3600", urgency: "high" });
  assert.match(headers.topic, /^[\w-]{32}$/);
  const notification = {
    title: "Finished: Title of s1",
    body: "全部 done",
    navigate: "https://desk.example.org/#s/s1",
  };
  assert.partialDeepStrictEqual(payload, { web_push: 8030, notification, sessionId: "s1", category: "turn.completed" });
});

Deno.test("no half of a surrogate pair is pushed to a browser", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab } = await subscribed(parts);
  lab.dsh.askQuestion("s1", "id\ud83d", "Which \ud83d?");
  const { notification, notificationId } = (await service.next()).payload;
  assert.deepEqual([notification.body, notificationId], ["Which \ufffd?", "q-id\ufffd"]);
});

Deno.test("--no-push-preview holds for browsers, and a local address is not given as the contact", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab } = await subscribed(parts, { preview: false, appUrl: "https://127.0.0.1:3098" });
  lab.dsh.log("s1", turnStart(), reply("Secret"), turnEnd());
  const { payload, claims } = await service.next();
  assert.doesNotMatch(JSON.stringify(payload), /Secret|Title of/);
  assert.match(claims.sub, /^mailto:/);
});

Deno.test("a push is retried after a fault, and a subscription that has ended is forgotten", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab, status } = await subscribed(parts);
  service.script.push({ status: 503 }, { status: 410 });
  lab.dsh.askQuestion("s1", "q1");
  await eventually(async () => /503/.test((await status()).lastFailure?.message));
  lab.clock.tick(5000);
  await eventually(async () => (await lab.admin.devices())[0].push.alert === null);
  assert.deepEqual([service.calls.length, (await status()).waiting], [2, 0]);
  assert.doesNotMatch(lab.logged.join(), /secret-id/);
});

Deno.test("a registration is checked, can be tested, and can be taken back", async () => {
  await using parts = new AsyncDisposableStack();
  const { lab, phone, registration } = await subscribed(parts);
  assert.partialDeepStrictEqual(await lab.admin.testPush(), [{ sent: true }]);
  const socket = await phone.connect();
  const codeOf = async (socket, fields) =>
    (await socket.ask("c2s.webPush.register", { ...registration, ...fields }, "s2c.error")).code;
  assert.equal(await codeOf(socket, { endpoint: `${NO_PROVIDER}/x` }), "E_UNSUPPORTED");
  assert.equal(await codeOf(socket, { keys: { ...registration.keys, p256dh: `B${"A".repeat(86)}` } }), "E_PROTOCOL");
  assert.equal(await codeOf(socket, { appUrl: "javascript:1" }), "E_PROTOCOL");
  assert.equal(await codeOf(await lab.connect(["sessions.read"])), "E_FORBIDDEN");
  assert.deepEqual(await socket.ask("c2s.webPush.unregister"), { enabled: false });
  assert.equal((await lab.admin.devices()).find(({ deviceId }) => deviceId === phone.id).push.alert, null);
});

Deno.test("only the browsers' own push services are allowed", async () => {
  // Nothing is sent: `allows` only checks the address.
  const webPush = await WebPush.load({ store: { get() {}, commit() {} } });
  const known = [
    "fcm.googleapis.com",
    "web.push.apple.com",
    "updates.push.services.mozilla.com",
    "wns2-by3p.notify.windows.com",
  ];
  for (const host of known) assert(webPush.allows(`https://${host}/x`), host);
  const others = [
    "fcm.googleapis.com.example.org",
    "notpush.apple.com",
    "storage.googleapis.com",
    "fcm.googleapis.com:8443",
    "a@fcm.googleapis.com",
    "127.0.0.1",
  ];
  for (const url of ["", "http://fcm.googleapis.com/x", ...others.map((host) => `https://${host}/x`)]) {
    assert(!webPush.allows(url), url);
  }
});

Deno.test("the push for a turn's end says whether an ask of the session still waits", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab } = await subscribed(parts, { categories: { "question.asked": false } });
  lab.dsh.askQuestion("s1", "e1");
  for (const [sessionId, hasOpenAsks] of [["s1", true], ["s2", undefined]]) {
    lab.dsh.log(sessionId, turnStart(), turnEnd());
    assert.equal((await service.next()).payload.hasOpenAsks, hasOpenAsks);
  }
});

Deno.test("a name that only a private network knows is not given as the contact", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab, phone, registration } = await subscribed(parts);
  const socket = await phone.connect();
  const privateNames = ["mac.local:3098", "desk.localhost", "desk.home.arpa", "nas.lan", "desk.internal", "desk"];
  const publicNames = ["local.example.org:3098", "desk.tail1234.ts.net"];
  for (const name of [...privateNames, ...publicNames]) {
    await socket.ask("c2s.webPush.register", { ...registration, appUrl: `https://${name}` });
    // A new JWT is signed after six hours.
    lab.clock.jump(360 * MINUTE);
    await lab.admin.testPush();
    const expected = publicNames.includes(name) ? `https://${name}` : "mailto:web-push@example.com";
    assert.equal((await service.next()).claims.sub, expected);
  }
});

Deno.test("a service that throttles or fails is left alone for as long as it asks", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab, status } = await subscribed(parts);
  const byDate = { "date": "Sat, 01 Jan 2000 00:00:00 GMT", "retry-after": "Sat, 01 Jan 2000 00:02:00 GMT" };
  const cases = [[406, {}, MINUTE], [429, byDate, 2 * MINUTE], [503, { "retry-after": "40" }, 40_000]];
  for (const [code, headers, ms] of cases) {
    service.script.push({ status: code, headers });
    lab.dsh.askQuestion("s1", `q${code}`);
    await eventually(async () => (await status()).lastFailure?.message.includes(code));
    await service.next();
    const failedAt = lab.clock.now();
    lab.clock.tick(ms);
    // The time to live is an hour from the first attempt, so it tells when the second was made.
    assert.equal(3600 - Number((await service.next()).headers.ttl), ms / 1000);
    await eventually(async () => (await status()).lastSentAt === failedAt + ms);
  }
});

Deno.test("each ask has a topic and a tag of its own, and Safari's worker is given all that it needs", async () => {
  await using parts = new AsyncDisposableStack();
  const { service, lab } = await subscribed(parts, { preferences: { soundEnabled: false } });
  const finish = () => lab.dsh.log("s1", turnStart(), turnEnd());
  const asks = ["1", "2"].flatMap((
    n,
  ) => [() => lab.dsh.askApproval("s1", `a${n}`), () => lab.dsh.askQuestion("s1", n)]);
  const calls = await Array.fromAsync([...asks, finish, finish], (act) => (act(), service.next()));
  const tags = calls.map(({ payload }) => payload.notification.tag);
  assert.deepEqual(calls.map(({ headers }) => headers.topic), tags);
  assert.deepEqual(tags.map((tag) => tags.indexOf(tag)), [0, 1, 2, 3, 4, 4]);
  assert.deepEqual(calls.map(({ payload }) => payload.notification.silent), [false, false, false, false, true, true]);
  const data = { category: "approval.required", notificationId: "apr-a1", isAsk: true };
  assert.partialDeepStrictEqual(calls[0].payload, { mutable: true, notification: { mutable: true, data } });
  assert.equal(calls[4].payload.notification.data.hasOpenAsks, true);
});
