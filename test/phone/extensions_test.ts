import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { routeHints } from "../../src/daemon/addresses.ts";
import { commandListsChangedBy } from "../../src/host/command_lists.ts";
import { HostError } from "../../src/host/errors.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { pipeBothWays, startTcpHop } from "../../testkit/net/tcp_hop.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const MIB = 1024 * 1024;
const sessionsHeard = (socket) => [...new Set(socket.got("s2c.session.event").map(({ sessionId }) => sessionId))];

Deno.test("frames over 8 KB are deflated for a phone that accepts it, and for no other", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const encodings = [["br", "deflate-raw"], ["gzip"], "deflate-raw", undefined];
  const sockets = await Promise.all(encodings.map((acceptEncoding) => phone.connect({ acceptEncoding })));
  for (const socket of sockets) await socket.open("s1");
  lab.dsh.log("s1", user("a".repeat(7900)), user("字".repeat(3000)));
  for (const socket of sockets) await socket.open("s1");
  const sizes = sockets.map(({ frames }) => frames.filter(({ payload }) => payload.kind || payload.messages?.length));
  assert.deepEqual(sizes.map((frames) => frames.map(({ bytes }) => bytes < 1000)), [
    [false, true, true],
    ...Array(3).fill([false, false, false]),
  ]);
  assert.deepEqual(sizes[0].map(({ payload }) => payload), sizes[3].map(({ payload }) => payload));
});

Deno.test("an attachment comes in binary chunks up to 12 MiB, whatever the frame limit", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  let image = randomBytes(12 * MIB);
  lab.dsh.faults.attachment = () => ({ mediaType: "image/png", data: image.toString("base64") });
  const request = { sessionId: "s1", attachmentId: "a", binary: true, maxFrameBytes: 1 };
  const both = await Promise.all([1, 2].map(() => socket.download("c2s.session.attachment", request)));
  for (const { mediaType, data } of both) assert(mediaType === "image/png" && data.equals(image));
  assert(socket.frames.every(({ body }) => !body || body.length <= 256 * 1024));

  image = randomBytes(12 * MIB + 1);
  const { length } = socket.frames;
  assert.equal(await socket.refusal("c2s.session.attachment", request), "E_TOO_LARGE");
  assert.equal(await socket.refusal("c2s.session.attachment", { ...request, binary: 1 }), "E_PROTOCOL");
  assert.equal(socket.frames.length, length + 2);
});

Deno.test("sessions of interest send their events without being open, and still their notices", async () => {
  await using lab = await startLab();
  const socket = await (await lab.pairPhone()).connect({ watchSessions: ["s1"] });
  const heard = async () => {
    socket.frames.length = 0;
    for (const id of ["s1", "s2"]) lab.dsh.log(id, turnStart(), reply("Done"), turnEnd());
    await socket.sync();
    return sessionsHeard(socket);
  };
  assert.deepEqual(await heard(), ["s1"]);
  assert.equal(socket.got("s2c.notify").length, 2);
  await socket.open("s1");
  socket.send("c2s.session.close", { sessionId: "s1" });
  await socket.sync();
  lab.clock.tick(30_000);
  assert.deepEqual(await heard(), ["s1"]);

  assert.deepEqual(await socket.ask("c2s.session.watch", { sessionIds: ["s2"] }), {});
  assert.equal(await socket.refusal("c2s.session.watch", { sessionIds: Array(17).fill("s1") }), "E_PROTOCOL");
  assert.deepEqual(await heard(), ["s2"]);
  await socket.open("s1");
  await socket.ask("c2s.session.watch", { sessionIds: [] });
  assert.deepEqual(await heard(), ["s1"]);
});

