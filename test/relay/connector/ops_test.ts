import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { HostError } from "../../../src/host/errors.ts";
import { FakeDsh, hostSession } from "../../../testkit/dsh/fake_dsh.ts";
import { reply, turnEnd, turnStart, user } from "../../../testkit/dsh/log_events.ts";
import { eventually } from "../../../testkit/inbox.ts";
import { startConnectorLab } from "../../../testkit/v1/scripted_relay.ts";

const address = (sessionId) => ({ kind: "session", sessionId });
const prompt = (sessionId, requestId = "app-1") => ({ requestId, sessionId, mode: "queue", content: [] });
/** Each op that names a session: its args, and DSH's endpoint. */
const opsOn = (sessionId) => [
  ["session.page", { address: address(sessionId), throughSeq: 9, turnWindow: { minTurns: 1 } }, "session/page"],
  ["session.prompt", prompt(sessionId), "session/prompt"],
  ["session.selectModel", { sessionId, provider: "p", model: "m" }, "session/selectModel"],
  ["userQuestions.answer", { agentId: sessionId, callId: "c", answer: { answers: [] } }, "userQuestions/answer"],
  ["fileUploads.upload", { agentId: sessionId, request: { data: "AAAA" } }, "fileUploads/upload"],
  ["workspace.archiveSession", { sessionId, stopActivity: true }, "workspace/archiveSession"],
  ["workspace.unarchiveSession", { sessionId }, "workspace/unarchiveSession"],
];

Deno.test("each op reaches its own endpoint with its args whole, and nothing else reaches DSH", async () => {
  await using lab = await startConnectorLab();
  for (const [op, args, endpoint] of [...opsOn("s1"), ["session.create", { cwd: "/p" }, "session/create"]]) {
    assert.equal(typeof await lab.link.op(op, args), "object", op);
    assert.deepEqual(lab.dsh.invoked.splice(0), [[endpoint, "agentId" in args ? args : { request: args }]]);
    assert.equal(await lab.link.op(op, op === "session.create" ? [] : {}), "bad_args", op);
  }
  for (const op of ["session.attachment", "session/list", "constructor", "commands.execute"]) {
    assert.equal(await lab.link.op(op, { sessionId: "s1" }), "op_not_supported");
  }
  assert.deepEqual(lab.dsh.invoked, []);
});

Deno.test("DSH's refusals become the spec's codes", async () => {
  await using lab = await startConnectorLab();
  const failWith = (error) => {
    lab.dsh.faults.invoke = () => Promise.reject(error);
    return lab.link.reply(lab.link.start("model.catalog"));
  };
  assert.deepEqual((await failWith(new HostError("busy", "Wait", "workspace/session-active"))).error, {
    code: "remote_error",
    message: "workspace/session-active: Wait",
  });
  assert.equal((await failWith(new HostError("unsupported", "None"))).error.code, "op_not_supported");
  assert.equal((await failWith(new TypeError("A bug"))).error.code, "gateway_internal");
  lab.dsh.faults.invoke = () => false;
  assert.deepEqual(await lab.link.op(...opsOn("s1")[3]), { value: false });
  await lab.dshDown();
  assert.equal(await lab.link.op("session.list"), "gateway_internal");
  assert.equal(await lab.link.op("session.follow", { address: address("s1") }), "gateway_internal");
  assert.equal((await lab.link.op("harness.info")).gateway, false);
});

Deno.test("a cancel, a deadline and the end of the link each stop a call at DSH", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  const signals = [];
  dsh.faults.invoke = (_endpoint, _args, signal) => new Promise(() => signals.push(signal));
  const ids = [undefined, 5_000, undefined].map((deadlineMs) => link.start("model.catalog", {}, { deadlineMs }));
  link.start("session.follow", { address: address("s1") });
  link.send({ t: "cancel", id: ids[0] });
  assert.equal((await link.reply(ids[0])).error.code, "cancelled");
  lab.clock.tick(5_000);
  assert.equal((await link.reply(ids[1])).error.code, "timeout");
  assert.deepEqual([signals.map(({ aborted }) => aborted), dsh.streams.size], [[true, true, false], 1]);
  link.ws.terminate();
  await eventually(() => signals[2].aborted && dsh.streams.size === 0);
});

