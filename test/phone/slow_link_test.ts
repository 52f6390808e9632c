import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";

import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

const KIB = 1024;
const DEFLATE = { acceptEncoding: ["deflate-raw"] };
const noise = (length) => randomBytes(length).toString("base64").slice(0, length);
const deltas = (socket) => socket.got("s2c.session.event").filter(({ kind }) => kind.endsWith(".delta"));
const textOf = (socket) => deltas(socket).map(({ data }) => data.text).join("");

/**
 * A connection on a link that the test runs by the lab's clock. The bridge learns what a phone has read from its
 * pongs, so `carry` sends each one after the time that the bytes before it take.
 */
async function connectOn(
  lab,
  phone,
  { bytesPerSecond = 50_000, roundTripMs = 150, loginMs = roundTripMs, ...proof } = {},
) {
  const socket = await phone.dial({ autoPong: false });
  const pings = [];
  let bytes = 0;
  socket.ws.on("message", ({ length }) => bytes += length).on("ping", (data) => {
    pings.push({ data, bytes: bytes + data.length });
    bytes = 0;
    socket.mostPings = Math.max(socket.mostPings ?? 0, pings.length);
  });
  lab.clock.tick(loginMs);
  socket.send("c2s.auth.prove", phone.proof(socket.challenge, proof));
  socket.welcome = await socket.next("s2c.welcome");
  /** Lets the link run until `work` is done. */
  socket.carry = async (work) => {
    let isDone = false;
    work.finally(() => isDone = true).catch(() => {});
    await eventually(() => {
      if (isDone) return true;
      if (pings.length === 0) return false;
      const batch = pings.splice(0);
      lab.clock.tick(
        roundTripMs + batch.reduce((sum, { bytes }) => sum + bytes, 0) * 1000 / bytesPerSecond,
      );
      socket.ws.pong(batch.at(-1).data);
    });
    return await work;
  };
  /** Resolves once the bridge knows that all has been read. */
  socket.settle = () =>
    socket.carry(socket.sync().then(() => eventually(() => pings.length === 0)).then(() => socket.sync()));
  return socket;
}

/** Gives a session its first row, and returns a phone that has had it and so can reopen the session from seq 0. */
async function phoneThatHolds(lab, sessionId) {
  lab.dsh.log(sessionId, user("First"));
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  await socket.open(sessionId);
  await socket.drop();
  return phone;
}

function longSession(dsh, rows = 100, rowLength = 5 * KIB) {
  dsh.log("s1", ...Array.from({ length: rows }, () => user(noise(rowLength))));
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

Deno.test("a pong passes a long queue of event frames", async () => {
  await using lab = await startLab();
  const socket = await connectOn(lab, await lab.pairPhone());
  await socket.open("s1");
  longSession(lab.dsh);
  socket.send("c2s.ping", {}, "urgent");
  await eventually(() => (lab.clock.tick(50), socket.frames.some(({ id }) => id === "urgent")));
  assert(socket.got("s2c.session.event").length < 15);
  await socket.carry(socket.event("s1", "message.final", ({ seq }) => seq === 99));
});

Deno.test("deltas are merged for a phone that is behind and for no other, and any of them is an exact cursor", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [slow, fast] = [await connectOn(lab, phone), await lab.connect()];
  for (const socket of [slow, fast]) await socket.open("s1");
  const tokens = Array.from({ length: 3000 }, (_, i) => `[${i}😀]`);
  const stream = lab.dsh.stream("s1");
  for (const [index, token] of tokens.entries()) {
    stream.say(token);
    if (index === 1000) lab.dsh.askApproval("s2", "a1");
    if (index % 100 === 99) {
      await fast.event("s1", "message.delta", ({ text }) => text === token);
      lab.clock.tick(50);
    }
  }
  await slow.carry(slow.event("s1", "message.delta", ({ text }) => text.endsWith(tokens.at(-1))));
  assert.deepEqual([deltas(fast).length, textOf(fast), textOf(slow)], [3000, tokens.join(""), tokens.join("")]);
  assert(deltas(slow).length < 350);

  const cut = slow.frames.findIndex(({ type }) => type === "s2c.pending.approval");
  const before = slow.frames.slice(0, cut + 1).map(({ payload }) => payload.data?.text ?? "").join("");
  assert(before.length < tokens.slice(0, 200).join("").length, "The approval has overtaken the deltas that waited");
  await slow.drop();
  const resumed = await phone.connect({ resumeCursor: slow.frames[cut].seq });
  await resumed.next("s2c.resume.done");
  assert.equal(before + textOf(resumed), tokens.join(""));
});

