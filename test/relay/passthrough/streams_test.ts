// The relay runs in this process on a fake clock. Its computers are the real link, with the test at the far end of each
// stream, so that every byte can be compared.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { buffer } from "node:stream/consumers";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { startRelay } from "../../../src/daemon/relay_node.ts";
import { ReachLink } from "../../../src/relay/reach/link.ts";
import { REPLACED, REVOKED } from "../../../src/relay/reach/problems.ts";
import { openRelaySocket, tryJoin } from "../../../src/relay/reach/relay_socket.ts";
import { parseJoinUrl } from "../../../src/relay/reach/wire.ts";
import { RelaySettings } from "../../../src/relay/server/settings.ts";
import { sha256Hex } from "../../../src/runtime/bytes.ts";
import { MINUTE, SECOND } from "../../../src/runtime/clock.ts";
import { createLog } from "../../../src/runtime/log.ts";
import { NO_PROVIDER, tempDir } from "../../../testkit/bridge/cli.ts";
import { fakeClock } from "../../../testkit/clock.ts";
import { eventually, Inbox } from "../../../testkit/inbox.ts";
import { clientHello } from "../../../testkit/net/client_hello.ts";
import { redisTest, startRedis } from "../../../testkit/system/redis.ts";
import { call } from "../../../testkit/v2/phone.ts";

const DOMAIN = "relay.localhost";
const ACCOUNT = "a".repeat(43);
const UNRECOGNIZED_NAME = Buffer.from("15030300020270", "hex");

/** With `isCluster`, phones arrive at one node, and computers at another. */
async function startLab({ isCluster, ...settings } = {}) {
  await using parts = new AsyncDisposableStack();
  const [clock, logged] = [fakeClock(), []];
  const redis = isCluster && parts.use(await startRedis());
  const options = {
    ...redis ? { redis: redis.address } : { dir: parts.use(tempDir()).path },
    address: { host: "127.0.0.1", port: 0 },
    site: { domain: DOMAIN, httpPort: 0, acmeUrl: new URL(NO_PROVIDER) },
    metricsPort: 0,
    settings: RelaySettings.parse(settings),
    clock,
    log: createLog((line) => logged.push(line)),
  };
  const node = parts.use(await startRelay(options));
  // The node that starts last is the one in the join links.
  const computersNode = isCluster ? parts.use(await startRelay(options)) : node;
  const owned = parts.use(new DisposableStack());
  const lab = {
    clock,
    logged,
    redis,
    node,
    computersNode,
    issue: async (label) => {
      const issued = await node.admin.issueConnector({ name: "PC", label });
      return { ...issued, join: parseJoinUrl(issued.joinUrl) };
    },
    async computer(label, issued) {
      issued ??= await lab.issue(label);
      const streams = new Inbox();
      const onStream = (stream, address) => streams.put({ stream, address });
      const link = new ReachLink({ join: issued.join, account: ACCOUNT, onStream, onChange() {}, clock: fakeClock() });
      owned.adopt(link, (link) => link.stop()).start();
      await eventually(async () => !link.problem && await lab.isOnline(label));
      return { ...issued, link, streams, next: () => streams.take(() => true) };
    },
    /** A link that says hello, and then only answers pings. */
    async idleLink(label) {
      const ended = owned.adopt(new AbortController(), (ended) => ended.abort());
      const socket = await openRelaySocket((await lab.issue(label)).join, ended.signal);
      socket.ws.send(JSON.stringify({ t: "hello", account: ACCOUNT }));
      await eventually(() => lab.isOnline(label));
      return socket;
    },
    isOnline: async (label) => (await node.admin.connectors()).some((it) => it.label === label && it.online),
    /** A socket that has sent `bytes`. */
    send(bytes, options) {
      const socket = connect({ port: node.port, host: "127.0.0.1", noDelay: true, ...options }).on("error", () => {});
      socket.write(bytes);
      return owned.adopt(socket, (socket) => socket.destroy());
    },
    phone: (label, options) => lab.send(clientHello(`${label}.${DOMAIN}`), options),
    async metric(name) {
      const text = await (await fetch(`http://127.0.0.1:${node.metricsPort}/metrics`)).text();
      return Number(text.split("\n").find((line) => line.startsWith(`bridge_relay_${name} `)).split(" ")[1]);
    },
  };
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}

function onEachRelay(name, test) {
  Deno.test(`${name} (KV)`, () => test({}));
  redisTest(`${name} (Redis, two nodes)`, () => test({ isCluster: true }));
}

/** All that arrives until the socket closes, by a reset too. */
function rest(socket) {
  const chunks = [];
  socket.on("data", (chunk) => chunks.push(chunk));
  return eventually(() => socket.destroyed && Buffer.concat(chunks));
}

