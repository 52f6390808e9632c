import assert from "node:assert/strict";
import { once } from "node:events";

import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { connectOn, longSession, noise } from "../../testkit/v2/slow_link.ts";

const KIB = 1024;
const DEFLATE = { acceptEncoding: ["deflate-raw"] };

/** Gives a session its first row, and returns a phone that has had it and so can reopen the session from seq 0. */
async function phoneThatHolds(lab, sessionId) {
  lab.dsh.log(sessionId, user("First"));
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  await socket.open(sessionId);
  await socket.drop();
  return phone;
}

const SLOW_LINKS = { "high-latency": {}, "low-latency": { roundTripMs: 0 }, compressing: DEFLATE };

for (const [name, link] of Object.entries(SLOW_LINKS)) {
  Deno.test(`on a slow ${name} link pages are near 64 KB, and paging still gets every row`, async () => {
    await using lab = await startLab();
    longSession(lab.dsh);
    const socket = await connectOn(lab, await lab.pairPhone(), link);
    let page = await socket.carry(socket.open("s1", 100));
    const rows = page.messages;
    while (page.hasMore) {
      const request = { sessionId: "s1", beforeSeq: rows[0].seq };
      page = await socket.carry(socket.ask("c2s.session.history", request, "s2c.history.page"));
      rows.unshift(...page.messages);
    }
    assert.deepEqual(rows.map(({ seq }) => seq), [...Array(100).keys()]);
    const sizes = socket.frames.filter(({ payload }) => payload.hasMore).map(({ bytes }) => bytes);
    assert(sizes.length >= 5 && sizes.every((size) => size > 55 * KIB && size < 66 * KIB), String(sizes));
  });
}

Deno.test("a high-latency link that turns out to be fast gets whole pages after its first", async () => {
  await using lab = await startLab();
  longSession(lab.dsh);
  const socket = await connectOn(lab, await lab.pairPhone(), { bytesPerSecond: 5_000_000 });
  const { messages } = await socket.carry(socket.open("s1", 100));
  await socket.settle();
  const older = socket.ask("c2s.session.history", { sessionId: "s1", beforeSeq: messages[0].seq }, "s2c.history.page");
  assert.deepEqual([messages.length, (await socket.carry(older)).messages.length], [12, 88]);
});

Deno.test("a row that is larger than a slow link's page comes whole, by itself", async () => {
  await using lab = await startLab();
  longSession(lab.dsh, 2, 100 * KIB);
  const socket = await connectOn(lab, await lab.pairPhone());
  const { messages, hasMore } = await socket.carry(socket.open("s1"));
  assert.deepEqual([messages.map(({ text }) => text.length), hasMore], [[100 * KIB], true]);
});

Deno.test("a pong and an approval pass large replies that wait, and a snapshot is as new as its place", async () => {
  const sessions = Array.from({ length: 600 }, (_, i) => hostSession(`s${i}`, { title: noise(60), updatedAt: -i }));
  await using lab = await startLab({ dsh: new FakeDsh(sessions) });
  longSession(lab.dsh);
  lab.dsh.faults.attachment = () => ({ mediaType: "image/png", data: noise(400 * KIB) });
  const socket = await connectOn(lab, await lab.pairPhone(), { watchSessions: [] });
  await socket.carry(socket.request("c2s.session.history", { sessionId: "s1", beforeSeq: 20 }));
  await socket.settle();
  socket.frames.length = 0;
  const pages = [100, 80, 60].map((beforeSeq) => socket.request("c2s.session.history", { sessionId: "s1", beforeSeq }));
  await pages[0];
  const image = socket.download("c2s.session.attachment", { sessionId: "s1", attachmentId: "a", binary: true });
  const list = socket.list();
  await socket.sync();
  lab.dsh.askApproval("s0", "a1");
  const [snapshot] = await socket.carry(Promise.all([list, image, socket.summary("s599"), ...pages]));

  const types = socket.frames.map(({ type }) => type);
  const afterFirstPage = types.slice(types.indexOf("s2c.history.page") + 1);
  assert.deepEqual(afterFirstPage.slice(0, 2), ["s2c.pong", "s2c.pending.approval"]);
  assert.equal(snapshot[0].pendingApproval, true);
  const rest = socket.got("s2c.sessions.delta").slice(1).flatMap(({ upserted }) => upserted);
  assert.deepEqual([...snapshot, ...rest].map(({ id }) => id), sessions.map(({ sessionId }) => sessionId));
  assert(socket.frames.every(({ bytes }) => bytes < 66 * KIB));
});

Deno.test("a large pending list waits for room, lets an ack pass, and is whole and as new as its place", async () => {
  await using lab = await startLab();
  const socket = await connectOn(lab, await lab.pairPhone());
  const ids = Array.from({ length: 40 }, (_, i) => `q${i}`);
  for (const id of ids) lab.dsh.askQuestion("s1", id, noise(3 * KIB));
  lab.dsh.askApproval("s1", "a1");
  await socket.carry(socket.next("s2c.pending.approval"));
  await socket.settle();
  const lists = [1, 2].map(() => socket.ask("c2s.pending.list", {}, "s2c.pending.snapshot"));
  await lists[0];
  socket.send("c2s.approval.respond", { requestId: "a1", decision: "deny" }, "answer");
  await eventually(() => (lab.clock.tick(50), socket.frames.some(({ id }) => id === "answer")));
  assert.equal(socket.got("s2c.pending.snapshot").length, 1);
  const snapshots = await socket.carry(Promise.all(lists));
  assert.deepEqual(snapshots.map(({ approvals, questions }) => [approvals.length, questions.length]), [[1, 40], [
    0,
    40,
  ]]);
});