Deno.test("a declared interest decides what is replayed, and one that cannot be served is a resync", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const first = await phone.connect();
  for (const id of ["s1", "s2"]) await first.open(id);
  await first.drop();
  for (const id of ["s1", "s2"]) lab.dsh.log(id, user("Hello"));
  const replayed = async (watchSessions, resumeCursor = first.cursor) => {
    const socket = await phone.connect({ resumeCursor, watchSessions });
    await socket.sync();
    await socket.drop();
    return socket.welcome.resumed && sessionsHeard(socket);
  };
  assert.deepEqual(await replayed(["s2"]), ["s2"]);
  assert.deepEqual(await replayed([]), []);
  for (const invalid of ["s1", [7], Array(17).fill("s1")]) assert.deepEqual(await replayed(invalid), ["s1", "s2"]);

  const { cursor } = await phone.connect();
  lab.dsh.emit({ type: "event", sessionId: "s3", event: { ...user("Unseen"), seq: 0, time: 1 } });
  assert.deepEqual([await replayed(["s3"], cursor), await replayed(["s4"], cursor)], [false, []]);
});

Deno.test("a session of interest that is opened again in mid-reply gets the reply from its start", async () => {
  await using lab = await startLab();
  const socket = await (await lab.pairPhone()).connect({ watchSessions: ["s1"] });
  lab.dsh.stream("s1").say("Half");
  await socket.open("s1");
  socket.send("c2s.session.close", { sessionId: "s1" });
  await socket.open("s1");
  await socket.sync();
  assert.deepEqual(socket.got("s2c.session.event").map(({ kind, data }) => `${kind} ${data.text}`), [
    "message.delta Half",
    "message.start ",
    "message.delta Half",
  ]);
});

Deno.test("the LAN route has the private addresses that the bridge listens on, real adapters first", () => {
  const addresses = {
    utun3: "10.8.0.2",
    docker0: "172.17.0.1",
    en0: "192.168.1.20",
    ts: "100.64.0.1",
    lo: "127.0.0.1",
  };
  const interfaces = Object.entries(addresses).map(([name, address]) => ({ name, address }));
  const lan = (host) => routeHints({ host, port: 3098, fingerprint: "pin" }, interfaces).lan;
  assert.deepEqual(lan(), { urls: ["https://192.168.1.20:3098", "https://10.8.0.2:3098"], tlsFingerprint: "pin" });
  assert.deepEqual([lan("10.8.0.2").urls, lan("127.0.0.1")], [["https://10.8.0.2:3098"], undefined]);
});

Deno.test("the public URL is a route unless it serves the bridge's own key, which the apps would not trust", async () => {
  let port;
  using forward = await startTcpHop(() => port, pipeBothWays);
  const publicUrl = new URL(`https://127.0.0.1:${forward.port}`);
  await using lab = await startLab({ publicUrl });
  const phone = await lab.pairPhone();
  const routes = async (fields) => (await phone.connect(fields)).welcome.routes;
  assert.deepEqual(await routes(), { remote: { url: publicUrl.origin } });
  assert.equal(await routes({ clientRole: "widget" }), undefined);

  port = new URL(lab.url).port;
  await lab.code();
  assert.deepEqual(await routes(), {});
  port = undefined;
  await lab.restart();
  assert.deepEqual(await routes(), {});
});

Deno.test("a fork at a row holds all of that row, and the end of the turn if it was the last", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const asked = [];
  lab.dsh.faults.fork = ({ atSeq }) => String(asked.push(atSeq));
  const chunk = { type: "assistant/chunk", data: {} };
  lab.dsh.log("s1", turnStart(), user("Go"), toolCall("c", "ls"), toolResult("c", "a"), chunk, chunk);
  lab.dsh.log("s1", { ...reply("Done"), startedAfterSeq: 3 }, { type: "step/end", data: {} }, turnEnd());
  const fork = (atSeq) =>
    socket.request("c2s.session.fork", { sessionId: "s1", atSeq, clientRequestId: sendId(lab.clock.now()) });
  for (const atSeq of [1, 2, 4, 8]) assert.equal((await fork(atSeq)).payload.atSeq, atSeq);
  assert.equal((await fork(9)).payload.code, "E_NOT_FOUND");
  assert.deepEqual(asked, [1, 3, 8, 8]);
});

