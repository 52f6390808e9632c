import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { connect } from "node:net";
import { startLab } from "../../testkit/bridge/lab.ts";
import { turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startStallingLink } from "../../testkit/net/stalling_link.ts";

const [KIB, MIB] = [2 ** 10, 2 ** 20];

function paddedPing(bytes) {
  const frame = (pad) => JSON.stringify({ v: 2, type: "c2s.ping", pad });
  return frame("x".repeat(bytes - frame("").length));
}

function sendFragments(socket, count, bytes) {
  for (let i = 0; i < count; i++) socket.ws.send("x".repeat(bytes), { fin: false });
}

Deno.test("before login, more than 64 KiB closes with 1009: whole, in fragments or in many messages", async () => {
  await using lab = await startLab();
  const [phone, bystander] = [lab.unpairedPhone(), await lab.connect()];
  const ways = [
    (socket) => socket.ws.send(paddedPing(5 * MIB)),
    (socket) => sendFragments(socket, 65, KIB),
    (socket) => Array.from({ length: 65 }, () => socket.ws.send(paddedPing(KIB))),
  ];
  for (const address of [lab.url, lab.localUrl]) {
    phone.address = () => address;
    for (const overdo of ways) {
      const socket = await phone.dial();
      overdo(socket);
      assert.equal((await socket.closed)[0], 1009);
    }
  }
  const modest = await phone.dial();
  modest.ws.send(paddedPing(63 * KIB));
  await modest.next("s2c.pong");
  await bystander.sync();
});

Deno.test("after login a message may be 48 MiB, and more closes with 1009, fragments included", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [whole, fragmented, bystander] = [await phone.connect(), await phone.connect(), await phone.connect()];
  whole.ws.send(paddedPing(48 * MIB));
  await whole.next("s2c.pong");
  whole.ws.send(paddedPing(48 * MIB + 1));
  sendFragments(fragmented, 49, MIB);
  for (const { closed } of [whole, fragmented]) assert.equal((await closed)[0], 1009);
  await bystander.sync();
});

Deno.test("text that is not UTF-8 closes only its own socket", async () => {
  await using lab = await startLab();
  const [socket, bystander] = [await lab.connect(), await lab.connect()];
  socket.ws.send(Buffer.of(0xff), { binary: false });
  assert.equal((await socket.closed)[0], 1007);
  await bystander.sync();
});

Deno.test("60 s of silence closes with 1001, and either kind of ping holds that off", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.clock.tick(59_999);
  await socket.sync();
  lab.clock.tick(59_999);
  socket.ws.ping();
  await once(socket.ws, "pong");
  lab.clock.tick(59_999);
  assert.equal((await lab.admin.devices())[0].online, true);
  lab.clock.tick(1);
  assert.equal((await socket.closed)[0], 1001);
});

Deno.test("a stop says so, then closes with 1001", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const sockets = [await phone.connect(), await phone.dial()];
  await lab.stop();
  for (const socket of sockets) {
    assert.equal((await socket.closed)[0], 1001);
    assert.deepEqual(socket.frames.at(-1).payload, { code: "E_INTERNAL", message: "server stopping" });
  }
});

Deno.test("a phone that stops reading is closed with 1013, and the others get everything", async () => {
  await using lab = await startLab();
  using link = await startStallingLink(lab.url);
  const phone = await lab.pairPhone();
  phone.address = () => link.url;
  const [stalled, healthy] = [await phone.connect(), await lab.connect()];
  for (const socket of [stalled, healthy]) await socket.open("s1");
  link.stall();
  lab.dsh.log("s1", turnStart());
  const stream = lab.dsh.stream("s1");
  let sent = 0;
  while ((await lab.admin.devices()).every(({ online }) => online)) {
    assert(++sent < 200, "40 MB are waiting");
    stream.say("x".repeat(200 * KIB));
    await healthy.event("s1", "message.delta");
    if (sent % 10 === 0) lab.clock.tick(2000);
  }
  assert(sent * 200 * KIB > 4 * MIB);
  link.flow();
  assert.equal((await stalled.closed)[0], 1013);
  await healthy.sync();
});

