import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT, tempDir } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { writeCertificate } from "../../testkit/net/certificate.ts";
import { redisTest, startRedis } from "../../testkit/system/redis.ts";
import { App, refusal, valueOf } from "../../testkit/v1/app.ts";
import { startBalancer } from "../../testkit/v1/balancer.ts";
import { ScriptedDesktop } from "../../testkit/v1/desktop.ts";
import { relayCommands, startNodes } from "../../testkit/v1/relay_cli.ts";
import { metricsAt } from "../../testkit/v1/relay_lab.ts";
import { call } from "../../testkit/v2/phone.ts";

const FLEET = 300;

/** Desktops that answer with their ids, and dial again the moment that they lose their links. */
function startFleet(url, token) {
  const fleet = { ids: Array.from({ length: FLEET }, (_, n) => `desk-${n}`), links: new Map(), codes: new Set() };
  let isStopped = false;
  const running = fleet.ids.map(async (id) => {
    while (!isStopped) {
      try {
        const desktop = await ScriptedDesktop.dialWith(url, token);
        desktop.onFrame = (frame) => frame.t === "req" && desktop.send({ t: "res", id: frame.id, ok: true, value: id });
        fleet.links.set(id, desktop);
        if (isStopped) desktop.ws.terminate();
        await desktop.greet(id);
        fleet.codes.add(await desktop.closed);
      } catch {
        await sleep(50);
      }
    }
  });
  fleet.cut = () => fleet.links.forEach(({ ws }) => ws.terminate());
  return Object.assign(fleet, {
    async [Symbol.asyncDispose]() {
      isStopped = true;
      fleet.cut();
      await Promise.all(running);
    },
  });
}

redisTest("three nodes behind a balancer ride out a killed node, a Redis restart and a reconnect storm", async (t) => {
  using dir = tempDir();
  await using redis = await startRedis();
  const env = { DSH_RELAY_OP_REQUESTS_PER_MINUTE: "1000000" };
  await using nodes = await startNodes(3, { dir: dir.path, redisUrl: redis.url, env });
  const [first, second, third] = nodes;
  using balancer = await startBalancer(nodes.map(({ port }) => port));
  const { token } = await first.json("issue-connector", "--name", "All");
  await using app = await first.phone();
  await using fleet = startFleet(balancer.url, token);

  /** Every desktop is held by one node, and answers through any. */
  async function allReachable(...alive) {
    const apps = alive.map(({ url }) => new App(() => url, { deviceToken: app.token }));
    for (const [n, id] of fleet.ids.entries()) {
      await eventually(async () => (await apps[n % apps.length].op(id, "session.list")).body.value === id);
    }
    const held = await Promise.all(alive.map(async ({ metricsPort }) => (await metricsAt(metricsPort)).links));
    assert.equal(held.reduce((sum, count) => sum + count), FLEET);
    for (const { url } of alive) assert.equal((await call(`${url}/healthz`)).body.devices.online, FLEET);
  }
  await allReachable(...nodes);

  await t.step("a node is killed", async () => {
    await using home = await (await ScriptedDesktop.dialWith(third.url, token)).greet("home");
    const socket = await app.connect();
    await socket.subscribe("a", "home", ["session.event"]);
    const [stream] = await Promise.all([app.follow("home"), home.openStream()]);
    const pending = app.op("home", "session.prompt");
    await home.next("req");
    await third.server.stop("SIGKILL");
    assert.deepEqual([refusal(await pending), (await stream.next("error")).code], ["503 link_lost", "link_lost"]);
    await socket.event("device.status", ({ deviceId, connected }) => deviceId === "home" && !connected);
    await allReachable(first, second);

    await using moved = await (await ScriptedDesktop.dialWith(second.url, token)).greet("home");
    await moved.next("sub");
    moved.emit("session.event", { seq: 1 });
    assert.deepEqual([await socket.event("session.event"), moved.got("req")], [{ seq: 1 }, []]);
    await third.start();
  });

  await t.step("Redis restarts", async () => {
    await redis.kill();
    for (const { url } of nodes) assert.equal(refusal(await call(`${url}/healthz`)), "503 relay_unavailable");
    const { code, stderr } = await first.run(["revoke-device", app.id]);
    assert.match(`${code} ${stderr}`, /^1 .*Cannot use Redis at 127\.0\.0\.1:\d+: .*ECONNREFUSED/);
    await redis.restart();
    await allReachable(...nodes);
  });

  await t.step("every desktop dials again at once", async () => {
    for (let storms = 0; storms < 3; storms++) {
      const before = new Map(fleet.links);
      fleet.cut();
      await eventually(() => fleet.ids.every((id) => fleet.links.get(id) !== before.get(id)));
    }
    await allReachable(...nodes);
  });

  // Any other code would have stopped a real connector.
  assert.deepEqual(fleet.codes.difference(new Set([1006, 1013])), new Set());
  assert.deepEqual(readdirSync(dir.path), []);
  for (const { server } of nodes) {
    const { code, stderr } = await server.stop();
    assert.deepEqual([code, stderr.match(/ (warn|error) (?!Refusing all).*/g)], [0, null]);
  }
});