async function take(socket, length) {
  return await eventually(() => socket.read(length));
}

/** The two ends of a stream, once each has read from the other. */
async function openStream(lab, computer, options) {
  const phone = lab.phone(computer.label, options);
  const { stream, address } = await computer.next();
  await take(stream, clientHello(`${computer.label}.${DOMAIN}`).length);
  stream.write("!");
  await take(phone, 1);
  return { phone, stream, address };
}

onEachRelay("bytes pass unchanged both ways, with the phone's address, and are counted", async (options) => {
  await using lab = await startLab(options);
  const [mac, other] = [await lab.computer("mac"), await lab.computer("other")];
  const [up, down] = [randomBytes(3_000_000), randomBytes(2_000_000)];
  const hello = clientHello(`MAC.${DOMAIN}`);
  const localAddress = Deno.build.os === "linux" ? "127.0.0.7" : "127.0.0.1";
  const phone = lab.send(Buffer.concat([hello, up]), { localAddress });
  const { stream, address } = await mac.next();
  assert.equal(address, localAddress);
  assert(Buffer.concat([hello, up]).equals(await take(stream, hello.length + up.length)));
  assert.equal(await lab.metric("streams"), 1);
  stream.end(down);
  assert(down.equals(await buffer(phone)));
  await eventually(async () => await lab.metric("streams") === 0);
  const counted = [
    'streams_total{outcome="ok"}',
    'stream_bytes_total{to="computer"}',
    'stream_bytes_total{to="phone"}',
  ];
  assert.deepEqual(await Promise.all(counted.map(lab.metric)), [1, hello.length + up.length, down.length]);
  assert.deepEqual(other.streams.all, []);
  const { body } = await call(`https://${DOMAIN}:${lab.node.port}/healthz`);
  assert.deepEqual(body.devices, { total: 0, online: 0 }, "joining makes no desktop of protocol v1");
});

onEachRelay("a phone that stops reading holds its computer back, and delays no other phone", async (options) => {
  await using lab = await startLab(options);
  const mac = await lab.computer("mac");
  const [stalled, healthy] = [await openStream(lab, mac), await openStream(lab, mac)];
  const block = Buffer.alloc(1 << 20);
  const drains = (socket) => Promise.race([once(socket, "drain"), sleep(300)]);
  // Each direction is filled until the writer has to wait. Only the kernel's buffers lie between the two ends.
  for (const writer of [stalled.stream, stalled.phone]) {
    let written = 0;
    while (++written < 200 && (writer.write(block) || await drains(writer)));
    assert(written < 100, `${written} MB were taken from a writer whose reader has stopped`);
  }
  healthy.phone.write("ping");
  healthy.stream.write(await take(healthy.stream, 4));
  assert.equal(String(await take(healthy.phone, 4)), "ping");
  stalled.phone.resume();
  await eventually(() => stalled.stream.writableLength === 0);
  assert(!stalled.stream.destroyed);
});

onEachRelay("revoking a token ends its link and its streams at once, and frees its label", async (options) => {
  await using lab = await startLab(options);
  const [mac, other] = [await lab.computer("mac"), await lab.computer("other")];
  const [gone, kept] = [await openStream(lab, mac), await openStream(lab, other)];
  await assert.rejects(lab.issue("mac"), new RegExp(`belongs to ${mac.connectorId}`));
  assert.equal((await lab.node.admin.connectors()).length, 2);

  await lab.node.admin.revokeConnector(mac.connectorId);
  assert.deepEqual(await rest(lab.phone("mac")), UNRECOGNIZED_NAME);
  await rest(gone.phone);
  await eventually(() => mac.link.problem === REVOKED);
  await assert.rejects(tryJoin(mac.join), /revoked/);
  kept.stream.write("on");
  assert.equal(String(await take(kept.phone, 2)), "on");
  await openStream(lab, await lab.computer("mac"));
});

Deno.test("the relay cuts a revoked computer's streams even if the computer does not", async () => {
  await using lab = await startLab();
  const { ws } = await lab.idleLink("mac");
  const announced = new Inbox();
  ws.on("message", (data) => announced.put(JSON.parse(data)));
  const phone = lab.phone("mac");
  const { ticket } = await announced.take(({ t }) => t === "connect");
  lab.send(`STREAM ${ticket}\r\nhello`);
  assert.equal(String(await take(phone, 5)), "hello");
  assert.equal((await rest(lab.send(`STREAM ${ticket}\r\n`))).length, 0, "a ticket works once");
  await lab.node.admin.revokeConnector((await lab.node.admin.connectors())[0].id);
  await rest(phone);
});

