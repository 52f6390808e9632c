// What is merged, and what goes first, while a phone is behind.
import assert from "node:assert/strict";

import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { connectOn, deltas, longSession, noise, textOf } from "../../testkit/v2/slow_link.ts";

const KIB = 1024;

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
