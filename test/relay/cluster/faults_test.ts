import assert from "node:assert/strict";
import { eventually } from "../../../testkit/inbox.ts";
import { redisTest } from "../../../testkit/system/redis.ts";
import { refusal, valueOf } from "../../../testkit/v1/app.ts";
import { startClusterLab } from "../../../testkit/v1/relay_lab.ts";
import { call } from "../../../testkit/v2/phone.ts";

const GAPS = 'overflows_total{cause="gap"}';
const startLinkedLab = () => startClusterLab({}, { hasLinks: true });
const untilOnline = (lab, count) => eventually(async () => (await lab.health()).devices?.online === count);

async function watching(lab) {
  const socket = await lab.app.connect();
  await socket.subscribe("a", "home", ["session.event", "approval.ask"]);
  const [stream, send] = await Promise.all([lab.app.follow("home"), lab.desktop.openStream()]);
  return { socket, stream, send };
}

for (const isLast of [false, true]) {
  redisTest(`the loss of ${isLast ? "the last" : "a"} message ends the streams and sockets behind it`, async () => {
    await using lab = await startLinkedLab();
    const { socket, stream, send } = await watching(lab);
    send("chunk", { value: "before" });
    await stream.next("chunk");
    const lost = lab.links.phone.lose(/MISSING/);
    send("chunk", { value: "MISSING" });
    await lost;
    if (!isLast) send("chunk", { value: "after" }), lab.desktop.emit("session.event", {});
    await stream.closed;
    assert.deepEqual(stream.records.slice(1).map(({ data }) => data.code ?? data), ["before", "link_lost"]);
    assert.equal(await socket.closed, 1013);
    assert.deepEqual([socket.frames.at(-1).error.code, socket.got("evt")], ["messages_lost", []]);
    assert.equal((await lab.desktop.next("cancel")).id, send.id);
    await lab.desktop.next("unsub");
    assert.equal((await lab.nodes[0].metrics())[GAPS], 1);
    lab.desktop.echo();
    valueOf(await lab.app.op("home", "session.list"));
  });
}

redisTest("a request that is lost on its way fails, and is never sent again", async () => {
  await using lab = await startLinkedLab();
  lab.desktop.echo();
  // The first message of a pipe, and then a later one.
  for (const count of [1, 2]) {
    lab.links.desktop.lose(/session\.prompt/);
    assert.equal(refusal(await lab.app.op("home", "session.prompt")), "503 link_lost");
    valueOf(await lab.app.op("home", "session.list"));
    assert.deepEqual(lab.desktop.got("req").map(({ op }) => op), Array(count).fill("session.list"));
  }
});

redisTest("a node that misses the broadcast of a revocation still lets go of that phone and that desktop", async () => {
  await using lab = await startLinkedLab();
  const socket = await lab.appAt(lab.nodes[1]).connect();
  lab.links.desktop.lose(/"deleted"/);
  await lab.admin.revokeDevice(lab.app.id);
  assert.equal(await socket.closed, 1013);
  await eventually(() => lab.logged.join().includes("is back"));
  await untilOnline(lab, 1);
  lab.links.desktop.lose(/"deleted"/);
  await lab.admin.revokeConnector(lab.connector.connectorId);
  assert.equal(await lab.desktop.closed, 4401);
});

redisTest(
  "once a revocation has returned, not even a node that is cut off lets the phone reach its desktop",
  async () => {
    await using lab = await startLinkedLab();
    const app = lab.appAt(lab.nodes[1]);
    lab.desktop.echo();
    valueOf(await app.op("home", "session.list"));
    lab.links.desktop.silence();
    await lab.admin.revokeDevice(app.id);
    assert.equal(refusal(await app.op("home", "session.prompt")), "503 relay_unavailable");
    lab.links.desktop.mend();
    await eventually(async () => (await app.op("home", "session.prompt")).status === 401);
    assert.equal(lab.desktop.got("req").length, 1);
  },
);

redisTest("while Redis is down nobody is let in, and afterwards the desktop and its ask are still there", async () => {
  await using lab = await startClusterLab();
  const { socket, stream } = await watching(lab);
  await lab.desktop.ask("a1");
  const pending = lab.app.op("home", "session.list");
  await lab.desktop.next("req");
  await lab.redis.kill();
  assert.equal(refusal(await pending), "503 relay_unavailable");
  assert.deepEqual([await socket.closed, (await stream.next("error")).code], [1013, "relay_unavailable"]);
  for (const node of lab.nodes) {
    const app = lab.appAt(node);
    const health = await call(`${node.url}/healthz`);
    assert.match(health.body.error.message, /Redis/);
    const tries = [health, app.op("home", "session.list"), app.follow("home"), app.decide("a1", "approved")];
    for (const reply of await Promise.all([...tries, app.request("/devices"), lab.pair("start", {})])) {
      assert.equal(refusal(reply), "503 relay_unavailable");
    }
    await assert.rejects(app.connect(), /response: 503/);
    await assert.rejects(lab.dial(undefined, node), /response: 503/);
  }
  assert.deepEqual([lab.desktop.got("req").length, lab.desktop.got("approval")], [2, []]);

  await lab.redis.restart();
  await untilOnline(lab, 1);
  assert.deepEqual(await lab.app.askIds(), ["a1"]);
  lab.desktop.echo();
  valueOf(await lab.app.op("home", "session.list"));
  assert.equal((await lab.admin.audit({ limit: 9 })).filter((row) => row.errorCode === "relay_unavailable").length, 2);
  await lab.pass(60_000, lab.desktop);
  assert.doesNotMatch(lab.logged.join("\n"), /has lost|A request failed/);
});

