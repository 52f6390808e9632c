// The costliest input, against real processes whose heap is capped. Past the cap V8 ends the process.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { WebSocketServer } from "ws";
import { runningAdmin } from "../../src/daemon/admin/client.ts";
import { callAdmin } from "../../src/daemon/admin/socket.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { commands, NO_DSH, tempDir } from "../../testkit/bridge/cli.ts";
import { App, refusal, valueOf } from "../../testkit/v1/app.ts";
import { ScriptedDesktop } from "../../testkit/v1/desktop.ts";
import { Peer } from "../../testkit/v1/peer.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";
import { Phone } from "../../testkit/v2/phone.ts";
import {
  exchange,
  filled,
  frameHead,
  head,
  KIB,
  MIB,
  openRaw,
  repeated,
  sendEndlessly,
  sendText,
  writeTo,
} from "./wire.ts";

const CAP = { DENO_V8_FLAGS: "--max-old-space-size=128" };
/** Twice the usual peak, which moves with the collector's timing. */
const MAX_RESIDENT_BYTES = 768 * MIB;

/** Messages are held outside the heap, where that cap does not count. Only Linux tells a process's peak. */
function assertPeak({ pid }) {
  if (Deno.build.os !== "linux") return;
  const [, kib] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"));
  assert(kib * KIB < MAX_RESIDENT_BYTES, `The process took ${kib} KiB`);
}

/** Brackets that never close, and tiny values, each as the last field of an object that begins with `start`. */
const bombs = (bytes, start) => [filled(bytes, [start, "[", ""]), filled(bytes, [`${start}[`, "{},", "0]}"])];

/** Sends a body in chunks of one byte, which goes on after its refusal. */
async function chunkedStatus(url, path, { headers, chunks }) {
  using raw = openRaw(url);
  raw.write(head("POST", path, { "transfer-encoding": "chunked", ...headers }));
  await raw.write(repeated("1\r\n[\r\n", chunks));
  return await raw.status();
}

/** Many connections, each with thousands of requests in one write, of kinds that the server could answer by itself. */
function pipeline(url) {
  const kinds = [head("GET", "/a", {}), "GET /a HTTP/1.1\r\n\r\n", head("GET", "/a", { expect: "a" })];
  return Promise.all(kinds.flatMap((request) =>
    Array.from({ length: 4 }, async () => {
      using raw = openRaw(url);
      raw.write(repeated(request, 30_000));
      await raw.closed;
    })
  ));
}

/** Starts that many messages and finishes none. Resolves to the close code of the first socket to be cut. */
async function leaveUnfinished(sockets, bytes) {
  const most = Buffer.alloc(bytes - 1, "[");
  for (const socket of sockets) writeTo(socket, frameHead(bytes), most);
  const code = await Promise.race(sockets.map(({ closed }) => closed));
  for (const { ws } of sockets) ws.terminate();
  return [code].flat()[0];
}

const times = (count, make) => Promise.all(Array.from({ length: count }, make));

