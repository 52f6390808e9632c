import assert from "node:assert/strict";
import { payloadOf } from "../../src/push/web_push_message.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { startPushLab } from "../../testkit/bridge/push_lab.ts";
import { ENROLL_KEY } from "../../testkit/push/push_relay.ts";

const BODY = "A new device was paired with this computer";

async function pair(lab, name) {
  const phone = lab.unpairedPhone(name);
  assert.equal((await phone.pair(await lab.code())).status, 201);
  return phone;
}

Deno.test("a pairing is pushed to a device that is offline, and sent to one that is connected", async () => {
  await using lab = await startPushLab({ withPairings: true });
  const away = await lab.offlinePhone();
  const { socket } = await lab.onlinePhone();
  assert.equal(await lab.callsAfter(), 1);
  const phone = await pair(lab, "Stranger\u202e\n");
  const { ts, ...notice } = await socket.next("s2c.notify");
  const { title, body, category, ...ids } = notice;
  assert.deepEqual([title, body, category, ts], [
    "New device paired",
    `${BODY}: Stranger`,
    "session.error",
    lab.clock.now(),
  ]);
  await socket.sync();
  assert.equal(await lab.callsAfter(10_000), 2);
  assert.partialDeepStrictEqual(lab.apple.calls[1], {
    token: away.token,
    body: { aps: { alert: { title, body } }, ...ids },
  });
  assert.notEqual(...lab.apple.calls.map(({ headers }) => headers["apns-collapse-id"]));
  assert.equal(payloadOf(notice, "https://app.localhost", {}).notification.navigate, "https://app.localhost/#");

  // The same key again is no new device, and a wrong code pairs none.
  await phone.pair(await lab.code());
  await lab.unpairedPhone().pair("wrong");
  await socket.sync();
  assert.deepEqual([socket.got("s2c.notify").length, await lab.callsAfter(10_000)], [1, 2]);
});

Deno.test("through the push relay and without previews, a pairing is told without the name", async () => {
  await using lab = await startPushLab({ withPairings: true, viaRelay: true, preview: false });
  await lab.offlinePhone({ enrollKey: ENROLL_KEY });
  await pair(lab, "Stranger");
  await lab.callsAfter();
  assert.partialDeepStrictEqual(lab.relay.calls.at(-1).body.notification, {
    title: "New device paired",
    body: `${BODY}.`,
  });
});

Deno.test("a device that was away hears of a pairing after a restart, and the new one does not", async () => {
  await using lab = await startLab();
  const away = await lab.pairPhone();
  const { cursor: resumeCursor } = await away.connect();
  const phone = await pair(lab, "Stranger");
  await lab.restart();
  const bodies = await Array.fromAsync([away, phone], async (it) => {
    const socket = await it.connect({ resumeCursor });
    await socket.sync();
    return socket.got("s2c.notify").map(({ body }) => body);
  });
  assert.deepEqual(bodies, [[`${BODY}: Stranger`], []]);
});