Deno.test("a burst of large replies does not cost a phone that reads them its socket", async () => {
  await using lab = await startLab();
  lab.dsh.faults.attachment = () => ({ mediaType: "image/png", data: "A".repeat(1000 * KIB) });
  const socket = await lab.connect();
  const fetch = () => socket.ask("c2s.session.attachment", { sessionId: "s1", attachmentId: "a" });
  await Promise.all(Array.from({ length: 10 }, fetch));
  lab.clock.tick(5000);
  await socket.sync();
});

Deno.test("an attachment that does not fit a frame is refused, unless the app allows more", async () => {
  await using lab = await startLab();
  lab.dsh.faults.attachment = () => ({ mediaType: "image/png", data: "A".repeat(MIB) });
  const socket = await lab.connect();
  const request = { sessionId: "s1", attachmentId: "a" };
  assert.equal(await socket.refusal("c2s.session.attachment", request), "E_TOO_LARGE");
  socket.maxFrameBytes = 32 * MIB;
  assert.equal((await socket.ask("c2s.session.attachment", { ...request, maxFrameBytes: 32 * MIB })).data.length, MIB);
});

Deno.test("requests that hang hold back no pong, and their number is bounded", async () => {
  await using lab = await startLab();
  lab.dsh.faults.attachment = () => new Promise(() => {});
  const socket = await lab.connect();
  const request = { sessionId: "s1", attachmentId: "a" };
  for (let i = 0; i < 256; i++) socket.send("c2s.session.attachment", request);
  assert.equal(await socket.refusal("c2s.session.attachment", request), "E_BUSY");
  await socket.sync();
  assert.equal(socket.got("s2c.error").length, 1);
});

Deno.test("unauthenticated peers that fill every slot are evicted, oldest first, and a paired phone gets in", async () => {
  await using lab = await startLab();
  const [phone, unpaired] = [await lab.pairPhone(), lab.unpairedPhone()];
  const connected = await phone.connect();
  unpaired.address = () => lab.localUrl;
  const oldest = await unpaired.dial();
  for (let i = 1; i < 128; i++) await unpaired.dial();
  await phone.connect();
  assert.equal((await oldest.closed)[0], 1013);
  await connected.sync();
});

Deno.test("connections that never speak are evicted too, and no phone with them", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const connected = await phone.connect();
  const mute = [];
  try {
    for (let i = 0; i < 257; i++) {
      mute.push(connect(new URL(lab.url).port, "127.0.0.1").on("error", () => {}).resume());
      await once(mute.at(-1), "connect");
    }
    await eventually(() => mute[0].destroyed);
    await phone.connect();
    await connected.sync();
  } finally {
    for (const socket of mute) socket.destroy();
  }
});

// Only Linux has a second loopback address.
Deno.test("a flood from another address does not evict a phone that is logging in", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  await using lab = await startLab();
  const [phone, unpaired] = [await lab.pairPhone(), lab.unpairedPhone()];
  const socket = await phone.dial();
  using parts = new DisposableStack();
  const silent = async (localAddress) => {
    const tcp = parts.adopt(
      connect({ port: new URL(lab.localUrl).port, host: "127.0.0.1", localAddress }),
      (it) => it.destroy(),
    );
    await once(tcp.on("error", () => {}).resume(), "connect");
    return tcp;
  };
  const [own, other] = [await silent("127.0.0.1"), await silent("127.0.0.2")];
  for (let i = 0; i < 255; i++) await silent("127.0.0.2");
  await eventually(() => other.destroyed);
  assert.equal(own.destroyed, false);

  unpaired.address = () => lab.localUrl;
  const oldest = await unpaired.dial({ localAddress: "127.0.0.2" });
  for (let i = 1; i < 128; i++) await unpaired.dial({ localAddress: "127.0.0.2" });
  socket.send("c2s.auth.prove", phone.proof(socket.challenge));
  await socket.next("s2c.welcome");
  assert.equal((await oldest.closed)[0], 1013);
});

Deno.test("a device's oldest socket makes room for its 33rd", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const oldest = await phone.connect();
  for (let i = 0; i < 32; i++) await phone.connect();
  assert.equal((await oldest.closed)[0], 1013);
});