onEachRelay("a token holds only its own label, and of two computers with one link the later stays", async (options) => {
  await using lab = await startLab(options);
  const [mac, other] = [await lab.computer("mac"), await lab.issue("other")];
  await assert.rejects(tryJoin({ ...other.join, label: "mac" }), /does not accept this join link/);
  const { deviceToken } = await lab.node.admin.issueDevice({ name: "Phone" });
  await assert.rejects(tryJoin({ ...mac.join, token: deviceToken }), /does not accept this join link/);
  await assert.rejects(tryJoin({ ...mac.join, pin: `sha256:${ACCOUNT}` }), /neither the key in the join link/);
  await tryJoin(mac.join);
  await openStream(lab, mac);
  assert.equal(mac.link.problem, undefined, "trying a link displaces nobody");

  const twin = await lab.computer("mac", mac);
  await eventually(() => mac.link.problem === REPLACED);
  if (!options.isCluster) await openStream(lab, twin);
});

onEachRelay("port 80 answers a CA only with the account of the label's own computer", async (options) => {
  await using lab = await startLab(options);
  await lab.computer("mac");
  await lab.issue("off");
  async function get(host, path = "/.well-known/acme-challenge/t0k-en") {
    const request = `GET ${path} HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\n\r\n`;
    return String(await rest(lab.send(request, { port: lab.node.httpPort })));
  }
  assert.match(await get(`Mac.${DOMAIN}:80`), new RegExp(`^HTTP/1.1 200.*\r\nt0k-en\\.${ACCOUNT}$`, "s"));
  assert.match(await get(DOMAIN), /\r\nt0k-en\.(?!aaaa)[\w-]{43}$/);
  for (const host of [`off.${DOMAIN}`, `x.mac.${DOMAIN}`, "example.org"]) {
    assert.match(await get(host), /^HTTP\/1.1 404/);
  }
  const redirect = await get(`mac.${DOMAIN}`, "/.well-known/acme-challenge/<script>");
  assert.match(redirect, new RegExp(`^HTTP/1.1 308.*location: https://mac.${DOMAIN}:${lab.node.port}/\r\n`, "is"));
});

Deno.test("a ClientHello works in any pieces; a slow, large, nameless or unknown one reaches no computer", async () => {
  await using lab = await startLab();
  const mac = await lab.computer("mac");
  const split = clientHello(`mac.${DOMAIN}`, { recordBytes: 300 });
  const phone = lab.send(split.subarray(0, 1));
  for (let at = 1; at < split.length; at += 3) await setImmediate(phone.write(split.subarray(at, at + 3)));
  assert.deepEqual(await take((await mac.next()).stream, split.length), split);

  const unknown = [undefined, "example.org", `a.mac.${DOMAIN}`, `mac${DOMAIN}`, `nobody.${DOMAIN}`, ` mac.${DOMAIN}`];
  const refused = [
    ...unknown.map((it) => clientHello(it)),
    clientHello(`mac.${DOMAIN}`, { protocols: ["acme-tls/1"] }),
  ];
  for (const bytes of refused) assert.deepEqual(await rest(lab.send(bytes)), UNRECOGNIZED_NAME);
  const dropped = [
    clientHello(`mac.${DOMAIN}`, { keyBytes: 17_000 }).subarray(0, 5),
    "GET / HTTP/1.1\r\n\r\n",
    "STREAM .0123\r\n",
    `STREAM ${"a".repeat(200)}`,
    Buffer.concat([Buffer.from("PROXY TCP4 203.0.113.9 127.0.0.1 1 443\r\n"), split]),
  ];
  for (const bytes of dropped) assert.equal((await rest(lab.send(bytes))).length, 0);
  const slow = lab.send(split.subarray(0, 400)).resume();
  await eventually(() => (lab.clock.tick(SECOND), slow.destroyed));
  assert.equal(mac.streams.all.length, 1);
  assert.equal(await lab.metric('streams_total{outcome="bad_opening"}'), dropped.length + 1);
});

Deno.test("behind a trusted proxy the phone's address comes from the PROXY line, and IPv6 counts as its /64", async () => {
  await using lab = await startLab({ trustProxyHeaders: "true" });
  const mac = await lab.computer("mac");
  const lines = {
    "TCP4 203.0.113.9 127.0.0.1 1 443": "203.0.113.9",
    "TCP6 2001:db8::1:2 ::1 1 443": "2001:db8:0:0::/64",
  };
  for (const [line, address] of Object.entries({ ...lines, UNKNOWN: "127.0.0.1" })) {
    lab.send(Buffer.concat([Buffer.from(`PROXY ${line}\r\n`), clientHello(`mac.${DOMAIN}`)]));
    assert.equal((await mac.next()).address, address);
  }
});

