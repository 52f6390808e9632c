import assert from "node:assert/strict";
import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { HostError } from "../../src/host/errors.ts";
import { statusReport } from "../../src/cli/reports.ts";
import { Journal } from "../../src/phone/handlers/journal.ts";
import { ownDataDir } from "../../src/store/data_dir.ts";
import { Store } from "../../src/store/store.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const MINUTE = 60_000;
const WEEK = 7 * 24 * 60 * MINUTE;

const send = (socket, clientSendId, more) =>
  socket.ask("c2s.session.sendPrompt", { sessionId: "s1", text: "hello", clientSendId, ...more });
const query = (socket, clientSendId, sessionId = "s1") =>
  socket.ask("c2s.session.delivery", { sessionId, clientSendId });

/** A journal on a real store. `send` returns the status, and `ran` counts dispatches. */
async function openJournal(dir, clock) {
  const lock = await ownDataDir(dir.path);
  const store = await Store.open(dir.path);
  const journal = await Journal.load({ store, clock, log: { warn() {} } });
  const opened = {
    store,
    ran: 0,
    fill: () => journal.fill(),
    send: async (clientSendId, dispatch = () => Promise.resolve(opened.ran++), deviceId = "d") =>
      (await journal.send({ deviceId, sessionId: "s", clientSendId }, "digest", dispatch)).status,
    [Symbol.asyncDispose]: () => store.close().then(() => lock[Symbol.dispose]()),
  };
  return opened;
}

/** Stores `count` sends of a device, as an earlier run would have. Returns their ids. */
async function storeSends(dataDir, { deviceId = "d", count, time, status = "accepted" }) {
  const ids = Array.from({ length: count }, () => sendId(time));
  const store = await Store.open(dataDir);
  const value = { sessionId: "s", digest: "digest", status };
  for (let i = 0; i < ids.length; i += 500) {
    await store.commit(...ids.slice(i, i + 500).map((id) => ({ kind: "send", id: `${id} ${deviceId}`, value })));
  }
  await store.close();
  return ids;
}

Deno.test("an id belongs to one device and one content", async () => {
  await using lab = await startLab();
  const [socket, other, id] = [await lab.connect(), await lab.connect(), sendId(lab.clock.now())];
  assert.deepEqual(await query(socket, id), { clientSendId: id, status: "notFound" });
  const receipt = await send(socket, id);
  assert.equal(receipt.status, "accepted");
  const changes = [{ text: "other" }, { sessionId: "s2" }, { images: [{ mediaType: "image/png", data: "AAAA" }] }];
  for (const change of changes) {
    assert.partialDeepStrictEqual(await send(socket, id, change), { status: "rejected", code: "E_PROTOCOL" });
  }
  assert.deepEqual(await query(socket, id), receipt);
  assert.equal((await send(socket, id.toUpperCase())).userSeq, receipt.userSeq);
  assert.equal((await query(other, id)).status, "notFound");
  assert.equal((await send(other, id, { sessionId: "s2" })).status, "accepted");
  assert.deepEqual(lab.dsh.prompts.map(({ sessionId }) => sessionId), ["s1", "s2"]);
});

Deno.test("a retry gets its receipt even while the session is busy or DSH is down", async () => {
  await using lab = await startLab();
  const [socket, id] = [await lab.connect(), sendId(lab.clock.now())];
  const receipt = await send(socket, id);
  lab.dsh.log("s1", turnStart());
  assert.deepEqual(await send(socket, id), receipt);
  await lab.dshDown();
  assert.deepEqual(await send(socket, id), receipt);
  assert.equal(lab.dsh.prompts.length, 1);
});

Deno.test("a send that was refused stays refused, so a late copy cannot run behind the user's back", async () => {
  await using lab = await startLab();
  const [socket, id] = [await lab.connect(), sendId(lab.clock.now())];
  lab.dsh.log("s1", turnStart());
  assert.partialDeepStrictEqual(await send(socket, id), { status: "rejected", code: "E_BUSY" });
  lab.dsh.log("s1", turnEnd());
  assert.deepEqual(await send(socket, id), { clientSendId: id, status: "rejected", code: "E_BUSY" });
  assert.deepEqual(lab.dsh.prompts, []);
});

Deno.test("of two prompts sent at once to an idle session, one is refused", async () => {
  await using lab = await startLab();
  const sockets = [await lab.connect(), await lab.connect()];
  const receipts = await Promise.all(sockets.map((socket) => send(socket, sendId(lab.clock.now()))));
  assert.deepEqual(receipts.map(({ status, code }) => code ?? status).sort(), ["E_BUSY", "accepted"]);
  // DSH took the prompt and never started a turn.
  lab.clock.tick(5000);
  assert.equal((await send(sockets[0], sendId(lab.clock.now()))).status, "accepted");
});

