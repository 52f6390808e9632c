import assert from "node:assert/strict";
import { DAY, MINUTE } from "../../src/runtime/clock.ts";
import { newToken, startPushLab } from "../../testkit/bridge/push_lab.ts";
import { APPLE, refusal } from "../../testkit/push/apns.ts";

async function withWidget() {
  const lab = await startPushLab();
  const phone = await lab.pairPhone();
  const deviceToken = newToken();
  let asOfSeq = 0;
  const project = (values) =>
    lab.dsh.emit({ type: "projection", sessionId: "s1", projections: { asOfSeq: ++asOfSeq, values } });
  Object.assign(lab, {
    phone,
    deviceToken,
    project,
    rename(title = crypto.randomUUID()) {
      project({ title });
      // The list reports a change after 100 ms.
      lab.clock.tick(100);
    },
    async register() {
      const widget = await phone.connect({ clientRole: "widget" });
      assert.deepEqual(await widget.ask("c2s.widget.push.register", { deviceToken }), { enabled: true });
      await widget.drop();
    },
  });
  await lab.register();
  return lab;
}

Deno.test("a widget push has no content, and goes out while the phone is online too", async () => {
  await using lab = await withWidget();
  await lab.phone.connect();
  lab.dsh.askApproval("s1", "a1");
  assert.equal(await lab.callsAfter(1000), 1);
  const [{ token, headers, bytes }] = lab.apple.calls;
  assert.deepEqual([token, String(bytes)], [lab.deviceToken, '{"aps":{"content-changed":true}}']);
  assert.partialDeepStrictEqual({ ...headers }, {
    "apns-push-type": "widgets",
    "apns-topic": `${APPLE.topic}.push-type.widgets`,
    "apns-priority": "5",
    "apns-collapse-id": "widget-overview",
  });
});

Deno.test("nothing is sent for tokens, usage figures, the same title, or a restart of either program", async () => {
  await using lab = await withWidget();
  lab.dsh.stream("s1").say("text");
  lab.project({ tokenUsage: { outputTokens: 5 } });
  lab.rename("Title of s1");
  assert.equal(await lab.callsAfter(MINUTE), 0);
  await lab.dshDown();
  await lab.callsAfter(MINUTE);
  await lab.dshUp();
  assert.equal(await lab.callsAfter(MINUTE), 0);
  await lab.restart();
  assert.equal(await lab.callsAfter(MINUTE), 0);

  await lab.stop();
  lab.dsh.sessions.pop();
  await lab.start();
  assert.equal(await lab.callsAfter(1000), 1, "what changed while the bridge was down is a change");
});

Deno.test("changes without pause give a push every 30 s, and one after the last", async () => {
  await using lab = await withWidget();
  const times = [];
  for (let second = 1; second <= 200; second++) {
    if (second <= 100) lab.rename();
    if (await lab.callsAfter(second <= 100 ? 900 : 1000) > times.length) times.push(second);
  }
  assert.deepEqual(times, [1, 31, 61, 91, 121]);
});

Deno.test("an ask that comes and goes between two pushes is followed by one, since a widget may have seen it", async () => {
  await using lab = await withWidget();
  lab.rename();
  await lab.callsAfter(1000);
  lab.dsh.askQuestion("s1", "q1");
  await lab.callsAfter(1000);
  lab.dsh.settle("q1");
  assert.deepEqual([await lab.callsAfter(28_999), await lab.callsAfter(1), await lab.callsAfter(MINUTE)], [1, 2, 2]);
});

Deno.test("a restart does not swallow the push after the last change", async () => {
  await using lab = await withWidget();
  lab.dsh.askApproval("s1", "a1");
  await lab.callsAfter(1000);
  lab.dsh.settle("a1");
  assert.equal(await lab.callsAfter(1000), 1);
  await lab.restart();
  assert.equal(await lab.callsAfter(1000), 2);
  await lab.restart();
  assert.equal(await lab.callsAfter(MINUTE), 2);
});

Deno.test("a retry counts towards the 30 s too", async () => {
  await using lab = await withWidget();
  lab.apple.script.push(refusal(429, "TooManyRequests"));
  lab.rename();
  await lab.callsAfter(1000);
  lab.rename();
  assert.deepEqual([await lab.callsAfter(29_900), await lab.callsAfter(29_999), await lab.callsAfter(1)], [2, 2, 3]);
});

Deno.test("a widget token lapses after seven days, without all three scopes, and on a 410", async () => {
  await using lab = await withWidget();
  const afterChange = async () => {
    lab.rename();
    await lab.callsAfter(1000);
    return await lab.callsAfter(30_000);
  };
  lab.clock.jump(7 * DAY - 2000);
  assert.deepEqual([await afterChange(), await afterChange()], [1, 1]);
  await lab.register();
  assert.equal(await afterChange(), 2);

  const scopes = ["notifications.register", "sessions.read", "interactions.respond"];
  for (const lacking of scopes) {
    await lab.admin.setScopes({ id: lab.phone.id, scopes: scopes.filter((scope) => scope !== lacking) });
    assert.equal(await afterChange(), 2);
  }
  await lab.admin.setScopes({ id: lab.phone.id, scopes });
  await (await lab.phone.connect()).ask("c2s.push.register", { deviceToken: newToken() });
  lab.apple.script.push(refusal(400, "BadDeviceToken"), refusal(410, "Unregistered", { timestamp: lab.clock.now() }));
  assert.deepEqual([await afterChange(), await afterChange(), await afterChange()], [3, 4, 4]);
  assert.deepEqual(await lab.pushOf(lab.phone), { alert: "development", widget: null });
});
