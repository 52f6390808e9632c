import assert from "node:assert/strict";
import { once } from "node:events";
import { connect } from "node:net";
import { eventually } from "../../../testkit/inbox.ts";
import { startStallingLink } from "../../../testkit/net/stalling_link.ts";
import { FOLLOW, refusal } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";

async function open(lab, app = lab.app, url) {
  const [stream, send] = await Promise.all([app.follow("home", FOLLOW, url), lab.desktop.openStream()]);
  return { stream, send };
}

relayTest("a stream is open, its chunks in order, and end", async (startLab) => {
  await using lab = await startLab();
  const { stream, send } = await open(lab);
  assert.deepEqual(lab.desktop.got("req"), [{ t: "req", id: send.id, ...FOLLOW }]);
  assert.partialDeepStrictEqual({ ...stream.headers }, {
    "content-type": "text/event-stream",
    "x-accel-buffering": "no",
  });
  const values = [{ type: "snapshot", cursor: 0 }, { text: "a\r\n\r\nevent: end\n\n" }];
  for (const value of values) send("chunk", { value });
  send("end");
  await stream.closed;
  assert.deepEqual(stream.records, [
    { event: "open", data: { op: "session.follow", streamId: send.id } },
    ...values.map((data) => ({ event: "chunk", data })),
    { event: "end", data: { dropped: 0 } },
  ]);
});

relayTest("a stream that the desktop refuses or never opens is a plain HTTP error", async (startLab) => {
  await using lab = await startLab();
  const error = { code: "session_not_allowed", message: "No" };
  for (const frame of [{ t: "stream", phase: "error" }, { t: "res", ok: false }]) {
    const refused = lab.app.follow("home");
    lab.desktop.send({ ...frame, id: (await lab.desktop.next("req")).id, error });
    assert.equal(refusal(await refused), "403 session_not_allowed");
  }
  const ignored = lab.app.follow("home");
  await lab.desktop.next("req");
  await lab.pass(60_000, lab.desktop);
  assert.equal(refusal(await ignored), "504 timeout");
});

relayTest("a quiet stream gets keepalives and stays open, until its link or its phone goes", async (startLab) => {
  await using lab = await startLab();
  const [first, second] = [await open(lab), await open(lab)];
  await lab.pass(900_000, lab.desktop);
  first.send("chunk", { value: 1 });
  await first.stream.next("chunk");
  assert.equal(first.stream.records.filter(({ event }) => event === "comment").length, 60);
  first.stream.leave();
  assert.equal((await lab.desktop.next("cancel")).id, first.send.id);
  lab.desktop.ws.terminate();
  assert.equal((await second.stream.next("error")).code, "link_lost");
  await second.stream.closed;
});

relayTest(
  "at a desktop's limit, the stream that has been silent longest makes room after a minute",
  async (startLab) => {
    await using lab = await startLab({ maxPendingPerDevice: 2 });
    const [watched, abandoned] = [await open(lab), await open(lab)];
    await lab.pass(1000, lab.desktop);
    watched.send("chunk", { value: 1 });
    assert.equal(refusal(await lab.app.op("home", "session.list")), "429 device_busy");
    await lab.pass(70_000, lab.desktop.echo());
    assert.equal((await lab.app.op("home", "session.list")).status, 200);
    assert.equal((await abandoned.stream.next("error")).code, "device_busy");
    assert.deepEqual(lab.desktop.got("cancel"), [{ t: "cancel", id: abandoned.send.id }]);
  },
);

relayTest("with an idle timeout set, a silent stream ends with it", async (startLab) => {
  await using lab = await startLab({ streamIdleTimeoutSeconds: 20 });
  const { stream } = await open(lab);
  await lab.pass(20_000, lab.desktop);
  assert.equal((await stream.next("error")).code, "timeout");
  await lab.desktop.next("cancel");
});

relayTest(
  "a slow phone's stream and socket end with an error after whole frames, and slow nobody else",
  async (startLab) => {
    await using lab = await startLab({ eventQueueSize: 16 });
    using link = await startStallingLink(lab.url);
    const slow = { ...await open(lab, lab.app, link.url), socket: await lab.app.connect(link.url) };
    const fast = { ...await open(lab), socket: await lab.app.connect() };
    for (const { socket } of [slow, fast]) await socket.subscribe("a", "home", ["session.event"]);
    link.stall();
    const count = 160;
    for (let seq = 0; seq < count; seq++) {
      const value = { seq, text: "x".repeat(100_000) };
      for (const { send } of [slow, fast]) send("chunk", { value });
      lab.desktop.emit("session.event", value);
    }
    const isLast = ({ seq }) => seq === count - 1;
    await Promise.all([fast.stream.next("chunk", isLast), fast.socket.event("session.event", isLast)]);
    lab.clock.tick(2000);
    assert.equal((await lab.desktop.next("cancel")).id, slow.send.id);
    await lab.desktop.next("unsub");

    link.flow();
    assert.equal(await slow.socket.closed, 1013);
    await slow.stream.closed;
    assert.deepEqual([slow.socket.frames.at(-1).error.code, slow.stream.records.at(-1).data.code], [
      "too_slow",
      "too_slow",
    ]);
    const chunks = slow.stream.records.filter(({ event }) => event === "chunk").map(({ data }) => data);
    for (const got of [chunks, slow.socket.events("session.event")]) assert(got.every(({ seq }, at) => seq === at));
    await fast.socket.sync();
    fast.send("end");
    await fast.stream.next("end");
  },
);

relayTest("a burst far above the queue's size reaches a phone that keeps up", async (startLab) => {
  await using lab = await startLab({ eventQueueSize: 4 });
  const { stream, send } = await open(lab);
  for (let value = 0; value < 3000; value++) send("chunk", { value });
  await stream.next("chunk", (value) => value === 2999);
  await lab.pass(5000, lab.desktop);
  send("end");
  await stream.next("end");
  assert.equal(stream.records.length, 3002);
});

relayTest("revoking a phone ends its socket, stream and call at once, and no other phone's", async (startLab) => {
  await using lab = await startLab();
  const other = await (await lab.phone()).connect();
  const socket = await lab.app.connect();
  const { stream } = await open(lab);
  const pending = lab.app.op("home", "session.list");
  await lab.desktop.next("req");
  assert.deepEqual(await lab.admin.revokeDevice(lab.app.id), { ok: true, deviceId: lab.app.id });
  assert.equal(await socket.closed, 4401);
  assert.equal((await stream.next("error")).code, "unauthorized");
  assert.equal(refusal(await pending), "401 unauthorized");
  await eventually(() => lab.desktop.got("cancel").length === 2);
  await assert.rejects(lab.app.connect(), /Unexpected server response: 401/);
  await other.sync();
});

relayTest("a phone that is revoked during an upload does not get its call through", async (startLab) => {
  await using lab = await startLab();
  const body = JSON.stringify({ op: "session.prompt" });
  const socket = connect(new URL(lab.url).port, "127.0.0.1");
  const head = [`Authorization: Bearer ${lab.app.token}`, `Content-Length: ${body.length}`, "Expect: 100-continue"];
  socket.write(`POST /api/v1/devices/home/op HTTP/1.1\r\nHost: relay\r\n${head.join("\r\n")}\r\n\r\n`);
  await once(socket, "data");
  await lab.admin.revokeDevice(lab.app.id);
  socket.write(body);
  assert.match(String(await once(socket, "data")), /^HTTP\/1.1 401/);
  socket.destroy();
  await lab.desktop.sync();
  assert.deepEqual(lab.desktop.got("req"), []);
});