Deno.test("a flood of connections from one address is refused, and keeps out no other", async () => {
  await using lab = await startLab({ trustProxyHeaders: "true" });
  const mac = await lab.computer("mac");
  const from = (address) =>
    lab.send(Buffer.concat([Buffer.from(`PROXY TCP4 ${address} 127.0.0.1 1 443\r\n`), clientHello(`mac.${DOMAIN}`)]));
  for (let count = 0; count < 130; count++) from("203.0.113.9");
  await eventually(async () => await lab.metric('streams_total{outcome="rate_limited"}') === 30);
  from("203.0.113.10");
  await mac.streams.take(({ address }) => address === "203.0.113.10");
  await eventually(() => mac.streams.all.length === 101);
});

Deno.test("a computer that has fallen silent costs one phone a short wait, and the next none", async () => {
  await using lab = await startLab();
  const { ws } = await lab.idleLink("mac");
  const status = () => call(`https://${DOMAIN}:${lab.node.port}/api/v1/reach/mac`);
  assert.deepEqual((await status()).body.value, { online: true });
  ws.pong = () => {};
  const phone = lab.phone("mac");
  await once(ws, "ping");
  lab.clock.tick(4 * SECOND);
  assert.deepEqual(await rest(phone), UNRECOGNIZED_NAME);
  assert.deepEqual(await rest(lab.phone("mac")), UNRECOGNIZED_NAME);
  const { body, headers } = await status();
  assert.deepEqual(body.value, { online: false });
  assert.equal(headers["access-control-allow-origin"], `https://mac.${DOMAIN}:${lab.node.port}`);
});

Deno.test("a phone is refused if its computer answers pings but never comes", async () => {
  await using lab = await startLab();
  const { ws } = await lab.idleLink("mac");
  const pinged = once(ws, "ping");
  const phone = lab.phone("mac");
  await pinged;
  ws.ping();
  await once(ws, "pong");
  lab.clock.tick(10 * SECOND);
  assert.deepEqual(await rest(phone), UNRECOGNIZED_NAME);
  assert.equal(await lab.metric('streams_total{outcome="timeout"}'), 1);
  assert(await lab.isOnline("mac"));
});

Deno.test("a stream outlasts the computer's link, but not minutes of silence", async () => {
  await using lab = await startLab();
  const mac = await lab.computer("mac");
  const [busy, idle] = [await openStream(lab, mac), await openStream(lab, mac)];
  await eventually(async () => await lab.metric("streams") === 2);
  for (let minutes = 0; minutes < 5; minutes++) {
    lab.clock.tick(MINUTE);
    busy.phone.write("x");
    await take(busy.stream, 1);
  }
  await eventually(() => mac.link.problem);
  await Promise.all([rest(idle.phone), rest(idle.stream)]);
  assert.equal(await lab.metric("streams"), 1);
});

redisTest("without Redis the streams end, and with it back the computer is reached again", async () => {
  await using lab = await startLab({ isCluster: true });
  const mac = await lab.computer("mac");
  const { phone } = await openStream(lab, mac);
  await lab.redis.restart();
  await rest(phone);
  await eventually(() => lab.isOnline("mac").catch(() => false));
  const again = await openStream(lab, mac);
  again.stream.write("back");
  assert.equal(String(await take(again.phone, 4)), "back");
});

redisTest("a stream that was passed on once is not passed on again, and the wrong address is named", async () => {
  await using lab = await startLab({ isCluster: true });
  const { ws } = await lab.idleLink("mac");
  const announced = new Inbox();
  ws.on("message", (data) => announced.put(JSON.parse(data)));
  lab.phone("mac");
  const { ticket } = await announced.take(({ t }) => t === "connect");
  await rest(lab.send(`STREAM ${ticket} FORWARDED\r\n`, { port: lab.computersNode.port }));
  assert.equal(await lab.metric("streams"), 0);
  assert(lab.logged.some((line) => /leads to this node. Check its --node-host/.test(line)));
});

redisTest("a node of an older release sees no desktop in a computer, and its revocation frees the label", async () => {
  await using lab = await startLab({ isCluster: true });
  using broadcasts = await lab.redis.subscribeToAll();
  const { token } = await lab.computer("mac");
  const { text } = await eventually(() => broadcasts.heard.find(({ text }) => text.includes("/mac")));
  assert.match(text, /"type":"computer"/);
  await lab.redis.call("HDEL", "bridge:connector", sha256Hex(token));
  await openStream(lab, await lab.computer("mac"));
});
