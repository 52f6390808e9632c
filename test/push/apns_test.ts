import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { HOUR, MINUTE } from "../../src/runtime/clock.ts";
import { startPushLab } from "../../testkit/bridge/push_lab.ts";
import { toolCall, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { APPLE, refusal } from "../../testkit/push/apns.ts";

const hex = (text) => createHash("sha256").update(text).digest("hex");
const failure = async (lab) => (await lab.pushStatus()).lastFailure?.message;

/** A lab with one offline phone, whose first push has had `replies`. */
async function afterReplies(...replies) {
  const lab = await startPushLab();
  lab.phone = await lab.offlinePhone();
  lab.apple.script.push(...replies);
  lab.finish("s1");
  await lab.callsAfter();
  return lab;
}

Deno.test("no half of a surrogate pair is pushed to Apple", async () => {
  await using lab = await startPushLab();
  await lab.offlinePhone();
  lab.dsh.askQuestion("s1", "id\ud83d", "Which \ud83d?");
  const { aps, notificationId } = (await lab.apple.next()).body;
  assert.deepEqual([aps.alert.body, notificationId], ["Which \ufffd?", "q-id\ufffd"]);
});

Deno.test("an approval has the headers and the keys that the iOS app reads", async () => {
  await using lab = await startPushLab();
  const { token } = await lab.offlinePhone();
  const { audience } = await lab.admin.status();
  lab.dsh.log("s1", turnStart(), toolCall("c1", "rm *.tmp"));
  lab.dsh.askApproval("s1", "a1", "c1");
  const { path, headers, body } = await lab.apple.next();
  const name = `${audience}:apr-a1`;
  assert.equal(path, `/3/device/${token}`);
  assert.partialDeepStrictEqual({ ...headers }, {
    "apns-topic": APPLE.topic,
    "apns-push-type": "alert",
    "apns-priority": "10",
    "apns-expiration": String(lab.clock.now() / 1000 + 3600),
    "apns-collapse-id": `${name.replaceAll("_", "").slice(0, 51)}:${hex(name).slice(0, 12)}`,
  });
  assert.deepEqual(body, {
    aps: {
      alert: { title: "Approval needed", body: "bash: rm *.tmp" },
      sound: "default",
      category: "approval.required",
      "mutable-content": 1,
      "thread-id": hex(`${audience}:s1`),
      "interruption-level": "time-sensitive",
    },
    hostAudience: audience,
    sessionId: "s1",
    notificationId: "apr-a1",
    kind: "approval.required",
    toolName: "bash",
    detail: "rm *.tmp",
  });
  lab.finish("s1");
  assert(!("interruption-level" in (await lab.apple.next()).body.aps));
});

Deno.test("each environment has one connection, which is replaced after a GOAWAY", async () => {
  await using lab = await startPushLab();
  const phones = await Array.fromAsync(
    ["production", "development", "production", "development"],
    (environment) => lab.offlinePhone({ environment }),
  );
  lab.finish("s1");
  lab.finish("s2");
  assert.equal(await lab.callsAfter(), 8);
  const used = phones.map(({ token }) =>
    lab.apple.calls.filter((call) => call.token === token).map((c) => c.connection)
  );
  const [[production], [development]] = used;
  assert.deepEqual(used.flat(), [0, 1, 0, 1].flatMap((index) => Array(2).fill([production, development][index])));
  assert.deepEqual([production + development, lab.apple.connections.length], [1, 2]);

  await Promise.all(lab.apple.connections.map((connection) => connection.close()));
  lab.finish("s1");
  assert.equal(await lab.callsAfter(1000), 12);
  assert.equal(lab.apple.connections.length, 4);
});

Deno.test("the provider token is renewed inside Apple's window, also across sleep and a clock that is set back", async () => {
  await using lab = await afterReplies();
  for (let minutes = 0; minutes < 200; minutes += 5) {
    lab.finish("s1");
    await lab.callsAfter(5 * MINUTE);
  }
  assert.equal(new Set(lab.apple.calls.map(({ login }) => login.signature)).size, 5);
  for (const ms of [8 * HOUR, -25 * MINUTE]) {
    lab.clock.jump(ms);
    lab.finish("s1");
    await lab.callsAfter();
  }
  assert.deepEqual([lab.apple.calls.length, await failure(lab)], [43, undefined]);
});

Deno.test("an expired provider token is replaced at once, but only once if that does not help", async () => {
  await using lab = await afterReplies();
  lab.clock.tick(1000);
  lab.apple.expireLogin();
  lab.finish("s1");
  assert.deepEqual([await lab.callsAfter(), await failure(lab)], [3, undefined]);
  const [, expired, again] = lab.apple.calls;
  assert.notEqual(again.login.iat, expired.login.iat);
  assert.equal(again.headers["apns-id"], expired.headers["apns-id"]);

  for (let times = 0; times < 3; times++) lab.apple.expireLogin();
  lab.finish("s1");
  lab.finish("s2");
  assert.equal(await lab.callsAfter(30 * MINUTE), 6);
  assert.equal(lab.apple.calls[5].login.signature, lab.apple.calls[4].login.signature);
  assert.match(await failure(lab), /403 ExpiredProviderToken.*clock/);
});

Deno.test("a fault of the token, the request or the setup is reported and not retried, and the token is kept", async () => {
  await using lab = await afterReplies();
  const faults = {
    400: "BadDeviceToken DeviceTokenNotForTopic BadCollapseId BadExpirationDate BadMessageId BadPriority BadTopic " +
      "DuplicateHeaders InvalidPushType MissingDeviceToken MissingTopic PayloadEmpty TopicDisallowed NotYetInvented",
    403: "InvalidProviderToken MissingProviderToken BadEnvironmentKeyIdInToken BadCertificate " +
      "BadCertificateEnvironment Forbidden",
    404: "BadPath",
    405: "MethodNotAllowed",
    413: "PayloadTooLarge",
  };
  for (const [status, reasons] of Object.entries(faults)) {
    for (const reason of reasons.split(" ")) {
      const before = lab.apple.calls.length;
      lab.apple.script.push(refusal(Number(status), reason));
      lab.finish("s1");
      assert.equal(await lab.callsAfter(30 * MINUTE), before + 1, reason);
      assert.match(await failure(lab), new RegExp(`^Apple answered ${status} ${reason}\\. \\w`));
    }
  }
  assert.equal(lab.apple.connections.length, 1);
});

for (const reason of ["Unregistered", "ExpiredToken"]) {
  Deno.test(`${reason} forgets the token, unless it was registered after Apple's timestamp`, async () => {
    await using lab = await afterReplies();
    for (const [offset, alert] of [[-1, "production"], [0, null]]) {
      lab.apple.script.push(refusal(410, reason, { timestamp: lab.clock.now() + offset }));
      lab.finish("s1");
      await lab.callsAfter();
      await lab.restart();
      assert.equal((await lab.pushOf(lab.phone)).alert, alert);
    }
  });
}

Deno.test("a late 410 does not take the token that has replaced the dead one", async () => {
  await using lab = await afterReplies();
  const late = Promise.withResolvers();
  lab.apple.script.push(late.promise);
  lab.finish("s2");
  await lab.apple.next(({ body }) => body.sessionId === "s2");
  await (await lab.phone.connect()).ask("c2s.push.register", { deviceToken: "ab".repeat(32) });
  late.resolve(refusal(410, "Unregistered", { timestamp: lab.clock.now() + 1 }));
  await lab.callsAfter();
  assert.equal((await lab.pushOf(lab.phone)).alert, "development");
});

const RETRIES = [
  [refusal(400, "IdleTimeout"), 1000, { connections: 2 }],
  [refusal(403, "UnrelatedKeyIdInToken"), 1000, { connections: 2 }],
  [refusal(429, "TooManyRequests"), 30_000],
  [refusal(429, "TooManyProviderTokenUpdates"), MINUTE],
  [refusal(500, "InternalServerError"), 15 * MINUTE],
  [refusal(503, "ServiceUnavailable"), 15 * MINUTE],
  [refusal(503, "Shutdown"), 15 * MINUTE, { connections: 2 }],
  [{ ...refusal(503, "ServiceUnavailable"), headers: { "retry-after": "5" } }, 5000],
  [{ status: 502, body: "<html>".repeat(100_000) }, 15 * MINUTE],
];
for (const [reply, ms, { connections = 1 } = {}] of RETRIES) {
  Deno.test(`${reply.body.reason ?? reply.status} is retried after ${ms / 1000} s, with the same login`, async () => {
    await using lab = await afterReplies(reply);
    assert.deepEqual([await lab.callsAfter(ms - 1), await lab.callsAfter(1), await lab.callsAfter(HOUR)], [1, 2, 2]);
    const [first, second] = lab.apple.calls;
    assert.deepEqual([second.body, second.login], [first.body, first.login]);
    assert.equal(lab.apple.connections.length, connections);
  });
}

Deno.test("TooManyRequests holds back that device and no other", async () => {
  await using lab = await afterReplies(refusal(429, "TooManyRequests"));
  const other = await lab.offlinePhone();
  lab.dsh.askApproval("s2", "a1");
  assert.equal(await lab.callsAfter(29_999), 2);
  assert.equal(lab.apple.calls[1].token, other.token);
  assert.equal(await lab.callsAfter(1), 4);
});

Deno.test("a newer notice replaces an older one that waits, and does not wait for Apple's 15 minutes", async () => {
  await using lab = await afterReplies(refusal(500, "InternalServerError"));
  lab.finish("s1", "Newer");
  assert.deepEqual([await lab.callsAfter(), await lab.callsAfter(HOUR)], [2, 2]);
  assert.equal(lab.apple.calls[1].body.aps.alert.body, "Newer");
});

Deno.test("retries end: after twelve attempts, four that may have rung, or an hour", async () => {
  await using broken = await afterReplies(...Array(20).fill((connection) => connection.destroy()));
  for (let minutes = 0; minutes < 30; minutes++) await broken.callsAfter(MINUTE);
  assert.equal(broken.apple.calls.length, 4);
  for (const [reply, attempts] of [[refusal(400, "IdleTimeout"), 12], [refusal(503, "ServiceUnavailable"), 3]]) {
    await using lab = await afterReplies(...Array(20).fill(reply));
    for (let minutes = 0; minutes < 90; minutes++) await lab.callsAfter(MINUTE);
    assert.deepEqual([lab.apple.calls.length, (await lab.pushStatus()).waiting], [attempts, 0]);
    assert.equal(lab.logged.filter((line) => line.includes(reply.body.reason)).length, 1);
  }
});

Deno.test("a connection that gives no answer in 10 s, or breaks, is replaced", async () => {
  await using lab = await afterReplies();
  lab.apple.script.push(() => {}, (connection) => connection.destroy());
  lab.finish("s2");
  await lab.apple.next(({ body }) => body.sessionId === "s2");
  lab.clock.tick(10_000);
  assert.equal(await eventually(() => failure(lab)), `Cannot reach ${lab.apple.url}: no answer in 10 s.`);
  assert.equal(await lab.callsAfter(1000), 3);
  assert.equal(await lab.callsAfter(8000), 4);
  assert.deepEqual(lab.apple.calls.map(({ connection }) => connection), [0, 0, 1, 2]);
  assert(!lab.logged.join().includes(lab.phone.token));
});

Deno.test("a provider that is down or has an unknown certificate is named, without the device's token", async () => {
  await using lab = await afterReplies();
  lab.address.caCerts = [];
  await lab.restart();
  const [untrusted] = await lab.admin.testPush();
  assert.match(untrusted.message, /^Cannot reach https:\/\/127\.0\.0\.1:\d+: invalid peer certificate/);
  const closed = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  closed.close();
  lab.address.url = new URL(`https://127.0.0.1:${closed.addr.port}`);
  await lab.restart();
  const [down] = await lab.admin.testPush();
  assert.match(down.message, /^Cannot reach https:\/\/127\.0\.0\.1:\d+: .*refused/);
  lab.finish("s1");
  for (let minutes = 0; minutes < 10; minutes++) await lab.callsAfter(MINUTE);
  assert.equal((await lab.pushStatus()).waiting, 1, "a request that never left is tried more than four times");
  assert(!(untrusted.message + down.message).includes(lab.phone.token));
});

Deno.test("a key for the other environment is called that, in either of Apple's spellings", async () => {
  await using lab = await afterReplies();
  for (const reason of ["BadEnvironmentKeyIdInToken", "BadEnvironmentKeyInToken"]) {
    lab.apple.script.push(refusal(403, reason));
    lab.finish("s1");
    await lab.callsAfter();
    assert.match(await failure(lab), new RegExp(`${reason}. The key is not allowed in this device's environment`));
  }
});

Deno.test("each ask of a session has a collapse id of its own, and its finished turns share one", async () => {
  await using lab = await afterReplies();
  const before = await lab.callsAfter();
  for (const round of [1, 2]) {
    lab.dsh.askApproval("s1", `a${round}`);
    lab.dsh.askQuestion("s1", `q${round}`);
    lab.finish("s1");
    await lab.callsAfter();
  }
  const calls = Object.groupBy(lab.apple.calls.slice(before), ({ body }) => body.kind);
  const counts = ["approval.required", "question.asked", "turn.completed"]
    .map((kind) => [calls[kind].length, new Set(calls[kind].map(({ headers }) => headers["apns-collapse-id"])).size]);
  assert.deepEqual(counts, [[2, 2], [2, 2], [2, 1]]);
  lab.dsh.settle("a2");
  assert.equal(await lab.callsAfter(MINUTE), before + 6);
});