Deno.test("the deltas of a stream are merged too, and stay in order with its switches and its final", async () => {
  await using lab = await startLab();
  const socket = await connectOn(lab, await lab.pairPhone(), { assistantStream: true });
  await socket.open("s1");
  const stream = lab.dsh.stream("s1");
  for (const write of [stream.think, stream.say, stream.think]) for (let i = 0; i < 1000; i++) write("ab");
  stream.finish(reply("Done"));
  await socket.carry(socket.next("s2c.session.delta", ({ kind }) => kind === "stream.end"));
  const got = socket.got("s2c.session.delta");
  const letters = got.map(({ kind, text }) => kind[0].repeat(text.length)).join("");
  assert.equal(letters, ["t", "m", "t"].map((letter) => letter.repeat(2000)).join(""));
  assert(got.length < 400);
  assert.equal(socket.frames.filter(({ payload }) => payload.kind).at(-2).payload.kind, "message.final");
});

Deno.test("a session's deltas are merged past those of others, but thinking and text are not", async () => {
  await using lab = await startLab();
  const socket = await connectOn(lab, await lab.pairPhone());
  for (const id of ["s1", "s2"]) await socket.open(id);
  lab.dsh.log("s1", user(noise(60 * KIB)));
  lab.dsh.log("s2", user("Go"));
  const [one, two] = [lab.dsh.stream("s1"), lab.dsh.stream("s2")];
  for (const text of "ab") one.think(text);
  for (const text of "cd") one.say(text);
  two.say("e");
  one.say("f");
  await socket.carry(socket.event("s1", "message.delta", ({ text }) => text.endsWith("f")));
  assert.deepEqual(deltas(socket).map(({ sessionId, kind, data }) => `${sessionId} ${kind} ${data.text}`), [
    "s1 thinking.delta ab",
    "s1 message.delta cdf",
    "s2 message.delta e",
  ]);
});

for (const assistantStream of [false, true]) {
  const form = assistantStream ? "streams" : "delta events";
  Deno.test(`sixteen replies at once as ${form} take a fraction of their frames, and lose no text`, async () => {
    const ids = Array.from({ length: 16 }, (_, i) => `s${i}`);
    await using lab = await startLab({ dsh: new FakeDsh(ids.map((id) => hostSession(id))) });
    const socket = await connectOn(lab, await lab.pairPhone(), { assistantStream });
    for (const id of ids) await socket.open(id);
    const streams = ids.map((id) => lab.dsh.stream(id));
    const tokens = Array.from({ length: 200 }, (_, i) => `${i},`);
    for (const token of tokens) for (const stream of streams) stream.say(token);
    const got = () => assistantStream ? socket.got("s2c.session.delta") : deltas(socket);
    const texts = () =>
      ids.map((id) => got().filter((it) => it.sessionId === id).map((it) => it.text ?? it.data.text).join(""));
    await socket.carry(eventually(() => texts().every((text) => text.endsWith(tokens.at(-1)))));
    assert.deepEqual(texts(), ids.map(() => tokens.join("")));
    assert(got().length < 200);
    const seqs = socket.frames.flatMap(({ seq }) => seq ?? []);
    assert.deepEqual(seqs, [...new Set(seqs)].sort((a, b) => a - b));
  });
}

