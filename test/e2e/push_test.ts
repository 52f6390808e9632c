import assert from "node:assert/strict";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { newToken } from "../../testkit/bridge/push_lab.ts";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startStallingLink } from "../../testkit/net/stalling_link.ts";
import { APPLE, startApple } from "../../testkit/push/apns.ts";
import { ENROLL_KEY, startPushRelay } from "../../testkit/push/push_relay.ts";
import { Phone } from "../../testkit/v2/phone.ts";

function fileWith(dir, name, content) {
  writeFileSync(join(dir.path, name), content);
  return join(dir.path, name);
}

async function goOffline(stack, phone, socket) {
  await socket.drop();
  await eventually(async () => !(await stack.cli.json("devices")).find(({ deviceId }) => deviceId === phone.id).online);
}

testEachHost("offline push through APNs", async (host, t) => {
  using dir = tempDir();
  using apple = await startApple();
  const bridgeEnv = {
    DENO_CERT: fileWith(dir, "ca.pem", apple.cert),
    BRIDGE_APNS_URL: apple.url,
    BRIDGE_APNS_KEY: fileWith(dir, `AuthKey_${APPLE.keyId}.p8`, apple.p8),
    BRIDGE_APNS_TEAM_ID: APPLE.teamId,
    BRIDGE_APNS_TOPIC: APPLE.topic,
  };
  await using stack = await startStack({ host, bridgeEnv });
  const phone = await stack.pairPhone("Pocket");
  const [deviceToken, widgetToken] = [newToken(), newToken()];
  const first = await phone.connect();
  await first.ask("c2s.push.register", { deviceToken, environment: "production", enrollKey: "is ignored" });
  await first.ask("c2s.widget.push.register", { deviceToken: widgetToken, environment: "production" });
  await goOffline(stack, phone, first);

  async function pushFor(script) {
    const sessionId = await stack.session({ open: false });
    await stack.prompt(sessionId, script);
    return (await apple.next(({ body }) => body.sessionId === sessionId)).body;
  }

  await t.step("each category is pushed, with the id that it has live and in a replay", async () => {
    const scripts = ["!say **All** done", "!fail 400", '!ask [{"id":"q","question":"Sure?"}]', "!approve touch ran"];
    const pushed = await Array.fromAsync(scripts, pushFor);
    const kinds = ["turn.completed", "session.error", "question.asked", "approval.required"];
    assert.deepEqual(pushed.map(({ kind }) => kind), kinds);
    assert.deepEqual([pushed[0].aps.alert.body, pushed[3].detail], ["All done", "touch ran"]);
    const back = await phone.connect({ resumeCursor: first.cursor });
    for (const { notificationId, hostAudience, aps } of pushed) {
      for (const socket of [stack.socket, back]) {
        const notice = await socket.next("s2c.notify", (notice) => notice.notificationId === notificationId);
        assert.partialDeepStrictEqual(notice, { ...aps.alert, hostAudience });
      }
    }
    const { notificationId, sessionId } = pushed[3];
    await back.ask("c2s.approval.respond", { requestId: notificationId.replace(/^apr-/, ""), decision: "allow" });
    await back.next("s2c.notify", (notice) => notice.sessionId === sessionId && notice.category === "turn.completed");
    assert(existsSync(join(stack.dsh.project, "ran")));
    await back.sync();
    await goOffline(stack, phone, back);
  });

  await t.step("the widget is told too, on the same connection", async () => {
    await apple.next(({ token }) => token === widgetToken);
    assert.equal(apple.connections.length, 1);
  });

  await t.step("a phone whose link has died without closing is pushed", async () => {
    using link = await startStallingLink(stack.bridge.url);
    await using locked = new Phone(() => link.url, phone.name, phone.key);
    const socket = await locked.connect();
    const sessionId = await stack.session({ open: false });
    await socket.open(sessionId);
    link.stall();
    await stack.prompt(sessionId, "!say Heard");
    assert.equal((await apple.next(({ body }) => body.sessionId === sessionId)).body.aps.alert.body, "Heard");
  });

  await t.step("a Live Activity shows the todo list, and ends when the turn does", async () => {
    const sessionId = await stack.session({ open: false });
    await stack.prompt(sessionId, "!todos\n!approve touch live\n!say Done");
    const { requestId } = await stack.socket.next("s2c.pending.approval", (card) => card.sessionId === sessionId);
    async function pushTo(activityId) {
      const deviceToken = newToken();
      const registration = { activityId, sessionId, deviceToken, environment: "production" };
      assert.deepEqual(await stack.socket.ask("c2s.liveActivity.register", registration), { enabled: true });
      const { event, "content-state": state } = (await apple.next(({ token }) => token === deviceToken)).body.aps;
      return { event, ...state };
    }
    const progress = { done: 1, total: 3 };
    const waiting = await pushTo("first");
    assert.partialDeepStrictEqual(waiting, { event: "update", phase: "approval", task: "touch live", ...progress });
    await stack.socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
    await stack.socket.next("s2c.notify", (it) => it.sessionId === sessionId && it.category === "turn.completed");
    // The first activity's end would take 15 s, and another activity gets its first push at once.
    assert.partialDeepStrictEqual(await pushTo("second"), { event: "end", phase: "ended", task: "Fix", ...progress });
  });

  await t.step("after a restart the registration holds, and the open question does not ring again", async () => {
    await stack.bridge.stop();
    await stack.startBridge();
    stack.socket = await stack.phone.connect();
    assert.equal((await stack.socket.pending()).questions.length, 1);
    await pushFor("!say Later");
    assert.equal(apple.calls.filter(({ body }) => body.kind === "question.asked").length, 1);
  });
});

Deno.test("offline push through the push relay, without previews", async () => {
  using dir = tempDir();
  using relay = await startPushRelay();
  const bridgeEnv = {
    DENO_CERT: fileWith(dir, "ca.pem", relay.cert),
    BRIDGE_PUSH_RELAY_URL: `${relay.url}/`,
    BRIDGE_NO_PUSH_PREVIEW: "1",
  };
  await using stack = await startStack({ bridgeEnv });
  const sessionId = await stack.session({ open: false });
  const phone = await stack.pairPhone("Pocket");
  const socket = await phone.connect();
  await socket.ask("c2s.push.register", { deviceToken: newToken(), enrollKey: ENROLL_KEY });
  await goOffline(stack, phone, socket);
  relay.issued.clear();
  await stack.prompt(sessionId, "!approve echo secret");
  const { body } = await relay.next(({ accepted }) => accepted);
  assert.partialDeepStrictEqual(body.notification, { category: "approval.required", sessionId });
  assert(!relay.calls.some(({ bytes }) => bytes.includes("secret")));
  assert.equal(stack.bridge.output.stderr.match(/a third party/g).length, 1);
  assert.match((await stack.cli.run("status")).stdout, /^Push +push relay, without previews, last sent /m);
});