Deno.test("a fork whose answer from DSH was lost is not tried again", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  let tries = 0;
  lab.dsh.faults.fork = () => Promise.reject(new HostError("uncertain", `Broke on try ${++tries}`));
  const request = { sessionId: "s1", clientRequestId: sendId(lab.clock.now()) };
  assert.equal(await (await phone.connect()).refusal("c2s.session.fork", request), "E_INTERNAL");
  await lab.restart();
  assert.equal(await (await phone.connect()).refusal("c2s.session.fork", request), "E_INTERNAL");
  assert.equal(tries, 1);
});

Deno.test("queued prompts reach DSH in the order in which they were sent", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const first = Promise.withResolvers();
  let calls = 0;
  lab.dsh.faults.prompt = (request, usual) => calls++ ? usual(request) : first.promise.then(() => usual(request));
  const acks = [..."abc"].map((text) => socket.ask("c2s.session.sendPrompt", { sessionId: "s1", text, mode: "queue" }));
  await eventually(() => calls);
  await socket.sync();
  first.resolve();
  await Promise.all(acks);
  assert.deepEqual(lab.dsh.prompts.map(({ content }) => content[0].text), ["a", "b", "c"]);
});

Deno.test("the queue shows only what waits, and an empty one only to an app that knows of queues", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [plain, current] = [await phone.connect(), await phone.connect({ watchSessions: [] })];
  for (const socket of [plain, current]) await socket.open("s1");
  const item = (id, placement, text) => ({ id, placement, content: [{ type: "text", text }] });
  const queue = async (ms, ...items) => {
    lab.dsh.emit({ type: "queue", sessionId: "s1", items });
    lab.clock.tick(ms);
    await Promise.all([plain.sync(), current.sync()]);
  };
  await queue(500, item("1", "queued", "Passing"));
  await queue(2000, item("2", "context", "Injected"));
  assert.deepEqual(plain.got("s2c.session.queue"), []);
  assert.deepEqual(current.got("s2c.session.queue"), [{ sessionId: "s1", items: [] }]);

  await queue(1000, item("3", "queued", "😀".repeat(4097)));
  const fields = { itemId: "3", placement: "queued", truncated: true, imageCount: 0, documentCount: 0 };
  assert.deepEqual(plain.got("s2c.session.queue")[0].items, [{ ...fields, text: "😀".repeat(4096) }]);
});

Deno.test("the end of a turn announces a list of skills that has changed since it was read, once", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const asked = [];
  let skills = [];
  lab.dsh.faults.skills = ({ sessionId }) => (asked.push(sessionId), skills);
  async function changesAfterTurnIn(sessionId) {
    lab.dsh.log(sessionId, turnStart(), turnEnd());
    await socket.sync();
    return socket.got("s2c.skills.changed").length;
  }
  await socket.open("s1");
  await socket.ask("c2s.session.skills", { sessionId: "s1" }, "s2c.session.skills");
  assert.equal(await changesAfterTurnIn("s1"), 0);
  skills = [{ name: "new", description: "", modelInvocable: true }];
  assert.deepEqual([await changesAfterTurnIn("s2"), await changesAfterTurnIn("s1")], [1, 1]);
  assert(!asked.includes("s2"));
  skills = [];
  await socket.ask("c2s.session.skills", { sessionId: "s1" }, "s2c.session.skills");
  assert.equal(await changesAfterTurnIn("s1"), 2);
});

Deno.test("a change of skills or commands is told to those who have read a list of them", async () => {
  await using lab = await startLab();
  const [reader, other] = [await lab.connect(), await lab.connect()];
  await reader.ask("c2s.session.skills", { sessionId: "s1" }, "s2c.session.skills");
  for (const [name, subject] of [["agent-preset/selected", "s1"], ["skills/change"], ["settings/document-updated"]]) {
    for (const signal of commandListsChangedBy(name, subject)) lab.dsh.emit(signal);
  }
  await Promise.all([reader.sync(), other.sync()]);
  assert.deepEqual(reader.got("s2c.skills.changed"), [{ sessionId: "s1" }, {}]);
  assert.deepEqual(reader.got("s2c.commands.changed"), [{ sessionId: "s1" }]);
  assert.deepEqual(other.frames.filter(({ seq }) => seq), []);
});
