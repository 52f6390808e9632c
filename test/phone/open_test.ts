import assert from "node:assert/strict";
import { Store } from "../../src/store/store.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { screenOf } from "../../testkit/v2/screen.ts";

/** Opens s1 while `before` happens ahead of DSH reading its log, and `after` between that and the answer. */
async function openAround(lab, socket, { before = () => {}, after = () => {} }) {
  lab.dsh.faults.page = async (request, usual) => {
    delete lab.dsh.faults.page;
    await before();
    const page = usual(request);
    await after();
    return page;
  };
  await socket.open("s1");
  await socket.sync();
}

const kindsOf = (socket) => socket.frames.slice(2).map(({ type, payload }) => payload.kind ?? type.replace("s2c.", ""));

Deno.test("events during the read of a tail come after it, but for asks, in order, and add no row twice", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await openAround(lab, socket, {
    before: () => lab.dsh.log("s1", user("Go"), toolCall("c1", "ls")),
    after() {
      lab.dsh.log("s1", toolResult("c1", "files"), reply("Done"));
      lab.dsh.askQuestion("s2", "q1");
    },
  });
  assert.deepEqual(kindsOf(socket).slice(0, 4), ["pending.question", "session.tail", "tool.end", "message.final"]);
  assert.deepEqual(screenOf(socket.frames, "s1"), (await socket.open("s1")).messages);
});

Deno.test("a reply that is finished by the time the tail is read does not stream in again", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", turnStart(), user("Go"));
  const stream = lab.dsh.stream("s1");
  stream.say("one ");
  await openAround(lab, socket, {
    before() {
      stream.say("two");
      stream.finish(reply("one two"));
    },
  });
  assert.deepEqual(socket.got("s2c.session.event"), []);
  assert.deepEqual(screenOf(socket.frames, "s1").map(({ text }) => text), ["Go", "one two"]);
});

Deno.test("opening a session again in mid-reply leaves the reply whole, and once", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await socket.open("s1");
  lab.dsh.log("s1", turnStart(), user("Go"));
  const stream = lab.dsh.stream("s1");
  stream.say("one ");
  await openAround(lab, socket, { before: () => stream.say("two "), after: () => stream.say("three ") });
  stream.say("four");
  await socket.sync();
  assert.deepEqual(screenOf(socket.frames, "s1").map(({ text }) => text), ["Go", "one two three four"]);
});

Deno.test("a reply that DSH abandons is taken off the screen", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await socket.open("s1");
  lab.dsh.log("s1", turnStart());
  lab.dsh.stream("s1").say("first try");
  lab.dsh.log("s1", { type: "llm/retry" });
  lab.dsh.stream("s1").say("second try");
  await socket.sync();
  assert.deepEqual(screenOf(socket.frames, "s1").map(({ text }) => text), ["second try"]);
  await lab.dshDown();
  await socket.sync();
  assert.deepEqual(screenOf(socket.frames, "s1"), []);
});

Deno.test("an open that fails, or is closed before its tail, holds nothing back and watches nothing", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.faults.page = () => {
    lab.dsh.log("s1", turnStart());
    throw new Error("a secret cause");
  };
  const { code, message } = await socket.ask("c2s.session.open", { sessionId: "s1" }, "s2c.error");
  assert.deepEqual([code, message.includes("secret")], ["E_INTERNAL", false]);
  await socket.summary("s1");
  await openAround(lab, socket, {
    async after() {
      socket.send("c2s.session.close", { sessionId: "s1" });
      await socket.sync();
    },
  });
  lab.dsh.log("s1", turnEnd());
  await socket.next("s2c.notify");
  assert.deepEqual(socket.got("s2c.session.event"), []);
});

Deno.test("a list of 5,000 sessions comes as a snapshot of the newest and deltas with the rest", async () => {
  const session = (_, i) => hostSession(`s${i}`, { updatedAt: i, title: `会话 ${i} ${"标题".repeat(40)}` });
  await using lab = await startLab({ dsh: new FakeDsh(Array.from({ length: 5000 }, session)) });
  const [socket, bystander] = [await lab.connect(), await lab.connect()];
  const snapshot = await socket.list();
  await socket.summary("s0");
  const rest = socket.got("s2c.sessions.delta").flatMap(({ upserted }) => upserted);
  assert(snapshot.length > 1000 && rest.length > 1000);
  assert.deepEqual([...snapshot, ...rest].map(({ id }) => id), lab.dsh.sessions.map((s) => s.sessionId).reverse());
  await bystander.sync();
  assert.deepEqual(bystander.got("s2c.sessions.delta"), []);

  const workspace = { workspaceId: "w", path: "/w", title: "w", sessionIds: rest.concat(snapshot).map(({ id }) => id) };
  lab.dsh.emit({ type: "workspace-upsert", workspace });
  lab.clock.tick(100);
  await bystander.sync();
  assert.equal(bystander.got("s2c.sessions.delta").flatMap(({ upserted }) => upserted).length, 5000);
});

Deno.test("a token costs no write to the store and no call to DSH, and is encoded once for all phones", async () => {
  await using lab = await startLab();
  const sockets = [await lab.connect(), await lab.connect(), await lab.connect()];
  for (const socket of sockets) await socket.open("s1");
  const stream = lab.dsh.stream("s1");
  lab.dsh.faults.page = () => counts.read++;
  const { stringify } = JSON;
  const { commit } = Store.prototype;
  const counts = { encoded: 0, written: 0, read: 0 };
  JSON.stringify = (value) => (counts.encoded++, stringify(value));
  Store.prototype.commit = () => Promise.resolve(counts.written++);
  try {
    for (let i = 0; i < 100; i++) stream.say("token");
  } finally {
    JSON.stringify = stringify;
    Store.prototype.commit = commit;
  }
  assert.deepEqual(counts, { encoded: 100, written: 0, read: 0 });
  for (const socket of sockets) {
    await socket.sync();
    assert.equal(socket.got("s2c.session.event").length, 100);
  }
});