redisTest("a node that is cut off is taken for dead, and gives up its desktops after 30 s", async () => {
  await using lab = await startLinkedLab();
  const { socket, stream } = await watching(lab);
  await lab.desktop.ask("a1");
  await socket.event("approval.ask");
  lab.links.desktop.silence();
  assert.equal((await stream.next("error")).code, "link_lost");
  assert.deepEqual(await socket.event("approval.settled"), { askId: "a1", by: "link_lost" });
  assert.equal((await socket.event("device.status")).connected, false);
  await eventually(async () => (await call(`${lab.desktopUrl}/healthz`)).status === 503);
  await lab.pass(29_000, lab.desktop, socket);
  lab.clock.tick(1000);
  assert.equal(await lab.desktop.closed, 1013);
  const desktop = await lab.attach("home", { node: lab.nodes[0] });
  await desktop.next("sub");
});

redisTest("a node that comes back does not take a desktop from its newer link, and resumes the others", async () => {
  await using lab = await startLinkedLab();
  const office = await lab.attach("office");
  const socket = await lab.app.connect();
  await socket.subscribe("a", "office", ["approval.ask"]);
  lab.links.desktop.silence();
  const newer = (await lab.attach("home", { node: lab.nodes[0] })).echo();
  office.emit("approval.ask", { askId: "meanwhile" });
  lab.links.desktop.mend();
  assert.equal(await lab.desktop.closed, 1013);
  assert.equal((await socket.event("approval.ask")).askId, "meanwhile");
  valueOf(await lab.appAt(lab.nodes[1]).op("home", "session.list"));
  assert.equal(newer.got("req").length, 1);
});

redisTest("a Redis that comes back empty lets nobody in, and the log says why", async () => {
  await using lab = await startClusterLab();
  await lab.redis.restart({ isEmpty: true });
  assert.equal(await lab.desktop.closed, 4401);
  await untilOnline(lab, 0);
  assert.equal(refusal(await lab.app.request("/devices")), "401 unauthorized");
  assert.match(lab.logged.join("\n"), /warn Redis at \S+ has lost the relay's records/);
});

redisTest("a Redis that takes no writes is an outage, until it does", async () => {
  await using lab = await startClusterLab();
  await lab.redis.call("CONFIG", "SET", "maxmemory", "1");
  await assert.rejects(lab.admin.issueDevice({ name: "n" }), /cannot use its Redis/);
  assert.match(lab.logged.join("\n"), /Refusing all requests until .*OOM/);
  // A revocation fails and says so. Nobody is let in meanwhile.
  await assert.rejects(lab.admin.revokeDevice(lab.app.id), /cannot use its Redis/);
  assert.equal(refusal(await lab.app.request("/devices")), "503 relay_unavailable");
  await lab.redis.call("CONFIG", "SET", "maxmemory", "0");
  lab.desktop.echo();
  await eventually(async () => (await lab.app.op("home", "session.list")).status === 200);
});

redisTest(
  "a desktop that leaves before its last report has come back costs no phone on its node anything",
  async () => {
    await using lab = await startClusterLab();
    const socket = await lab.appAt(lab.nodes[1]).connect();
    await socket.subscribe("a", "home", ["approval.ask"]);
    await lab.redis.call("CLIENT", "PAUSE", 200);
    lab.desktop.emit("approval.ask", { askId: "a1" });
    await socket.event("approval.ask");
    lab.desktop.ws.terminate();
    await socket.event("device.status");
    await (await lab.attach("home")).next("sub");
    await socket.sync();
    assert.deepEqual(socket.events("device.status").map(({ connected }) => connected), [false, true]);
  },
);

redisTest(
  "a subscription moves with its desktop before the phone is told, though the old node says nothing",
  async () => {
    await using lab = await startLinkedLab();
    const { socket } = await watching(lab);
    await lab.desktop.ask("call:1.2");
    await socket.event("approval.ask");
    lab.links.desktop.silence();
    const moved = await lab.attach("home", { node: lab.nodes[0] });
    await socket.event("device.status", ({ connected }) => connected);
    assert.deepEqual(socket.events("approval.settled"), [{ askId: "call:1.2", by: "link_lost" }]);
    moved.emit("session.event", { seq: 1 });
    assert.deepEqual(await socket.event("session.event"), { seq: 1 });
  },
);

redisTest("a flood for one phone does not fail another's call to another desktop", async () => {
  await using lab = await startClusterLab();
  const office = await lab.attach("office");
  const [flooded, other] = [await lab.app.connect(), await lab.app.connect()];
  for (let n = 0; n < 200; n++) await flooded.subscribe(`s${n}`, "home", ["session.event"]);
  await other.subscribe("a", "office", ["session.event"]);
  const pending = lab.app.op("office", "session.prompt");
  const { id } = await office.next("req");
  lab.desktop.emit("session.event", { text: "x".repeat(400_000) });
  await lab.desktop.next("unsub");
  office.send({ t: "res", id, ok: true, value: 1 });
  office.emit("session.event", {});
  flooded.ws.terminate();
  assert.deepEqual([valueOf(await pending), await other.event("session.event")], [1, {}]);
});

redisTest("a damaged record stops neither a revocation nor a node", async () => {
  await using lab = await startClusterLab();
  await lab.redis.call("HSET", "bridge:phone", "broken", "{");
  await lab.redis.call("RPUSH", "bridge:audit", "{");
  await lab.stop();
  await lab.start();
  assert.equal((await lab.admin.revokeDevice(lab.app.id)).ok, true);
  assert.deepEqual(lab.logged.join("\n").match(/warn .*/g), [
    "warn Leaving out the damaged record broken of bridge:phone",
  ]);
});