Deno.test("a send whose answer was lost is unknown for good, and is never sent again", async () => {
  await using lab = await startLab();
  lab.dsh.faults.prompt = (request, usual) => {
    usual(request);
    throw new HostError("uncertain", "The connection to DSH broke");
  };
  const [phone, id] = [await lab.pairPhone(), sendId(lab.clock.now())];
  assert.equal((await send(await phone.connect(), id)).status, "unknown");
  await lab.restart();
  const socket = await phone.connect();
  assert.deepEqual([(await send(socket, id)).status, (await query(socket, id)).status], ["unknown", "unknown"]);
  assert.equal(lab.dsh.prompts.length, 1);
});

Deno.test("a send goes on when its socket drops, and the next socket gets the receipt", async () => {
  await using lab = await startLab();
  const slow = Promise.withResolvers();
  lab.dsh.faults.prompt = (request, usual) => (usual(request), slow.promise);
  const [phone, clientSendId] = [await lab.pairPhone(), sendId(lab.clock.now())];
  const first = await phone.connect();
  first.send("c2s.session.sendPrompt", { sessionId: "s1", text: "hello", clientSendId });
  await eventually(() => lab.dsh.prompts.length);
  await first.drop();
  const second = await phone.connect();
  const receipts = [query(second, clientSendId), send(second, clientSendId)];
  await second.sync();
  slow.resolve();
  assert.deepEqual((await Promise.all(receipts)).map(({ status }) => status), ["accepted", "accepted"]);
  assert.equal(lab.dsh.prompts.length, 1);
});

Deno.test("the id is on disk, as unknown, before the prompt is dispatched", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  await using journal = await openJournal(dir, clock);
  let onDisk;
  await journal.send(sendId(clock.now()), async () => onDisk = await journal.store.list("send"));
  assert.deepEqual([...onDisk.values()], [{ sessionId: "s", digest: "digest", status: "unknown" }]);
});

Deno.test("a prompt that cannot be journalled is not dispatched", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  await using journal = await openJournal(dir, clock);
  journal.store.commit = () => Promise.reject(new Error("disk full"));
  assert.deepEqual([await journal.send(sendId(clock.now())), journal.ran], ["unknown", 0]);
});

Deno.test("an id may be seven days old or five minutes early, and no more", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  await using journal = await openJournal(dir, clock);
  const statuses = [-WEEK - 1, -WEEK, 5 * MINUTE, 5 * MINUTE + 1].map((ms) => journal.send(sendId(clock.now() + ms)));
  assert.deepEqual(await Promise.all(statuses), ["expired", "accepted", "accepted", "rejected"]);
  assert.equal(journal.ran, 2);
});

Deno.test("a pruned id cannot run again when the clock is set back", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  const id = sendId(clock.now());
  {
    await using journal = await openJournal(dir, clock);
    await journal.send(id);
    clock.jump(WEEK + 1);
    await journal.send(sendId(clock.now()));
    assert.equal((await journal.store.list("send")).size, 1);
  }
  clock.jump(-WEEK);
  await using journal = await openJournal(dir, clock);
  assert.deepEqual([await journal.send(id), journal.ran], ["expired", 0]);
  assert.equal(await journal.send(sendId(clock.now())), "accepted");
});

Deno.test("at 10,000 sends a new one is refused and none is forgotten, until some expire", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  const ids = await storeSends(dir.path, { count: 9_999, time: clock.now() });
  await using journal = await openJournal(dir, clock);
  const fresh = () => journal.send(sendId(clock.now()));
  assert.deepEqual([await fresh(), await fresh(), await journal.send(ids[0])], ["accepted", "rejected", "accepted"]);
  assert.equal(journal.ran, 1);
  clock.jump(WEEK + 1);
  assert.deepEqual(journal.fill(), { deviceId: null, used: 0, limit: 10_000 });
  assert.equal(await fresh(), "accepted");
});

Deno.test("a phone that has used up its room takes none from the others, and gives it back when revoked", async () => {
  await using lab = await startLab();
  const [greedy, other] = [await lab.pairPhone(), await lab.pairPhone()];
  const fresh = () => sendId(lab.clock.now());
  const queued = { mode: "queue" };
  const ran = fresh();
  assert.equal((await send(await greedy.connect(), ran, queued)).status, "accepted");
  await lab.stop();
  await storeSends(lab.dataDir, { deviceId: greedy.id, count: 9_999, time: lab.clock.now() + 1, status: "rejected" });
  await lab.start();
  const status = await lab.admin.status();
  assert.deepEqual(status.stores.journal, { deviceId: greedy.id, used: 10_000, limit: 10_000, fillingUp: true });
  assert.match(statusReport(status), /^Filling up +The prompt journal: device \S{8} has made 10000 of the 10000 /m);
  assert.partialDeepStrictEqual(await send(await greedy.connect(), fresh()), { status: "rejected", code: "E_BUSY" });
  const kept = fresh();
  const receipt = await send(await other.connect(), kept, queued);
  assert.equal(receipt.status, "accepted");

  await lab.admin.revoke(greedy.id);
  assert.equal((await greedy.pair(await lab.code())).status, 201);
  for (const _ of ["before a restart", "after it"]) {
    lab.clock.jump(MINUTE);
    const socket = await greedy.connect();
    assert.equal((await send(socket, ran, queued)).status, "expired");
    assert.equal((await send(socket, fresh(), queued)).status, "accepted");
    assert.deepEqual(await send(await other.connect(), kept, queued), receipt);
    await lab.restart();
  }
  assert.equal(lab.dsh.prompts.length, 4);
});