redisTest("rediss:// checks the certificate and the password, and no message shows the password", async () => {
  using dir = tempDir();
  const { cert, key } = await writeCertificate(dir.path);
  const password = "p@ss/w#rd:?";
  const tls = { "tls-cert-file": cert, "tls-key-file": key, "tls-auth-clients": "no" };
  const [, documented] = /```conf\n(.*?)```/s.exec(readFileSync(join(ROOT, "docs/reference/relay.md"), "utf8"));
  const file = documented.replace(/bind .*/, "").replace("ADMIN-PASSWORD", "another").replace("PASSWORD", password);
  const config = { ...tls, appendonly: "no", "maxmemory-policy": "allkeys-lru" };
  await using redis = await startRedis((port) => ({ port: 0, "tls-port": port, ...config }), file);
  const at = `127.0.0.1:${redis.port}`;
  const run = (url, args, env = { DENO_CERT: cert }) =>
    relayCommands(dir.path).run(args, { BRIDGE_REDIS_URL: url, ...env });

  await using nodes = await startNodes(1, {
    dir: dir.path,
    redisUrl: `rediss://relay:${password}@${at}/3`,
    env: { DENO_CERT: cert },
  });
  await nodes[0].server.printed(/has no append-only file[^]*may evict/);
  const phones = async () => (await call(`${nodes[0].url}/healthz`)).body.phones;
  await run(`rediss://:another@${at}`, ["issue-device", "--name", "n"]);
  assert.equal(await phones(), 0);
  await run(`rediss://:another@${at}/3`, ["issue-device", "--name", "n"]);
  assert.equal(await phones(), 1);

  const serve = ["serve", "--host", "127.0.0.1", "--port", "0"];
  const failures = [
    [run(`rediss://:${password}@${at}`, serve), /WRONGPASS/],
    [run(`rediss://${at}`, serve), /NOAUTH/],
    [run(`rediss://:another@${at}/99`, serve), /DB index is out of range/],
    [run(`rediss://relay:${password}@${at}`, ["devices"], {}), /certificate/i],
    [run(`redis://relay:${password}@${at}`, ["devices"]), /rediss:/],
  ];
  for (const [result, cause] of failures) {
    const { code, stderr } = await result;
    assert.match(`${code} ${stderr}`, new RegExp(`^1 .*Cannot use Redis at ${at}: .*${cause.source}`, "i"));
    assert.doesNotMatch(stderr, /p@ss|p%40ss/);
  }
  assert.doesNotMatch((await nodes[0].server.stop()).stderr, /p@ss|p%40ss/);
});

redisTest("a node waits for a Redis that is not up yet, and refuses one that a newer bridge has used", async () => {
  using dir = tempDir();
  await using redis = await startRedis();
  await redis.kill();
  await using nodes = await startNodes(1, { dir: dir.path, redisUrl: redis.url });
  const health = () => call(`${nodes[0].url}/healthz`);
  assert.equal(refusal(await health()), "503 relay_unavailable");
  await redis.restart();
  await eventually(async () => (await health()).status === 200);
  assert.doesNotMatch((await nodes[0].server.stop()).stderr, /has lost/);
  await redis.call("SET", "bridge:format", 99);
  const { code, stderr } = await nodes[0].run(["serve", "--host", "127.0.0.1", "--port", "0"]);
  assert.match(`${code} ${stderr} ${await redis.call("GET", "bridge:format")}`, /^1 .*format 99.*Upgrade.*99$/s);
});

redisTest("after `relay migrate` nobody pairs again, and a second run does not undo a revocation", async () => {
  using dir = tempDir();
  await using redis = await startRedis();
  const alone = relayCommands(dir.path);
  const migrate = ["migrate", "--redis-url", redis.url];
  const failure = (args) => alone.run(args).then(({ code, stderr }) => `${code} ${stderr}`);
  assert.match(await failure(migrate), /^1 .*has no relay's records/);
  await using server = await alone.serve();
  const { token } = await alone.json("issue-connector", "--name", "Home PC");
  const [kept, stolen] = await Promise.all([alone.phone("--desktop", "home"), alone.phone()]);
  await using _old = (await (await ScriptedDesktop.dialWith(alone.url, token)).greet("home")).echo();
  for (const op of ["session.list", "model.catalog"]) valueOf(await kept.op("home", op));
  const { code } = await alone.json("pair-start");
  await alone.json("pair-approve", code);
  assert.match(await failure(migrate), /^1 .*Stop it first/);
  await server.stop();

  const copied = { devices: 2, connectors: 1, desktops: 1, codes: 1, audit: 2 };
  assert.deepEqual(await alone.json(...migrate), { ok: true, copied, desktopsAlreadyThere: [] });
  await using nodes = await startNodes(1, { dir: dir.path, redisUrl: redis.url });
  const [node] = nodes;
  for (const list of ["devices", "audit"]) assert.deepEqual(await node.json(list), await alone.json(list));
  kept.address = stolen.address = () => node.url;
  await using _desktop = (await (await ScriptedDesktop.dialWith(node.url, token)).greet("home")).echo();
  valueOf(await kept.op("home", "session.list"));
  valueOf(await call(`${node.url}/api/v1/auth/pair/claim`, { body: { code } }));

  assert.match(await failure(["revoke-device", stolen.id]), /^1 .*have moved to Redis/s);
  await node.json("revoke-device", stolen.id);
  assert.deepEqual(await alone.json(...migrate), { ok: true, alreadyMigrated: true });
  await (await alone.serve()).stop();
  assert.match(await failure(migrate), /^1 .*has an earlier copy/);
  assert.equal(refusal(await stolen.request("/devices")), "401 unauthorized");
});
