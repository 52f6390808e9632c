import assert from "node:assert/strict";
import { EventsSocket } from "../../../testkit/v1/app.ts";
import { relayTest } from "../../../testkit/v1/relay_lab.ts";

relayTest(
  "each subscription goes to the desktop under the phone's id, and gets only its topics and sessions",
  async (startLab) => {
    await using lab = await startLab();
    const narrow = await lab.app.connect();
    await using broad = await EventsSocket.dial(`${lab.url}/api/v1/events?token=${lab.app.token}`);
    const { phoneId, protocol } = narrow.ready;
    assert.match(`${phoneId} ${protocol}`, /^phone-[\da-f]{10} 1$/);
    const args = { sessionIds: ["s1"] };
    assert.deepEqual(await narrow.subscribe("a:b", "home", ["session.event"], args), { t: "ack", id: "a:b", ok: true });
    assert.deepEqual(await lab.desktop.next("sub"), {
      t: "sub",
      id: `${phoneId}:a:b`,
      topics: ["session.event"],
      args,
    });
    await broad.subscribe("a:b", "home", ["session.event", "session.status"]);

    for (const payload of [{ sessionId: "s2" }, { sessionId: "s1" }]) lab.desktop.emit("session.event", payload);
    lab.desktop.emit("session.status", { sessionId: "s1" });
    lab.desktop.emit("device.status", { connected: false });
    lab.desktop.emit("session.event", {});
    for (const socket of [narrow, broad]) await socket.event("session.event", ({ sessionId }) => !sessionId);
    const frame = { t: "evt", subId: "a:b", deviceId: "home", topic: "session.event" };
    assert.deepEqual(narrow.got("evt"), [{ ...frame, payload: { sessionId: "s1" } }, { ...frame, payload: {} }]);
    assert.equal(broad.got("evt").length, 4);

    narrow.send({ t: "unsub", id: "a:b" });
    assert.equal((await lab.desktop.next("unsub")).id, `${phoneId}:a:b`);
    broad.ws.terminate();
    assert.equal((await lab.desktop.next("unsub")).id, `${(await broad.next("ready")).phoneId}:a:b`);
  },
);

relayTest("a repeated id replaces its subscription, with no gap and no event twice", async (startLab) => {
  await using lab = await startLab();
  const socket = await lab.app.connect();
  for (const topic of ["session.event", "session.event", "session.status"]) {
    await socket.subscribe("a", "home", [topic]);
  }
  await lab.desktop.next("sub", ({ topics }) => topics[0] === "session.status");
  lab.desktop.emit("session.event", {});
  lab.desktop.emit("session.status", {});
  await socket.event("session.status");
  await Promise.all([socket.sync(), lab.desktop.sync()]);
  assert.deepEqual([socket.got("evt").length, lab.desktop.got("sub").length, lab.desktop.got("unsub")], [1, 2, []]);
});

relayTest("subscriptions outlast their desktop's link, and can be made while it is away", async (startLab) => {
  await using lab = await startLab();
  const socket = await lab.app.connect();
  await socket.subscribe("before", "home", ["session.event"]);
  await socket.subscribe("dropped", "home", ["session.event"]);
  lab.desktop.ws.terminate();
  const status = { t: "evt", subId: null, deviceId: "home", topic: "device.status" };
  assert.deepEqual(await socket.next("evt"), { ...status, payload: { deviceId: "home", connected: false } });
  assert.equal((await socket.subscribe("during", "home", ["session.event"])).ok, true);
  socket.send({ t: "unsub", id: "dropped" });
  await socket.sync();

  for (const seq of [1, 2]) {
    const desktop = await lab.attach("home");
    await socket.event("device.status", ({ connected }) => connected);
    for (const name of ["before", "during"]) await desktop.next("sub", ({ id }) => id.endsWith(name));
    desktop.emit("session.event", { seq });
    for (const name of ["before", "during"]) await socket.event("session.event", (_, { subId }) => subId === name);
    assert.equal(desktop.got("sub").length, 2);
  }
  assert.deepEqual([socket.events("session.event").length, socket.got("error")], [4, []]);
});

relayTest("a bad frame gets an error and leaves the socket open, and a huge one closes it", async (startLab) => {
  await using lab = await startLab();
  const socket = await lab.app.connect();
  for (const frame of ["{", { t: "dance", id: "d" }, { t: "sub", id: "s", deviceId: "home", topics: "all" }]) {
    socket.send(frame);
    assert.partialDeepStrictEqual(await socket.next("error"), { id: frame.id ?? null, error: { code: "bad_args" } });
  }
  assert.equal((await socket.subscribe("a", "never", ["session.event"])).error.code, "unknown_device");
  for (let n = 0; n < 256; n++) socket.send({ t: "sub", id: `s${n}`, deviceId: "home", topics: ["session.event"] });
  assert.equal((await socket.subscribe("more", "home", ["session.event"])).error.code, "rate_limited");
  socket.send("x".repeat(300_000));
  assert.equal(await socket.closed, 1009);
});

relayTest("a phone that only listens stays connected", async (startLab) => {
  await using lab = await startLab();
  const socket = await lab.app.connect();
  for (let heartbeats = 0; heartbeats < 5; heartbeats++) {
    const pinged = new Promise((resolve) => socket.ws.once("ping", resolve));
    await lab.pass(30_000, lab.desktop);
    await pinged;
    await lab.health();
  }
  await socket.sync();
});