Deno.test("a bridge with a heap of 128 MiB outlives the worst of a stranger, a phone and a relay", async () => {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const relay = parts.adopt(new WebSocketServer({ host: "127.0.0.1", port: 0 }), (relay) => relay.close());
  await once(relay, "listening");
  const dialled = new Promise((resolve) => relay.once("connection", (ws) => resolve(new Peer(ws))));
  const flags = ["--dsh-url", NO_DSH, "--relay-url", `ws://127.0.0.1:${relay.address().port}`];
  const bridge = parts.use(await commands(dir).serveWith(flags, { ...CAP, BRIDGE_RELAY_TOKEN: "a" }));
  const url = bridge.localUrl;
  const link = parts.use(await dialled);
  link.send({ t: "welcome", v: 1 });
  async function pair(scopes) {
    const phone = parts.use(new Phone(() => url));
    await phone.pair((await runningAdmin(dir).invite(scopes)).code);
    return phone;
  }
  const [bystander, reader, writer] = [
    await (await pair([])).connect(),
    await pair(["sessions.read"]),
    await pair(SCOPES),
  ];

  const start = '{"v":2,"type":"c2s.ping","id":"a","t":"req","payload":';
  const largest = bombs(48 * MIB, start);
  for (const bomb of bombs(63 * KIB, start)) {
    const stranger = await reader.dial();
    sendText(stranger, bomb);
    assert.equal((await stranger.next("s2c.error")).code, "E_PROTOCOL");
  }
  for (const body of bombs(16 * KIB, '{"scopes":')) {
    assert.equal((await exchange(url, { path: "/phone/pair", body })).status, 400);
  }
  assert.equal(await chunkedStatus(url, "/phone/pair", { chunks: 100_000 }), 413);
  await pipeline(url);

  const member = await writer.connect();
  for (const bomb of largest) {
    sendText(member, bomb);
    assert.equal((await member.next("s2c.error")).code, "E_PROTOCOL");
    link.ws.send(bomb, { binary: false });
    assert.equal((await link.next("res")).error.code, "bad_args");
  }
  // With one wide character it would take twice its size.
  const watcher = await reader.connect();
  sendText(watcher, filled(48 * MIB, [`${start}{"a":"中`, "a", '"}}']));
  assert.equal((await watcher.next("s2c.error")).code, "E_PROTOCOL");

  for (const [socket, size, code] of [[await reader.dial(), 1, 1009], [watcher, 1, 1008], [member, MIB, 1009]]) {
    await sendEndlessly(socket, size);
    assert.equal((await socket.closed)[0], code);
  }
  assert.equal(await leaveUnfinished(await times(3, () => reader.connect()), 33 * MIB), 1006);
  await Promise.all([bystander.sync(), link.sync()]);
  assertPeak(bridge);
});

Deno.test("a relay with a heap of 128 MiB outlives the worst of a stranger, a phone and a desktop", async () => {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const relay = relayCommands(dir);
  const server = parts.use(await relay.serve([], CAP));
  const { url } = relay;
  const issue = (method) => callAdmin(join(dir, "relay"), method, { name: "a" });
  const dial = async (token) => parts.use(await ScriptedDesktop.dialWith(url, token));
  const bystander = (await (await dial((await issue("issueConnector")).token)).greet("home")).echo();
  const [{ token }, app] = [await issue("issueConnector"), parts.use(new App(() => url, await issue("issueDevice")))];
  const { headers } = app;

  for (const [path, bytes] of [["/api/v1/auth/pair/start", 16 * KIB], ["/api/v1/approvals/a", 4 * MIB]]) {
    for (const body of bombs(bytes, '{"deviceName":1,"answers":')) {
      assert.equal(refusal(await exchange(url, { path, headers, body })), "400 bad_args");
    }
  }
  assert.equal(await chunkedStatus(url, "/api/v1/auth/pair/start", { chunks: 100_000 }), 413);
  const events = await app.connect();
  for (const bomb of bombs(256 * KIB, '{"t":"sub","topics":')) {
    sendText(events, bomb);
    assert.equal((await events.next("error")).error.code, "bad_args");
  }

  const hello = '{"t":"hello","v":1,"deviceId":"office",';
  const fromDesktops = [
    ...bombs(16 * MIB, '{"t":"evt","payload":').map((bomb) => [bomb, 1013]),
    [filled(2 * MIB, [`${hello}"capabilities":[`, "0,", "0]}"]), 4400],
  ];
  for (const [bomb, code] of fromDesktops) {
    const desktop = await dial(token);
    sendText(desktop, bomb);
    assert.equal(await desktop.closed, code);
  }
  const wordy = await dial(token);
  sendText(wordy, filled(16 * MIB, [`${hello}"deviceName":"`, "中 ", '"}']));
  await wordy.next("welcome");

  for (const [socket, size, code] of [[await dial("wrong"), 1, 4401], [events, KIB, 1009], [wordy, 1, 1008]]) {
    await sendEndlessly(socket, size);
    assert.equal(await socket.closed, code);
  }
  const desktops = await times(7, async (_, i) => (await dial(token)).greet(`office-${i}`));
  assert.equal(await leaveUnfinished(desktops, 14 * MIB), 1006);
  await bystander.sync();
  valueOf(await app.op("home", "session.list"));
  assertPeak(server);
});