Deno.test("a follow opens with its snapshot, truncates it to a frame, and is released on cancel", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  const id = link.start("session.follow", { address: address("s1"), maxMessages: 40, assistantStream: false });
  await link.sync();
  const [stream] = dsh.streams;
  assert.deepEqual([stream.request, link.got("stream")], [{ address: address("s1"), maxMessages: 40 }, []]);
  const records = [0, 1, 2].map((seq) => ({ seq, text: "x".repeat(3_000_000) }));
  stream.item({ type: "snapshot", records, hasMore: false });
  assert.equal((await link.reply(id, "stream")).phase, "open");
  const { value } = await link.reply(id, "stream");
  assert.deepEqual([value.records.map(({ seq, text }) => [seq, text.length]), value.hasMore], [
    [[1, 3e6], [2, 3e6]],
    true,
  ]);
  link.send({ t: "cancel", id });
  assert.equal((await link.reply(id, "stream")).error.code, "cancelled");
  assert.equal(dsh.streams.size, 0);
});

Deno.test("a prompt that is repeated runs once, unless it is known not to have run", async () => {
  await using lab = await startConnectorLab();
  lab.dsh.faults.invoke = () => Promise.reject(new HostError("busy", "Later", "session/agent-busy"));
  assert.equal(await lab.link.op("session.prompt", prompt("s1")), "remote_error");
  lab.dsh.faults.invoke = () => Promise.reject(new HostError("uncertain", "No answer"));
  assert.equal(await lab.link.op("session.prompt", prompt("s1", "app-2")), "gateway_internal");
  delete lab.dsh.faults.invoke;
  await Promise.all(["app-1", "app-1", "app-2"].map((id) => lab.link.op("session.prompt", prompt("s1", id))));
  assert.deepEqual(lab.dsh.invoked.map(([, { request }]) => request.requestId), ["app-1"]);
});

Deno.test("a cancel reaches DSH only once the prompt before it is in the log", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  const [answer, order] = [Promise.withResolvers(), []];
  dsh.faults.invoke = () => answer.promise;
  dsh.faults.cancel = () => order.push("cancel");
  const ids = [link.start("session.prompt", prompt("s1")), link.start("session.cancel", { sessionId: "s1" })];
  await link.sync();
  answer.resolve({});
  await link.reply(ids[0]);
  await link.sync();
  order.push("logged");
  dsh.log("s1", turnStart(), user("Go"));
  assert.equal((await link.reply(ids[1])).ok, true);
  assert.deepEqual(order, ["logged", "cancel"]);
});

Deno.test("the list hides archived sessions unless it is asked for them", async () => {
  await using lab = await startConnectorLab();
  lab.dsh.emit({ type: "archived", archivedSessionIds: ["s2", "gone"] });
  for (const [includeArchived, ids] of [[undefined, ["s1"]], [true, ["s1", "s2"]]]) {
    const { items, archivedSessionIds } = await lab.link.op("session.list", { includeArchived });
    assert.deepEqual([items.map(({ sessionId }) => sessionId), archivedSessionIds], [ids, ["gone", "s2"]]);
    assert.deepEqual(lab.dsh.invoked.pop(), ["session/list", { _request: {} }]);
  }
});

Deno.test("a list that is too large for a frame keeps its first rows whole, and says so", async () => {
  await using lab = await startConnectorLab();
  const rows = Array.from({ length: 5000 }, (_, n) => ({ sessionId: `s${n}`, cwd: "x".repeat(2000) }));
  lab.dsh.faults.invoke = () => ({ items: rows });
  const { items, truncated } = await lab.link.op("session.list");
  assert.deepEqual([items.length, items.at(-1), truncated], [4098, rows[4097], true]);
});

Deno.test("half a surrogate pair never goes to the relay, and text that looks like one does", async () => {
  await using lab = await startConnectorLab();
  lab.dsh.faults.invoke = () => ({ "\udc00": "a\ud83d 🙂 \\ud83d \\\ud83d" });
  assert.deepEqual(await lab.link.op("model.catalog"), { "\ufffd": "a\ufffd 🙂 \\ud83d \\\ufffd" });
});

