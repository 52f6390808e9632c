import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../testkit/bridge/cli.ts";
import { DOMAIN, startReachLab } from "../../testkit/bridge/reach_lab.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { pipeBothWays, startTcpHop } from "../../testkit/net/tcp_hop.ts";
import { NGINX_STREAM, startNginx } from "../../testkit/system/nginx.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";
import { freePort } from "../../testkit/system/programs.ts";
import { REDIS, startRedis } from "../../testkit/system/redis.ts";
import { call, pinOf, sendId } from "../../testkit/v2/phone.ts";

const MARKER = "marker-7f3a9c";

pebbleTest("through the relay with the real DSH", async (t) => {
  // Everything that the relay reads or writes on its TLS port, one entry for each direction of each connection.
  const recorded = [];
  using front = await startTcpHop(() => lab.relay.port, (pair) => {
    for (const end of Object.values(pair)) {
      const chunks = recorded[recorded.push([]) - 1];
      end.on("data", (chunk) => chunks.push(chunk));
    }
    pipeBothWays(pair);
  });
  await using lab = await startReachLab({ ca: { lifetimeSeconds: 15 }, flags: ["--public-port", String(front.port)] });
  await using stack = await startStack({ bridgeEnv: lab.caEnv });
  const computer = lab.extend(stack.cli);
  const { joinUrl, url, token } = await lab.issue();
  assert.equal((await computer.json("join", joinUrl)).ready, true);
  const phone = await computer.pairThroughRelay();
  const sessionId = await stack.session({ open: false });
  let socket = await phone.connect();
  await socket.open(sessionId);
  const prompt = (text) => socket.ask("c2s.session.sendPrompt", { sessionId, text, clientSendId: sendId() });

  await t.step(
    "a certificate is renewed in the middle of a reply, on the same key and the same connection",
    async () => {
      await prompt(`!say before ${MARKER}\n!wait renewed\n!say after`);
      await socket.event(sessionId, "message.delta");
      const { certificateExpiresAt: first } = await computer.reach();
      await computer.reach(({ certificateExpiresAt }) => certificateExpiresAt > first);
      stack.model.release("renewed");
      const { data } = await socket.event(sessionId, "message.final", ({ role }) => role === "assistant");
      assert.equal(data.text, `before ${MARKER}after`);
      await socket.event(sessionId, "turn.end");
      const trusting = { ca: lab.pebble.root, rejectUnauthorized: true };
      const renewed = await eventually(() => phone.connect({}, trusting).catch(() => {}));
      assert(Date.parse(renewed.stream.getPeerCertificate().valid_to) > first);
      assert.equal(pinOf(renewed.stream), (await computer.json("status")).tlsFingerprint);
      await lab.relay.server.printed(/Got a certificate.*Got a certificate/s);
      assert.equal(stack.bridge.output.stderr.match(/Phones can reach this computer/g).length, 1);
    },
  );

  await t.step("an approval outlasts kill -9 of the relay, and its command runs once", async () => {
    await prompt(`!approve echo ${MARKER} >> ran`);
    const { requestId } = await socket.next("s2c.pending.approval");
    await lab.relay.server.stop("SIGKILL");
    await socket.closed;
    await lab.relay.start();
    socket = await eventually(() => phone.connect({ resumeCursor: socket.cursor }).catch(() => {}));
    assert.equal(socket.welcome.resumed, true);
    await socket.open(sessionId);
    await socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
    await socket.event(sessionId, "turn.end");
    assert.equal(readFileSync(join(stack.dsh.project, "ran"), "utf8"), `${MARKER}\n`);
    const allow = { action: "allow", outcome: "done", route: "relay", address: "127.0.0.1" };
    assert.partialDeepStrictEqual((await computer.json("audit")).at(-1), allow);
  });

  await t.step("none of that was in the bytes that the relay handled, though the name was", () => {
    const streams = recorded.map((chunks) => Buffer.concat(chunks).toString("latin1"));
    assert(streams.some((bytes) => bytes.includes(new URL(url).hostname)));
    // The phone's own frames are masked, so the marker could show only in those of the bridge.
    assert(JSON.stringify(socket.frames).includes(MARKER));
    for (const secret of [MARKER, "s2c.", "/phone", token]) {
      assert(!streams.some((bytes) => bytes.includes(secret)), secret);
    }
  });
});