Deno.test("a replay that is not worth its bytes becomes a resync, sooner on a high-latency link", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  await socket.open("s1");
  await socket.drop();
  const isResumed = async (roundTripMs) => {
    const again = await connectOn(lab, phone, { roundTripMs, resumeCursor: socket.cursor });
    await again.carry(again.next(again.welcome.resumed ? "s2c.resume.done" : "s2c.resync"));
    await again.drop();
    return again.welcome.resumed;
  };
  lab.dsh.log("s1", turnStart());
  const stream = lab.dsh.stream("s1");
  for (let i = 0; i < 5000; i++) stream.say("word ");
  assert.equal(await isResumed(150), true);
  stream.finish(reply(noise(200 * KIB)));
  assert.deepEqual([await isResumed(150), await isResumed(0)], [false, true]);
  longSession(lab.dsh, 2, 200 * KIB);
  assert.equal(await isResumed(0), false);
});

Deno.test("a client that never echoes a ping gets everything, after one wait", async () => {
  await using lab = await startLab();
  longSession(lab.dsh);
  const socket = await (await lab.pairPhone()).connect({}, { autoPong: false });
  const tail = socket.open("s1");
  await once(socket.ws, "ping");
  socket.ws.pong("not an echo");
  await socket.sync();
  lab.clock.tick(4000);
  assert.equal((await tail).messages.length, 100);
  assert.equal((await socket.open("s1")).messages.length, 100);
});

Deno.test("a link that stalls before its first pong, and then answers each ping, carries on", async () => {
  await using lab = await startLab();
  const socket = await (await lab.pairPhone()).connect({}, { autoPong: false });
  const pings = [];
  socket.ws.on("ping", (data) => pings.push(data));
  await socket.open("s1");
  lab.dsh.log("s1", user(noise(70 * KIB)));
  lab.dsh.log("s1", user(noise(70 * KIB)));
  await socket.event("s1", "message.final");
  lab.clock.tick(4000);
  await socket.event("s1", "message.final");
  for (const data of pings) socket.ws.pong(data);
  assert.equal((await socket.list()).length, 2);
});

Deno.test("a slow link does not trim an increment, nor the list of a client that uses no extension", async () => {
  const sessions = Array.from({ length: 600 }, (_, i) => hostSession(`s${i}`));
  await using lab = await startLab({ dsh: new FakeDsh(sessions) });
  const phone = await phoneThatHolds(lab, "s1");
  longSession(lab.dsh, 40);
  const socket = await connectOn(lab, phone);
  const { incremental, messages } = await socket.carry(socket.open("s1", 60, 0));
  assert.deepEqual([incremental, messages.length, (await socket.carry(socket.list())).length], [true, 40, 600]);
});

Deno.test("a login that was slow does not make a slow link look fast", async () => {
  await using lab = await startLab();
  longSession(lab.dsh);
  const phone = await lab.pairPhone();
  const socket = await connectOn(lab, phone, { loginMs: 2000 });
  await socket.carry(socket.open("s1", 4));
  await socket.settle();
  assert((await socket.carry(socket.open("s1", 100))).messages.length < 20);
});

Deno.test("a slow reader that opens many long sessions at once is not closed", async () => {
  const sessions = Array.from({ length: 8 }, (_, i) => hostSession(`s${i}`));
  await using lab = await startLab({ dsh: new FakeDsh(sessions) });
  for (const { sessionId } of sessions) lab.dsh.log(sessionId, ...Array(100).fill(user(noise(8 * KIB))));
  const socket = await connectOn(lab, await lab.pairPhone());
  const tails = await socket.carry(Promise.all(sessions.map(({ sessionId }) => socket.open(sessionId))));
  assert(tails.every(({ messages }) => messages.length > 0));
});

Deno.test("a page gets its turn while two replies keep the send queue full", async () => {
  await using lab = await startLab({ dsh: new FakeDsh(["s1", "s2", "s3"].map((id) => hostSession(id))) });
  longSession(lab.dsh);
  const socket = await connectOn(lab, await lab.pairPhone(), { watchSessions: ["s2", "s3"] });
  const streams = [lab.dsh.stream("s2"), lab.dsh.stream("s3")];
  const talk = () => Array(100).fill(streams).flat().forEach((stream) => stream.say("word"));
  socket.ws.on("ping", talk);
  for (const _ of "1234") talk();
  await socket.carry(socket.open("s1"));
  socket.ws.off("ping", talk);
});

Deno.test("a phone never has so many pings to answer that its library sees a flood", async () => {
  await using lab = await startLab();
  longSession(lab.dsh);
  const socket = await connectOn(lab, await lab.pairPhone(), { bytesPerSecond: Infinity, roundTripMs: 0 });
  assert.equal((await socket.carry(socket.open("s1"))).messages.length, 100);
  await socket.settle();
  longSession(lab.dsh, 200, 17 * KIB);
  await socket.carry(socket.event("s1", "message.final", ({ seq }) => seq === 299));
  assert(socket.mostPings > 10 && socket.mostPings < 60);
});

Deno.test("a first frame that takes longer than a pong may does not turn flow control off", async () => {
  await using lab = await startLab();
  longSession(lab.dsh);
  const socket = await connectOn(lab, await phoneThatHolds(lab, "s2"));
  const firstPing = once(socket.ws, "ping");
  const arrivals = [];
  for (const type of ["ping", "message"]) socket.ws.on(type, () => arrivals.push(type));
  await socket.open("s2", 1, 0);
  lab.dsh.log("s2", user(noise(250 * KIB)));
  await socket.event("s2", "message.final");
  assert.deepEqual(arrivals.slice(1, 3), ["ping", "message"]);
  socket.ws.pong((await firstPing)[0]);
  await socket.sync();
  lab.clock.tick(5000);
  assert((await socket.carry(socket.open("s1"))).messages.length < 20);
});
