// What the suite in ../server does not show: two nodes that are used for the same things.
import assert from "node:assert/strict";
import { eventually } from "../../../testkit/inbox.ts";
import { redisTest } from "../../../testkit/system/redis.ts";
import { refusal, valueOf } from "../../../testkit/v1/app.ts";
import { hello } from "../../../testkit/v1/desktop.ts";
import { startClusterLab } from "../../../testkit/v1/relay_lab.ts";
import { call } from "../../../testkit/v2/phone.ts";

/** Passes the text through an op, a stream, an event, an ask and a decision. */
async function useEverything({ desktop }, app, text) {
  const socket = await app.connect();
  await socket.subscribe("a", "home", ["session.event", "approval.ask"]);
  const [stream, send] = await Promise.all([app.follow("home"), desktop.openStream()]);
  send("chunk", { value: text });
  assert.equal(await stream.next("chunk"), text);
  desktop.emit("session.event", { text });
  assert.deepEqual(await socket.event("session.event"), { text });
  await desktop.ask("a1", { reason: text });
  assert.equal((await app.get("/approvals")).items[0].payload.reason, text);
  const decided = app.decide("a1", "approved", [{ id: "q", selected: [], custom: text }]);
  assert.equal((await desktop.next("approval")).answers[0].custom, text);
  desktop.emit("approval.settled", { askId: "a1", by: "phone" });
  valueOf(await decided);
  desktop.echo();
  assert.deepEqual(valueOf(await app.op("home", "session.prompt", { text })).args, { text });
  desktop.onFrame = undefined;
  socket.ws.terminate();
}

redisTest("content is published only between two nodes, and never written to a key", async () => {
  await using lab = await startClusterLab();
  using listener = await lab.redis.subscribeToAll();
  await useEverything(lab, lab.appAt(lab.nodes[1]), "SAME-NODE");
  await useEverything(lab, lab.app, "TWO-NODES");
  await listener.ping();
  const carrying = (word) => listener.heard.filter(({ text }) => text.includes(word)).map(({ channel }) => channel);
  assert.deepEqual(carrying("SAME-NODE"), []);
  assert.equal(new Set(carrying("TWO-NODES")).size, 2);
  assert(!carrying("TWO-NODES").includes("bridge:0:bulletins"));
  assert.match(lab.written(), /"askKeys":\["a1"\]/);
  assert.doesNotMatch(lab.written(), /SAME-NODE|TWO-NODES/);
});

redisTest("many large uploads and answers cross at once, and arrive whole", async () => {
  await using lab = await startClusterLab();
  // Far under its default, and far under what is sent.
  await lab.redis.call("CONFIG", "SET", "client-output-buffer-limit", "pubsub 2mb 0 0");
  lab.desktop.echo();
  const texts = ["é", "字", "🙂"].map((letter) => letter.repeat(4_000_000 / new Blob([letter]).size));
  const replies = await Promise.all(texts.map((data) => lab.app.op("home", "fileUploads.upload", { data })));
  assert(replies.every((reply, at) => valueOf(reply).args.data === texts[at]));
});

redisTest("a link on one node replaces the older on another, and a subscription follows it", async () => {
  await using lab = await startClusterLab();
  const socket = await lab.app.connect();
  await socket.subscribe("a", "home", ["session.event", "approval.ask"]);
  let older = lab.desktop;
  for (const [seq, node] of [...lab.nodes, ...lab.nodes].entries()) {
    await older.ask(`a${seq}`);
    const pending = lab.app.op("home", "session.list");
    await older.next("req");
    const newer = await lab.attach("home", { node });
    assert.deepEqual([await older.closed, refusal(await pending)], [4001, "503 link_lost"]);
    assert.deepEqual(await socket.event("approval.settled"), { askId: `a${seq}`, by: "link_lost" });
    await newer.next("sub");
    newer.emit("session.event", { seq });
    assert.deepEqual(await socket.event("session.event"), { seq });
    older = newer;
  }
  assert.equal(socket.events("device.status").at(-1).connected, true);
  assert.deepEqual([socket.events("session.event").length, socket.got("error")], [4, []]);
});

redisTest("of many links that claim one desktop on both nodes at once, all nodes agree on one", async () => {
  await using lab = await startClusterLab();
  const rivals = await Promise.all(Array.from({ length: 20 }, (_, n) => lab.dial(undefined, lab.nodes[n % 2])));
  const codes = [];
  for (const [n, rival] of rivals.entries()) {
    rival.closed.then((code) => codes.push(code));
    rival.onFrame = ({ t, id }) => t === "req" && rival.send({ t: "res", id, ok: true, value: n });
    rival.send(hello("home"));
  }
  await eventually(() => codes.length === 19);
  assert.deepEqual(new Set(codes), new Set([4001]));
  const winner = rivals.findIndex(({ ws }) => ws.readyState === ws.OPEN);
  for (const node of lab.nodes) assert.equal(valueOf(await lab.appAt(node).op("home", "session.list")), winner);
});

