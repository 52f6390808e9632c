import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { RelayLink } from "../../../src/relay/connector/link.ts";
import { fakeClock } from "../../../testkit/clock.ts";
import { eventually } from "../../../testkit/inbox.ts";
import { startConnectorLab } from "../../../testkit/v1/scripted_relay.ts";

const lost = (lab, cause = /./) => eventually(async () => cause.test((await lab.status()).error ?? ""));

Deno.test("the hello has the spec's fields, and the token is in no URL, log or status", async () => {
  await using lab = await startConnectorLab();
  const { hello: { harness, platform, ...hello }, request: { url, headers } } = lab.link;
  const capabilities = ["ops", "events", "approvals"];
  assert.deepEqual(hello, { t: "hello", v: 1, deviceId: "home", deviceName: "Home PC", capabilities });
  assert.deepEqual([platform, harness.version], [Deno.build.os, (await lab.admin.status()).version]);
  assert.deepEqual([url, headers.authorization], ["/api/v1/attach", "Bearer the-token"]);
  assert.partialDeepStrictEqual(await lab.status(), { deviceId: "home", connected: true });
  lab.link.ws.close(1011, "the-token is odd");
  await lost(lab, /1011/);
  assert.doesNotMatch(JSON.stringify([lab.logged, await lab.status()]), /the-token/);
});

Deno.test("a link is kept across many heartbeats, and one that falls silent is replaced", async () => {
  await using lab = await startConnectorLab();
  for (let heartbeat = 0; heartbeat < 6; heartbeat++) {
    lab.clock.tick(30_000);
    assert.equal(typeof (await lab.link.next("ping")).id, "string");
    await lab.link.sync();
  }
  lab.link.isMute = true;
  lab.clock.tick(74_000);
  assert.equal((await lab.status()).connected, true);
  lab.clock.tick(1_000);
  await lab.link.closed;
  lab.clock.tick(1_000);
  await (await lab.dialled()).welcome();
  assert.equal((await lab.status()).connected, true);
});

for (const [code, advice] of [[4001, /--relay-device-id/], [4400, /refuses.*why/], [4401, /issue-connector/]]) {
  Deno.test(`close code ${code} stops the connector, which says why`, async () => {
    await using lab = await startConnectorLab();
    lab.link.send({ t: "bye", code: "handshake_rejected", message: "why" });
    lab.link.ws.close(code);
    await lost(lab, advice);
    assert.equal((await lab.status()).stopped, true);
    assert.match(lab.logged.at(-1), advice);
    lab.clock.tick(3_600_000);
    assert.equal((await lab.connect()).welcome.protocolVersion, 2);
    assert.equal(lab.dials.length, 1);
  });
}

Deno.test("it dials again after 4001 if told to, and after a bye that comes with another code", async () => {
  await using lab = await startConnectorLab({ relay: { reconnectOnReplaced: true } });
  lab.link.ws.close(4001);
  await lost(lab);
  lab.clock.tick(1_000);
  const second = await (await lab.dialled()).welcome();
  second.send({ t: "bye", code: "heartbeat_timeout", message: "" });
  second.ws.close(1001);
  await lost(lab, /heartbeat_timeout/);
  lab.clock.tick(1_000);
  await (await lab.dialled()).welcome();
});

Deno.test("the wait doubles from 1 s to 30 s, and starts over only after a welcome", async () => {
  const clock = fakeClock();
  const waits = [];
  const watched = { ...clock, after: (ms, run) => (waits.push(ms), clock.after(ms, run)) };
  await using lab = await startConnectorLab({ clock: watched });
  let { link } = lab;
  for (const [round, seconds] of [1, 2, 4, 8, 16, 30, 30, 1].entries()) {
    if (round === 7) await link.welcome();
    waits.length = 0;
    link.ws.close(4100 + round);
    await lost(lab, new RegExp(String(4100 + round)));
    const wait = waits.find((ms) => ms >= seconds * 800 && ms <= seconds * 1200);
    assert(wait, `${waits} for ${seconds} s`);
    clock.tick(wait);
    link = await lab.dialled();
    await eventually(() => link.got("hello").length === 1);
  }
});

Deno.test("a relay that sends no welcome is left, and one that speaks another protocol is left for good", async () => {
  await using lab = await startConnectorLab();
  lab.link.ws.terminate();
  await lost(lab);
  lab.clock.tick(1_000);
  const mute = await lab.dialled();
  await mute.next("hello");
  mute.start("session.list", {});
  await mute.sync();
  lab.clock.tick(20_000);
  await lost(lab, /no welcome/);
  assert.deepEqual(lab.dsh.invoked, []);
  lab.clock.tick(2_000);
  (await lab.dialled()).send({ t: "welcome", v: 2 });
  await lost(lab, /protocol 2.*restarted/);
});

Deno.test("frames that it cannot read do not cost the link", async () => {
  await using lab = await startConnectorLab();
  for (const frame of ["{", "[]", { t: "novel" }, { t: "req", id: 1 }, { t: "cancel", id: "none" }]) {
    lab.link.send(frame);
  }
  assert.equal((await lab.link.op("harness.info")).deviceName, "Home PC");
  assert.equal((await lab.link.reply(lab.link.start("harness.info", {}, { deadlineMs: "1" }))).error.code, "bad_args");
});

Deno.test("a relay that never answers is left with no socket open, with or without TLS", async () => {
  await using silent = createServer().listen(0, "127.0.0.1");
  await once(silent, "listening");
  for (const scheme of ["ws", "wss"]) {
    const [clock, url] = [fakeClock(), new URL(`${scheme}://127.0.0.1:${silent.address().port}`)];
    const link = new RelayLink({ url, token: "the-token", hello: {}, clock, log: { warn() {} } });
    const [socket] = await once(silent, "connection");
    await once(socket.on("error", () => {}), "data");
    clock.tick(20_000);
    await eventually(() => socket.destroyed);
    assert.match(link.status.error, /no welcome in 20 s$/);
    link.stop();
  }
});

Deno.test("a relay without TLS at a wss:// address is named as the cause", async () => {
  await using plain = createServer((socket) => socket.resume().end("HTTP/1.1 400 Bad Request\r\n\r\n"));
  await once(plain.listen(0, "127.0.0.1"), "listening");
  const url = new URL(`wss://127.0.0.1:${plain.address().port}`);
  const link = new RelayLink({ url, token: "the-token", hello: {}, clock: fakeClock(), log: { warn() {} } });
  await eventually(() => link.status.error.startsWith("No link"));
  link.stop();
  assert.match(link.status.error, /does not speak TLS.*ws:\/\//);
});

Deno.test("a pause ends the link, also across a restart, until it is resumed", async () => {
  await using lab = await startConnectorLab();
  await lab.admin.setPaused(true);
  await lab.link.closed;
  await lab.restart();
  lab.clock.tick(60_000);
  assert.match((await lab.status()).error, /paused/);
  assert.equal(lab.dials.length, 1);
  await lab.admin.setPaused(false);
  await (await lab.dialled()).welcome();
});
