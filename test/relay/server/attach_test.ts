import assert from "node:assert/strict";
import { Store } from "../../../src/store/store.ts";
import { refusal, valueOf } from "../../../testkit/v1/app.ts";
import { hello, ScriptedDesktop } from "../../../testkit/v1/desktop.ts";
import { relayTest, startRelayLab } from "../../../testkit/v1/relay_lab.ts";

relayTest("a desktop is welcomed, and listed in whole seconds while it is there and after", async (startLab) => {
  await using lab = await startLab();
  const start = lab.clock.now() / 1000;
  assert.partialDeepStrictEqual(lab.desktop.welcome, { v: 1, deviceId: "home", serverTime: start });
  lab.clock.tick(2500);
  const facts = { id: "home", name: "Name of home", platform: "linux", harnessVersion: "9.9", pendingRequests: 0 };
  const item = { ...facts, capabilities: ["ops", "events", "approvals"], lastSeen: start + 2 };
  assert.deepEqual(await lab.app.get("/devices"), {
    items: [{ ...item, online: true, connectedAt: start, linkAgeSeconds: 2 }],
    online: ["home"],
  });
  await lab.stop();
  assert.equal(await lab.desktop.closed, 1001);
  assert.deepEqual(lab.desktop.got("bye"), []);
  await lab.start();
  assert.deepEqual(await lab.app.get("/devices"), {
    items: [{ ...item, online: false, connectedAt: null, linkAgeSeconds: null }],
    online: [],
  });
});

relayTest(
  "a connector's token may be in the header, and any other token is accepted and closed with 4401",
  async (startLab) => {
    await using lab = await startLab();
    const authorization = `Bearer ${lab.connector.token}`;
    await using desktop = await ScriptedDesktop.dial(`${lab.url}/api/v1/attach`, { authorization });
    await desktop.greet("office");
    for (const token of ["", "wrong", lab.app.token]) {
      const refused = await lab.dial(token);
      refused.send(hello("intruder"));
      assert.deepEqual([await refused.closed, refused.frames], [4401, []]);
    }
    assert.deepEqual((await lab.app.get("/devices")).online, ["home", "office"]);
  },
);

relayTest("a bad handshake gets a bye and 4400", async (startLab) => {
  await using lab = await startLab();
  const ids = ["", "  ", "a/b", "..", "x".repeat(129), "a\nb", 7].map((id) => hello(id));
  for (const first of [hello("a", { v: 2 }), ...ids, "{", "[]", { t: "ping", id: "1" }]) {
    const desktop = await lab.dial();
    desktop.send(first);
    assert.equal(await desktop.closed, 4400, JSON.stringify(first));
    assert.deepEqual(desktop.frames.map(({ t, code }) => [t, code]), [["bye", "handshake_rejected"]]);
  }
  assert.equal((await lab.health()).devices.total, 1);
});

relayTest("a desktop that sends no hello is closed after 10 s, with no bye", async (startLab) => {
  await using lab = await startLab();
  const desktop = await lab.dial();
  await lab.pass(10_000, lab.desktop);
  assert.deepEqual([await desktop.closed, desktop.frames], [1008, []]);
});

relayTest("frames that follow a hello at once are not lost", async (startLab) => {
  await using lab = await startLab();
  const desktop = await lab.dial();
  desktop.send(hello("eager"));
  await desktop.ask("a1");
  assert.deepEqual(await lab.app.askIds(), ["a1"]);
});

relayTest("an unknown frame is ignored, and a broken one ends the link with a bye", async (startLab) => {
  await using lab = await startLab();
  lab.desktop.send({ t: "from-the-future" });
  lab.desktop.send({ t: "res", id: "nobody-asked", ok: true, extra: 1 });
  await lab.desktop.sync();
  assert.match(lab.logged.join("\n"), /warn Ignoring frames from "home".*from-the-future/);
  for (
    const broken of ["not JSON", "7", { t: 7 }, { t: "res", id: 7, ok: true }, { t: "evt", topic: "x", payload: 1 }]
  ) {
    const desktop = await lab.attach("office");
    desktop.send(broken);
    assert.equal((await desktop.next("bye")).code, "bad_args");
    assert.equal(await desktop.closed, 1008);
  }
});

relayTest("a link lasts over many heartbeats, and silence closes it with 1001 and no bye", async (startLab) => {
  await using lab = await startLab();
  await lab.pass(150_000, lab.desktop);
  assert.equal(lab.desktop.got("ping").length, 5);
  lab.desktop.isMute = true;
  lab.clock.tick(74_999);
  assert.equal((await lab.health()).devices.online, 1);
  lab.clock.tick(1);
  assert.deepEqual([await lab.desktop.closed, lab.desktop.got("bye")], [1001, []]);
});

relayTest("a newer link replaces the older with 4001, and fails its calls", async (startLab) => {
  await using lab = await startLab();
  const pending = lab.app.op("home", "session.list");
  await lab.desktop.next("req");
  (await lab.attach("home")).echo();
  assert.equal(await lab.desktop.closed, 4001);
  assert.equal(refusal(await pending), "503 link_lost");
  valueOf(await lab.app.op("home", "session.list"));
});

relayTest("an id stays with its first connector, until that is revoked or the desktop is removed", async (startLab) => {
  await using lab = await startLab();
  const { token, connectorId } = await lab.admin.issueConnector({ name: "Other" });
  const intruder = await lab.dial(token);
  intruder.send(hello("home"));
  assert.match((await intruder.next("bye")).message, /another connector/);
  assert.equal(await intruder.closed, 4400);
  await lab.desktop.sync();

  assert.partialDeepStrictEqual(await lab.admin.removeDesktop({ ids: ["home"] }), { removed: ["home"] });
  assert.equal(await lab.desktop.closed, 4400);
  const second = await lab.attach("home", { token });
  await lab.admin.revokeConnector(connectorId);
  assert.equal(await second.closed, 4401);
  await lab.attach("home");
});

relayTest("of two connectors that claim a new id at once, one gets it", async (startLab) => {
  await using lab = await startLab();
  const rivals = [await lab.dial(), await lab.dial((await lab.admin.issueConnector({ name: "Other" })).token)];
  for (const rival of rivals) rival.send(hello("new"));
  assert.equal(await Promise.race(rivals.map(({ closed }) => closed)), 4400);
  await rivals.find((rival) => rival.got("bye").length === 0).next("welcome");
});

relayTest("what a desktop has no capability for is op_not_supported", async (startLab) => {
  await using lab = await startLab();
  await lab.attach("bare", { capabilities: ["telepathy"] });
  assert.equal(refusal(await lab.app.op("bare", "session.list")), "501 op_not_supported");
  const socket = await lab.app.connect();
  assert.equal((await socket.subscribe("a", "bare", ["session.event"])).error.code, "op_not_supported");
});

Deno.test("a relay that cannot write still welcomes a desktop that it knows, and no other", async () => {
  await using lab = await startRelayLab();
  const { commit } = Store.prototype;
  Store.prototype.commit = () => Promise.reject(new Error("disk full"));
  try {
    assert.equal((await lab.attach("home")).welcome.deviceId, "home");
    await assert.rejects(lab.attach("work"), /1013/);
  } finally {
    Store.prototype.commit = commit;
  }
});