redisTest("revoking on one node closes sockets on both", async () => {
  await using lab = await startClusterLab();
  const phones = await Promise.all(lab.nodes.map((node) => lab.appAt(node).connect()));
  const desktops = [lab.desktop, await lab.attach("office", { node: lab.nodes[0] })];
  const statuses = () =>
    Promise.all(lab.nodes.map(async (node) => (await lab.appAt(node).op("home", "session.list")).status));
  lab.desktop.echo();
  assert.deepEqual(await statuses(), [200, 200]);
  await lab.admin.revokeDevice(lab.app.id);
  assert.deepEqual(await statuses(), [401, 401]);
  await lab.admin.revokeConnector(lab.connector.connectorId);
  for (const { closed } of [...phones, ...desktops]) assert.equal(await closed, 4401);
});

redisTest("the limits count what both nodes take", async () => {
  await using lab = await startClusterLab({ opRequestsPerMinute: 3, maxPendingPerDevice: 2, pairAttemptsPerHour: 2 });
  const [first, second] = lab.nodes.map(lab.appAt);
  for (const app of [first, second]) await Promise.all([app.follow("home"), lab.desktop.openStream()]);
  assert.equal(refusal(await first.op("home", "session.list")), "429 device_busy");
  assert.equal(refusal(await second.op("home", "session.list")), "429 rate_limited");
  const statuses = [];
  for (const { url } of [...lab.nodes, ...lab.nodes]) {
    statuses.push((await call(`${url}/api/v1/auth/pair/start`, { body: {} })).status);
  }
  assert.deepEqual(statuses, [200, 200, 429, 429]);
});

redisTest("most ops need no trip to Redis, and no more than the limit get through", async () => {
  await using lab = await startClusterLab();
  const apps = lab.nodes.map(lab.appAt);
  lab.desktop.echo();
  const lookups = async () =>
    Number(/cmdstat_hincrby:calls=(\d+)/.exec(await lab.redis.call("INFO", "commandstats"))[1]);
  for (let minute = 0; minute < 2; minute++) {
    const statuses = [];
    for (let n = 0; n < 250; n++) statuses.push((await apps[n % 2].op("home", "session.list")).status);
    // Only after a stall can a node be left with an allowance, and never with more than a trip's worth for each.
    const passed = statuses.filter((status) => status === 200).length;
    assert(passed <= 240 && passed >= 226 && statuses.at(-1) === 429, `${passed} passed`);
    await lab.pass(60_000, lab.desktop);
  }
  assert(await lookups() < 500);
});

redisTest("a code and an ask can each be used once, whichever nodes are asked", async () => {
  await using lab = await startClusterLab();
  const { code } = valueOf(await lab.pair("start", {}));
  await lab.nodes[1].admin.pairApprove({ code, by: "admin" });
  const nodes = [...lab.nodes, ...lab.nodes];
  const statuses = async (replies) => (await Promise.all(replies)).map(({ status }) => status).sort();
  const claims = nodes.map(({ url }) => call(`${url}/api/v1/auth/pair/claim`, { body: { code } }));
  assert.deepEqual(await statuses(claims), [200, 400, 400, 400]);

  const askId = "an id that is not a short word, 字";
  await lab.desktop.ask(askId);
  lab.desktop.onFrame = ({ t }) => t === "approval" && lab.desktop.emit("approval.settled", { askId, by: "phone" });
  const decisions = nodes.map((node) => lab.appAt(node).decide(encodeURIComponent(askId), "approved"));
  assert.deepEqual([await statuses(decisions), lab.desktop.got("approval").length], [[200, 404, 404, 404], 1]);
});

redisTest("nothing is left in Redis of the links and nodes that have gone", async () => {
  await using lab = await startClusterLab();
  await lab.attach("office", { node: lab.nodes[0] });
  lab.desktop.ws.terminate();
  await eventually(async () => String(await lab.redis.call("HKEYS", "bridge:links")) === "office");
  await lab.stop();
  await lab.start();
  await eventually(async () => await lab.redis.call("ZCARD", "bridge:nodes") === 2);
  assert.deepEqual(await lab.redis.call("KEYS", "bridge:links*"), []);
});