pebbleTest("a computer that has slept past its certificate's end has a new one when it wakes", async () => {
  await using lab = await startReachLab({ ca: { lifetimeSeconds: 9 } });
  const computer = lab.newComputer();
  const { joinUrl, url } = await lab.issue();
  await computer.json("join", joinUrl);
  await computer.start();
  const [, expiry] = await computer.server.printed(/Got a certificate .* good until (\S+)/);
  Deno.kill(computer.server.pid, "SIGSTOP");
  try {
    // The relay drops the link at this, and the computer does not know.
    await assert.rejects(call(`${url}/phone/health`));
    await eventually(() => Date.now() > Date.parse(expiry) + 1000);
  } finally {
    Deno.kill(computer.server.pid, "SIGCONT");
  }
  const trusting = { ca: lab.pebble.root, rejectUnauthorized: true };
  await eventually(() => call(`${url}/phone/health`, trusting).catch(() => {}));
  assert.doesNotMatch(computer.server.output.stderr, /No new certificate/);
});

pebbleTest("two nodes share one certificate, take a phone at either, and survive the loss of one", async () => {
  await using redis = await startRedis();
  const nodes = [];
  let turn = 0;
  using balancer = await startTcpHop(() => nodes[turn++ % nodes.length].port, pipeBothWays);
  const flags = ["--public-port", String(balancer.port)];
  await using lab = await startReachLab({ storage: ["--redis-url", redis.url], flags });
  nodes.push(lab.relay, lab.newNode());
  await nodes[1].start();
  const computer = await lab.joinedComputer();
  const phone = await computer.pairThroughRelay();
  const trusting = { ca: lab.pebble.root, rejectUnauthorized: true };
  for (const node of nodes) {
    await eventually(() => call(`${node.url}/healthz`, trusting).catch(() => {}));
    // The balancer gives the computer's connection to each node in turn.
    for (const _ of nodes) {
      const { body } = await call(`https://${computer.issued.label}.${DOMAIN}:${node.port}/phone/health`, trusting);
      assert.equal(body.ok, true);
    }
  }
  assert.equal(lab.pebble.orders(), 2, "one for the relay and one for the computer");

  const holder = await nodes[0].metric("computers") === 1 ? 0 : 1;
  await nodes.splice(holder, 1)[0].server.stop("SIGKILL");
  const socket = await eventually(() => phone.connect({}, trusting).catch(() => {}));
  await lab.relay.json("revoke-connector", computer.issued.connectorId);
  await socket.closed;
}, Boolean(REDIS));

pebbleTest("a relay that moves to Redis keeps its labels, its key and its certificate", async () => {
  await using redis = await startRedis();
  await using lab = await startReachLab();
  const computer = await lab.joinedComputer();
  const phone = await computer.pairThroughRelay();
  await lab.relay.server.printed(/Got a certificate/);
  const served = async () =>
    (await call(`${lab.relay.url}/healthz`, { ca: lab.pebble.root, rejectUnauthorized: true })).pin;
  const before = await served();
  await lab.relay.server.stop();
  await lab.relay.json("migrate", "--redis-url", redis.url);
  await lab.relay.start("--redis-url", redis.url);
  await eventually(() => phone.connect().catch(() => {}));
  assert.deepEqual([await served(), lab.pebble.orders()], [before, 2]);
}, Boolean(REDIS));

pebbleTest("the nginx setup in the docs shares both ports, and passes the phone's address on", async () => {
  const [, config] = /```nginx\n(stream .*?)```/s.exec(readFileSync(join(ROOT, "docs/reference/relay.md"), "utf8"));
  using ownSite = await startTcpHop(() => void (ownSite.wasCalled = true));
  const [port, httpPort, port80] = [await freePort(), await freePort(), await freePort()];
  await using nginx = await startNginx((port443) => {
    const text = config.replaceAll("relay.example.com", DOMAIN).replaceAll(":8443", `:${port}`)
      .replace(":8444", `:${ownSite.port}`).replace(":8080", `:${httpPort}`)
      .replace("listen 443", `listen 127.0.0.1:${port443}`).replace("listen 80", `listen 127.0.0.1:${port80}`);
    const [, stream, http] = /^stream \{(.*)^\}\s*^http \{(.*)^\}/ms.exec(text);
    return { stream, http };
  });
  await using lab = await startReachLab({
    ports: { port, httpPort },
    publicPort80: port80,
    flags: ["--public-port", String(nginx.port)],
    env: { DSH_RELAY_TRUST_PROXY_HEADERS: "true" },
  });
  const computer = await lab.joinedComputer();
  const phone = await computer.pairThroughRelay();
  await phone.connect({}, { ca: lab.pebble.root, rejectUnauthorized: true });

  const start = {
    body: { deviceName: "Pixel" },
    localAddress: "127.0.0.9",
    headers: { "x-forwarded-for": "203.0.113.1" },
  };
  await call(`https://${DOMAIN}:${nginx.port}/api/v1/auth/pair/start`, start);
  assert.partialDeepStrictEqual(await lab.relay.json("pending"), [{ address: "127.0.0.9" }]);
  assert(!ownSite.wasCalled);
  await assert.rejects(call(`https://www.example.localhost:${nginx.port}/`));
  assert(ownSite.wasCalled);
}, NGINX_STREAM && Deno.build.os === "linux");
