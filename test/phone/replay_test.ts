import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";

const typesOf = (socket) => socket.frames.slice(1).map(({ type }) => type.replace("s2c.", ""));
const sequenced = (socket) => socket.frames.filter(({ seq }) => seq !== undefined);

/** Pairs a phone that opens these sessions and then loses its link. */
async function goAway(lab, ...sessionIds) {
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  for (const id of sessionIds) await socket.open(id);
  await socket.drop();
  await lab.offline(phone);
  async function comeBack(resumeCursor = socket.cursor) {
    const next = await phone.connect({ resumeCursor });
    await next.sync();
    return next;
  }
  return { cursor: socket.cursor, comeBack };
}

Deno.test("a replay is the frames that a connected phone got, then resume.done", async () => {
  await using lab = await startLab();
  const [present, away] = [await lab.connect(), await goAway(lab, "s1")];
  await present.open("s1");
  lab.dsh.log("s1", turnStart(), user("Go"));
  const stream = lab.dsh.stream("s1");
  for (let i = 0; i < 3000; i++) stream.say(`${i} `);
  lab.dsh.log("s2", turnStart(), reply("Done"), turnEnd());
  lab.dsh.askApproval("s2", "a1");
  await present.sync();
  const socket = await away.comeBack();
  assert.equal(socket.welcome.resumed, true);
  assert.deepEqual(sequenced(socket), sequenced(present).filter(({ seq }) => seq > away.cursor));
  assert.equal(socket.got("s2c.session.event").length, 3002);
  assert.deepEqual(typesOf(socket).slice(-2), ["resume.done", "pong"]);
});

Deno.test("a turn that ended in an open session while the phone was away is announced", async () => {
  await using lab = await startLab();
  const away = await goAway(lab, "s1");
  lab.dsh.log("s1", turnStart(), reply("Done"), turnEnd());
  assert.deepEqual((await away.comeBack()).got("s2c.notify").map(({ body }) => body), ["Done"]);
});

Deno.test("so is one that ended while the phone's dead socket still looked alive", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const dead = await phone.connect();
  await dead.open("s1");
  const resumeCursor = dead.cursor;
  lab.dsh.log("s1", turnStart(), reply("Done"), turnEnd());
  const socket = await phone.connect({ resumeCursor });
  await socket.event("s1", "turn.end");
  assert.equal((await socket.next("s2c.notify")).body, "Done");
});

Deno.test("a cursor with nothing after it resumes, and one that was never given out does not", async () => {
  await using lab = await startLab();
  const away = await goAway(lab);
  assert.deepEqual(typesOf(await away.comeBack()), ["welcome", "resume.done", "pong"]);
  for (const cursor of [0, -1, away.cursor + 1, Number.MAX_SAFE_INTEGER]) {
    const socket = await away.comeBack(cursor);
    assert.deepEqual([socket.welcome.resumed, typesOf(socket)], [false, ["welcome", "resync", "pong"]]);
  }
});

for (const [bound, count, length] of [["frames", 10_001, 1], ["bytes", 30, 100_000]]) {
  Deno.test(`past the replay buffer's bound in ${bound}, a phone gets the notices that still hold and a resync`, async () => {
    await using lab = await startLab();
    const away = await goAway(lab, "s1");
    lab.dsh.log("s2", turnStart(), reply("Done"), turnEnd());
    lab.dsh.askApproval("s2", "answered");
    lab.dsh.askQuestion("s2", "open");
    lab.dsh.settle("answered");
    const stream = lab.dsh.stream("s1");
    for (let i = 0; i < count; i++) stream.say("x".repeat(length));
    const socket = await away.comeBack();
    assert.equal(socket.welcome.resumed, false);
    assert.deepEqual(typesOf(socket), ["welcome", "notify", "notify", "resync", "pong"]);
    assert.deepEqual(socket.got("s2c.notify").map(({ body }) => body), ["Done", "Which?"]);
  });
}

Deno.test("no cursor is resumed across a time in which the bridge was not watching DSH", async () => {
  await using lab = await startLab();
  const [before, present] = [await goAway(lab), await lab.connect()];
  await lab.dshDown();
  const during = await goAway(lab);
  assert.equal((await before.comeBack()).welcome.resumed, false);
  await lab.dshUp();
  await present.next("s2c.resync");
  for (const away of [before, during]) assert.equal((await away.comeBack()).welcome.resumed, false);
  assert.equal((await (await goAway(lab)).comeBack()).welcome.resumed, true);
});

Deno.test("a notice outlives a restart with its id and seq, and later ones get new ids", async () => {
  await using lab = await startLab();
  const [present, away] = [await lab.connect(), await goAway(lab)];
  const finish = () => lab.dsh.log("s1", turnStart(), reply("Done"), turnEnd());
  finish();
  await present.sync();
  await lab.restart();
  finish();
  const [first, second] = sequenced(await away.comeBack());
  assert.deepEqual(first, present.frames.findLast(({ type }) => type === "s2c.notify"));
  assert.notEqual(second.payload.notificationId, first.payload.notificationId);
});

Deno.test("seq never repeats: not if the clock is set back, and not from a restored backup", async () => {
  using backup = tempDir();
  await using lab = await startLab();
  const cursorAfterTraffic = async (lab) => {
    const socket = await lab.connect();
    lab.dsh.log("s1", turnStart(), turnEnd());
    await socket.sync();
    return [socket.welcome.cursor, socket.cursor];
  };
  const [, first] = await cursorAfterTraffic(lab);
  await lab.stop();
  cpSync(lab.dataDir, backup.path, { recursive: true });
  lab.clock.jump(-60_000);
  await lab.start();
  const [secondStart, second] = await cursorAfterTraffic(lab);
  assert(secondStart > first);

  lab.clock.jump(120_000);
  await using restored = await startLab({ dataDir: backup.path, clock: lab.clock });
  const [thirdStart, third] = await cursorAfterTraffic(restored);
  assert(thirdStart > second && Number.isSafeInteger(third));
});

Deno.test("a resumed connection stops getting the events of a session that the app does not open again", async () => {
  await using lab = await startLab();
  const socket = await (await goAway(lab, "s1", "s2")).comeBack();
  await socket.open("s2");
  lab.clock.tick(30_000);
  for (const id of ["s1", "s2"]) lab.dsh.log(id, turnStart());
  await socket.sync();
  assert.deepEqual(socket.got("s2c.session.event").map(({ sessionId }) => sessionId), ["s2"]);
});

Deno.test("a dead socket that had a session open does not silence the socket that replaced it", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  await (await phone.connect()).open("s1");
  const socket = await phone.connect();
  lab.dsh.askApproval("s1", "a1");
  assert.equal((await socket.next("s2c.notify")).category, "approval.required");
});

Deno.test("a session that was left two connections ago opens with its reply from the start", async () => {
  await using lab = await startLab();
  const away = await goAway(lab, "s1");
  lab.dsh.log("s1", turnStart());
  lab.dsh.stream("s1").say("The start");
  const between = await away.comeBack(0);
  const socket = await away.comeBack(between.cursor);
  await socket.open("s1");
  assert.equal((await socket.event("s1", "message.delta")).data.text, "The start");
});

Deno.test("a phone that can no longer resume does not keep its sessions in the shared replay buffer", async () => {
  await using lab = await startLab();
  await goAway(lab, "s1");
  const stream = lab.dsh.stream("s1");
  const flood = () => Array.from({ length: 10_001 }, () => stream.say("x"));
  flood();
  const away = await goAway(lab);
  flood();
  assert.equal((await away.comeBack()).welcome.resumed, true);
});