Deno.test("an event is sent once if any subscription wants it, and otherwise not at all", async () => {
  await using lab = await startConnectorLab();
  const { link, dsh } = lab;
  dsh.log("s1", reply("unheard"));
  await link.subscribe("a", ["session.event"], { sessionIds: ["s1"] });
  await link.subscribe("b", ["session.event", "session.activity"], { sessionIds: ["s1"] });
  await link.subscribe("c", ["session.status"], { sessionIds: [] });
  for (const id of ["s1", "s2"]) dsh.log(id, turnStart(), user("hi"), turnEnd());
  dsh.emit({ type: "status", sessionId: "s1", running: false });
  dsh.emit({ type: "removed", sessionId: "s1" });
  await link.sync();
  assert.deepEqual(link.events("session.event").map(({ sessionId, seq }) => sessionId + seq), ["s11", "s12", "s13"]);
  assert.deepEqual(link.events("session.event")[1], { sessionId: "s1", seq: 2, time: 1002, ...user("hi") });
  assert.deepEqual(link.events("session.status").map(({ sessionId, status }) => `${sessionId} ${status}`), [
    "s1 running",
    "s1 idle",
    "s2 running",
    "s2 idle",
  ]);
  assert.deepEqual(link.events("session.activity").map(({ kind }) => kind), ["activity", "removed"]);

  for (const id of ["a", "b", "c"]) link.send({ t: "unsub", id });
  await link.sync();
  const before = link.got("evt").length;
  dsh.log("s1", turnStart());
  await link.sync();
  assert.equal(link.got("evt").length, before);
});

Deno.test("--allowed-session covers every op, topic and ask", async () => {
  const child = hostSession("child", { origin: "subagent", parentSessionId: "s1" });
  const dsh = new FakeDsh([hostSession("s1"), hostSession("s2"), child]);
  await using lab = await startConnectorLab({ dsh, relay: { allowedSessions: ["s1"] } });
  const { link } = lab;
  const subagent = (parentSessionId, childSessionId) => ({
    kind: "subagent",
    parentSessionId,
    childSessionId,
    mode: "",
  });
  const mention = (id) => {
    const uri = `dsh-session:${Buffer.from(JSON.stringify(id)).toString("base64url")}`;
    return ["session.prompt", { ...prompt("s1", id), content: [{ type: "text", text: `See @[it](${uri})` }] }];
  };
  const refused = [
    mention("s2"),
    ...opsOn("s2"),
    ["session.cancel", { sessionId: "s2" }],
    ["session.create", { cwd: "/p" }],
    ["session.follow", { address: address("s2") }],
    ["session.follow", { address: subagent("s1", "s2") }],
    ["session.page", { address: subagent("s2", "child") }],
    ["session.page", { address: address("s1"), sessionId: ["s2"] }],
  ];
  for (const [op, args] of refused) assert.equal(await link.op(op, args), "session_not_allowed", op);
  assert.deepEqual([dsh.invoked, dsh.streams.size], [[], 0]);
  for (const [op, args] of [...opsOn("s1"), mention("child"), ["session.page", { address: subagent("s1", "child") }]]) {
    assert.equal(typeof await link.op(op, args), "object", op);
  }

  await link.subscribe("all", ["session.event", "session.status", "session.activity"], { sessionIds: ["s1", "s2"] });
  dsh.emit({ type: "archived", archivedSessionIds: ["s2"] });
  for (const id of ["s2", "s1"]) {
    dsh.log(id, turnStart(), user("hi"));
    dsh.askApproval(id, `a-${id}`);
    dsh.askQuestion(id, `q-${id}`);
    dsh.settle(`a-${id}`);
  }
  const { items } = await link.op("session.list", { includeArchived: true });
  assert.deepEqual(items.map(({ sessionId }) => sessionId), ["s1", "child"]);
  assert.equal(new Set(link.got("evt").map(({ topic }) => topic)).size, 6);
  assert.equal(link.events("approval.settled").length, 1);
  assert.doesNotMatch(JSON.stringify(link.frames), /"s2"/);
});