Deno.test("a start drops the sends of devices that are no longer paired, and none of them can run again", async () => {
  await using lab = await startLab();
  const gone = lab.unpairedPhone();
  await lab.stop();
  const ids = await storeSends(lab.dataDir, { deviceId: gone.id, count: 600, time: lab.clock.now() });
  await lab.start();
  await lab.stop();
  {
    await using journal = await openJournal({ path: lab.dataDir }, lab.clock);
    assert.equal((await journal.store.list("send")).size, 1);
  }
  await lab.start();
  await gone.pair(await lab.code());
  assert.equal((await send(await gone.connect(), ids.toSorted()[0])).status, "expired");
});

Deno.test("a session id of kilobytes does not make its record large, and its receipt is still found", async () => {
  await using lab = await startLab();
  const [socket, id, sessionId] = [await lab.connect(), sendId(lab.clock.now()), "x".repeat(4096)];
  const receipt = await send(socket, id, { sessionId });
  assert.deepEqual(await query(socket, id, sessionId), receipt);
  assert.equal((await query(socket, id, sessionId.slice(1))).status, "notFound");
  assert(JSON.stringify((await lab.admin.rows()).find(([kind]) => kind === "send")).length < 300);
});

Deno.test("as the journal fills, the devices with the most sends are refused first", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  const counts = { a: 10_000, b: 10_000, c: 10_000, e: 10_000, d: 4_999 };
  for (const [deviceId, count] of Object.entries(counts)) {
    await storeSends(dir.path, { deviceId, count, time: clock.now() });
  }
  await using journal = await openJournal(dir, clock);
  const fresh = (deviceId) => journal.send(sendId(clock.now()), undefined, deviceId);
  assert.deepEqual([await fresh("d"), await fresh("d"), await fresh("new")], ["accepted", "rejected", "accepted"]);
});

Deno.test("after a restore, a phone whose clock is ahead cannot repeat an earlier send, and can make a new one", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const phoneNow = () => lab.clock.now() + 4 * MINUTE;
  const before = sendId(phoneNow());
  await lab.stop();
  rmSync(join(lab.dataDir, "witness"));
  lab.clock.jump(MINUTE);
  await lab.start();
  const socket = await phone.connect();
  async function statusOf(clientSendId, ts) {
    const id = crypto.randomUUID();
    const payload = { sessionId: "s1", text: "Go", clientSendId };
    socket.ws.send(JSON.stringify({ v: 2, type: "c2s.session.sendPrompt", id, ts, payload }));
    return (await eventually(() => socket.frames.find((frame) => frame.id === id))).payload.status;
  }
  assert.deepEqual([await statusOf(before, phoneNow()), await statusOf(before)], ["expired", "expired"]);
  assert.equal(await statusOf(sendId(phoneNow()), phoneNow()), "accepted");
  await lab.stop();
});

Deno.test("a send that a restored backup has never heard of does not run again", async () => {
  using backup = tempDir();
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [backedUp, forgotten, unsent] = [0, 1, 2].map(() => sendId(lab.clock.now()));
  const receipt = await send(await phone.connect(), backedUp);
  await lab.stop();
  cpSync(lab.dataDir, backup.path, { recursive: true });
  lab.clock.jump(MINUTE);
  await lab.start();
  assert.equal((await query(await phone.connect(), unsent)).status, "notFound");
  assert.equal((await send(await phone.connect(), forgotten)).status, "accepted");
  await lab.stop();
  cpSync(backup.path, lab.dataDir, { recursive: true });
  await lab.start();

  const socket = await phone.connect();
  assert.deepEqual([(await query(socket, forgotten)).status, (await send(socket, forgotten)).status], [
    "expired",
    "expired",
  ]);
  assert.equal((await send(socket, sendId(lab.clock.now()))).status, "accepted");
  assert.deepEqual(await send(socket, backedUp), receipt);
  assert.equal(lab.dsh.prompts.length, 3);
});

Deno.test("a start with a clock that is far behind does not undo a restore, nor refuse new sends", async () => {
  using dir = tempDir();
  const clock = fakeClock();
  const forgotten = sendId(clock.now() - 1);
  await (await openJournal(dir, clock))[Symbol.asyncDispose]();
  rmSync(join(dir.path, "witness"));
  await (await openJournal(dir, clock))[Symbol.asyncDispose]();
  clock.jump(-WEEK);
  await using journal = await openJournal(dir, clock);
  assert.deepEqual([await journal.send(forgotten), await journal.send(sendId(clock.now()))], ["expired", "accepted"]);
  clock.jump(WEEK);
  assert.equal(await journal.send(forgotten), "expired");
});