Deno.test("an approval and the ack of its answer pass a long queue of rows", async () => {
  await using lab = await startLab();
  const socket = await connectOn(lab, await lab.pairPhone());
  await socket.open("s1");
  longSession(lab.dsh);
  lab.dsh.askApproval("s2", "a1");
  const { requestId } = await socket.carry(socket.next("s2c.pending.approval"));
  const rowsBefore = (type) =>
    socket.frames.slice(0, socket.frames.findIndex((frame) => frame.type === type))
      .filter(({ type }) => type === "s2c.session.event").length;
  assert(rowsBefore("s2c.pending.approval") < 15);
  socket.send("c2s.approval.respond", { requestId, decision: "deny" }, "answer");
  await eventually(() => (lab.clock.tick(50), socket.frames.some(({ id }) => id === "answer")));
  assert(rowsBefore("s2c.ack") < 60);
  await socket.carry(socket.next("s2c.pending.cleared"));
  assert.deepEqual(socket.got("s2c.session.event").map(({ seq }) => seq), [...Array(100).keys()]);
});

Deno.test("a notice that an approval has overtaken is still given to a cursor that cannot be resumed", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const socket = await connectOn(lab, phone);
  await socket.open("s1");
  longSession(lab.dsh);
  for (const id of ["a1", "a2"]) lab.dsh.askApproval("s2", id);
  await socket.carry(socket.next("s2c.pending.approval"));
  const resumeCursor = socket.frames.find(({ type }) => type === "s2c.pending.approval").seq;
  await socket.drop();
  const again = await connectOn(lab, phone, { resumeCursor });
  await again.carry(again.next("s2c.resync"));
  assert.equal(again.got("s2c.notify").length, 2);
});

Deno.test("a notice that waited on a slow link is not given twice to another device", async () => {
  await using lab = await startLab();
  const [slow, other] = [await connectOn(lab, await lab.pairPhone()), await lab.pairPhone()];
  const fast = await other.connect();
  await slow.open("s1");
  longSession(lab.dsh);
  for (const id of ["a1", "a2"]) lab.dsh.askApproval("s2", id);
  await eventually(() => fast.got("s2c.notify").length === 2);
  await fast.drop();
  await slow.carry(slow.next("s2c.pending.approval"));
  await lab.dshDown();
  await lab.dshUp();
  const again = await other.connect({ resumeCursor: fast.cursor });
  await again.next("s2c.resync");
  assert.deepEqual(again.got("s2c.notify"), []);
});

Deno.test("an approval does not wait for the tail of a session that is being opened", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  const reading = Promise.withResolvers();
  lab.dsh.faults.page = () => (reading.resolve(), new Promise(() => {}));
  socket.send("c2s.session.open", { sessionId: "s1" });
  await reading.promise;
  lab.dsh.log("s1", user("Held"));
  lab.dsh.askApproval("s2", "a1");
  await socket.sync();
  assert.deepEqual([socket.got("s2c.pending.approval").length, socket.got("s2c.session.event").length], [1, 0]);
  await socket.drop();
  const again = await phone.connect({ resumeCursor: socket.cursor });
  await again.next("s2c.resume.done");
  assert.deepEqual([again.got("s2c.pending.approval").length, again.got("s2c.session.event").length], [0, 1]);
});

Deno.test("an ask that comes again stays behind the clearing of its first card", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.askApproval("s2", "a1");
  const [reading, page] = [Promise.withResolvers(), Promise.withResolvers()];
  lab.dsh.faults.page = (request, usual) => (reading.resolve(), page.promise.then(() => usual(request)));
  const tail = socket.open("s1");
  await reading.promise;
  lab.dsh.log("s1", user("Held"));
  lab.dsh.settle("a1");
  lab.dsh.askApproval("s2", "a1");
  page.resolve();
  await tail;
  await socket.sync();
  const types = socket.frames.flatMap(({ type }) => type.match(/^s2c\.pending\.(.*)/)?.[1] ?? []);
  assert.deepEqual(types, ["approval", "cleared", "approval"]);
});

Deno.test("a phone that is cut off before a resync that waited on its link still gets one", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const socket = await connectOn(lab, phone);
  await socket.open("s1");
  longSession(lab.dsh, 20);
  lab.dsh.askApproval("s2", "a1");
  lab.clock.tick(100);
  await lab.dshDown();
  await lab.dshUp();
  await socket.carry(socket.next("s2c.resync"));
  await socket.drop();
  const before = socket.frames.slice(0, socket.frames.findIndex(({ type }) => type === "s2c.resync"));
  const again = await connectOn(lab, phone, { resumeCursor: before.findLast(({ seq }) => seq).seq });
  assert.equal(again.welcome.resumed, false);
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
