import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { REQUESTS } from "../../src/protocol/requests.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const x = (length) => "x".repeat(length);
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const image = { mediaType: "image/png", data: "AAAA" };
const document = { mediaType: "text/plain", name: "a.txt", text: "a" };
const answer = (fields) => [{ id: "q", selected: [], ...fields }];
const badPaths = [x(4097), "/a", "../a", "a/..", "a/./b", "a//b", "a/", "a\\b", "a\0", 1, null];
const goodPaths = [x(4096), "文档/a b.txt", "..a/b..", ".env"];
const offsets = [[0, 2 ** 53 - 1], [-1, 2 ** 53, 0.5, "1", null]];
const toolCall = { sessionId: "s", seq: 0, callId: "c" };
const toolCallFields = {
  seq: [[2 ** 53 - 1], [-1, 0.5, "1", undefined]],
  callId: [[x(4096)], [x(4097), "", 1, undefined]],
};
const against = [["head", "base"], ["HEAD", "main", "", null]];
const listFields = {
  rootRef: [[x(128)], [x(129), "", null]],
  path: [["", ...goodPaths], badPaths],
  hidden: [[true, false], ["true", 1, null]],
};
const fileRef = (fields) => ({ kind: "workspace", rootRef: "r", path: "a", ...fields });
const deliverable = { kind: "deliverable", sourceSeq: 0, fileIndex: 0 };
const file = { sessionId: "s", ref: fileRef() };
const ref = [[deliverable, fileRef({ rootRef: x(128) }), ...goodPaths.map((path) => fileRef({ path }))], [
  ...["", undefined, ...badPaths].map((path) => fileRef({ path })),
  ...[x(129), "", undefined].map((rootRef) => fileRef({ rootRef })),
  fileRef({ kind: "other" }),
  { ...deliverable, sourceSeq: -1 },
  { ...deliverable, fileIndex: undefined },
  "a",
  undefined,
]];
const transferId = [[x(128), crypto.randomUUID().toUpperCase()], [x(129), "", 1, undefined]];
/** The good one is new and of the lab's time, since an id that is used or too old gets E_PROTOCOL too. */
const requestIds = (...bad) => [[sendId(fakeClock().now()).toUpperCase()], [`${sendId()}\n`, "a", "", 1, null, ...bad]];
const job = { sessionId: "s", jobId: "j", startedAt: 1 };
const jobFields = { jobId: [[x(4096)], [x(4097), "", 1, undefined]], startedAt: [[0, 1.5], ["1", null, undefined]] };
const control = { sessionId: "s", clientRequestId: sendId() };
const goalRef = (fields) => ({ id: "g", revision: 1, ...fields });
const badGoalRefs = [
  ...[x(513), "", 1, undefined].map((id) => goalRef({ id })),
  ...[0, 1.5, 2 ** 53, "1", undefined].map((revision) => goalRef({ revision })),
  "g",
  undefined,
];
const goodPatches = [{ objective: x(65536) }, { objective: "o", maxGoalRounds: 2 ** 53 - 1 }];
const badPatches = [
  ...[x(65537), "", " \n", 1, null].map((objective) => ({ objective, maxGoalRounds: 1 })),
  ...[0, 1.5, "1", null].map((maxGoalRounds) => ({ objective: "o", maxGoalRounds })),
  {},
  undefined,
];
const quiet = (fields) => ({
  soundEnabled: true,
  quietHours: { enabled: true, startMinutes: 0, endMinutes: 1439, timeZone: "Asia/Shanghai", ...fields },
});
const taskId = [[x(4096)], [x(4097), "", 1, undefined]];
const task = { clientRequestId: sendId(), title: "t", prompt: "p" };
const taskText = { title: [[x(120)], [x(121), "", " ", 1, null]], prompt: [[x(262144)], [x(262145), "", "\n", null]] };
const timeOfDay = (fields) => ({ time: "09:00:00", time_zone: "UTC", ...fields });
const badTimesOfDay = [x(129), "", 9, undefined].flatMap((
  it,
) => [timeOfDay({ time: it }), timeOfDay({ time_zone: it })]);
/** By the kind of a timing: its selector's name, and the values that are taken and refused. */
const SELECTORS = {
  after: ["after_seconds", [1, 2 ** 53 - 1], [0, 1.5, "1", null]],
  every: ["every_seconds", [60], [59, 60.5, "60"]],
  at: ["at", [x(128), timeOfDay({ date: "2031-01-01" })], [x(129), "", 1, timeOfDay(), timeOfDay({ date: x(129) })]],
  daily: ["daily", [timeOfDay({ time: x(128), time_zone: x(128) })], badTimesOfDay],
  weekly: [
    "weekly",
    [timeOfDay({ weekdays: times(7, (i) => i + 1) })],
    [[0], [8], times(8, () => 1), undefined].map((weekdays) => timeOfDay({ weekdays })),
  ],
  cron: ["cron", [{ expression: x(4096), time_zone: "UTC" }], [{ expression: x(4097), time_zone: "UTC" }, "* * * * *"]],
  rrule: ["rrule", [x(4096)], [x(4097), ""]],
};
const timings = (...kinds) =>
  [1, 2].map((side) =>
    kinds.flatMap((kind) => SELECTORS[kind][side].map((value) => ({ kind, [SELECTORS[kind][0]]: value })))
  );
const [goodTimings, badTimings] = timings(...Object.keys(SELECTORS));
const [goodChanges, badChanges] = timings("at", "every", "daily", "weekly", "cron");
const expected = (fields) => ({ id: "i", kind: "at", title: "t", prompt: "p", scheduledAt: "a", ...fields });
const edit = { clientRequestId: sendId(), id: "i", action: "update", patch: { active: false } };

/**
 * For each request: a valid payload, and for each field the values at its limits and those that are refused. A word
 * after the type names another form of the same request.
 */
const CASES = {
  "c2s.session.open": [{ sessionId: "s" }, {
    sessionId: [[x(4096)], [x(4097), "", 1, null, undefined]],
    tailCount: [[1, 10000], [0, 10001, 1.5, "5", null]],
  }],
  "c2s.session.history": [{ sessionId: "s", beforeSeq: 1 }, {
    beforeSeq: [[0, 2 ** 53 - 1], [-1, 2 ** 53, 0.5, "1", undefined]],
    limit: [[1, 500], [0, 501, null]],
  }],
  "c2s.session.attachment": [{ sessionId: "s", attachmentId: "a" }, {
    attachmentId: [[x(4096)], [x(4097), undefined]],
  }],
  "c2s.session.toolDetail": [toolCall, toolCallFields],
  "c2s.session.toolOutput": [toolCall, { ...toolCallFields, offset: offsets }],
  "c2s.session.toolDiff": [toolCall, { ...toolCallFields, offset: offsets }],
  "c2s.git.status": [{ sessionId: "s" }, { against }],
  "c2s.git.diff": [{ sessionId: "s", path: "a" }, {
    against,
    path: [goodPaths, ["", undefined, ...badPaths]],
    offset: offsets,
  }],
  "c2s.workspace.files.list": [{ sessionId: "s" }, listFields],
  "c2s.workspace.files.search": [{ sessionId: "s", query: "q" }, {
    ...listFields,
    query: [[x(1024), " ", "说明"], [x(1025), "", "a\nb", "a\r", "a\0", 1, undefined]],
  }],
  "c2s.file.stat": [file, { ref }],
  "c2s.file.text": [file, {
    ref,
    offset: [[1, 2 ** 53 - 1], [0, 2 ** 53, 1.5, "1", null]],
    version: [[x(4096)], [x(4097), "", 1]],
  }],
  "c2s.file.open": [{ ...file, transferId: "t" }, { ref, transferId }],
  "c2s.file.read": [{ sessionId: "s", transferId: "t", offset: 0 }, {
    transferId,
    offset: [offsets[0], [...offsets[1], undefined]],
    binary: [[true, false], [1, "true", null]],
  }],
  "c2s.file.close": [{ sessionId: "s", transferId: "t" }, { transferId }],
  "c2s.session.changes.diff": [
    { sessionId: "s", sourceSeq: 0, fileIndex: 0 },
    { sourceSeq: [[0, 9], [-1, "1", undefined]], fileIndex: [[0, 9], [-1, 0.5, undefined]], offset: offsets },
  ],
  "c2s.session.resources.list": [{ sessionId: "s" }, { beforeSeq: offsets, limit: [[1, 120], [0, 121, "1", null]] }],
  "c2s.session.rename": [{ sessionId: "s", title: "t" }, { title: [[x(4096)], [x(4097), "", " \n", 1]] }],
  "c2s.session.selectModel": [{ sessionId: "s", provider: "p", model: "m" }, {
    provider: [[x(256)], [x(257), ""]],
    model: [[x(1024)], [x(1025), undefined]],
    reasoningEffort: [[x(128)], [x(129), null, 1]],
  }],
  "c2s.session.create": [{ workspaceId: "w" }, {
    workspaceId: [[x(4096)], [x(4097), undefined]],
    cwd: [[], ["/a", 1]],
    agentPreset: [[x(4096)], [x(4097), "", 1, null]],
    clientRequestId: requestIds(),
  }],
  "c2s.sessions.search": [{ query: "q" }, {
    query: [[x(256), "世界", "(a\\"], [x(257), "", " \n\u3000", 1, undefined]],
    cursor: [[x(128)], [x(129), 1, null]],
  }],
  "c2s.sessions.lastReplies": [{ sessionIds: [] }, {
    sessionIds: [[times(8, () => x(4096))], [times(9, String), [x(4097)], [""], [1], "s", undefined]],
  }],
  "c2s.session.references": [{ sessionId: "s", query: "" }, {
    query: [[x(1024), "a b"], [x(1025), "a\nb", "a\n", "a\r", 1, undefined]],
  }],
  "c2s.session.command": [{ sessionId: "s", line: "/a" }, {
    line: [[`/a ${x(65533)}`, "/a-b_1\nc"], [`/a ${x(65534)}`, "a", "/", " /a", "/A", "/1", "/a/b", 1, undefined]],
    clientRequestId: requestIds(),
  }],
  "c2s.session.background": [{ sessionId: "s" }, { sessionId: [[x(4096)], [x(4097), "", undefined]] }],
  "c2s.job.output": [job, { ...jobFields, offset: offsets }],
  "c2s.job.stop": [job, jobFields],
  "c2s.session.control.status": [control, { clientRequestId: requestIds(undefined) }],
  "c2s.session.goal.manage": [{ ...control, action: "pause", expectedGoal: goalRef() }, {
    clientRequestId: requestIds(undefined),
    action: [["resume", "clear"], ["create", "edit", "complete", "", 1, undefined]],
    expectedGoal: [[goalRef({ id: x(512), revision: 2 ** 53 - 1 })], [...badGoalRefs, null]],
  }],
  "c2s.session.goal.manage create": [{ ...control, action: "create", expectedGoal: null, patch: { objective: "o" } }, {
    expectedGoal: [[goalRef()], badGoalRefs],
    patch: [goodPatches, [...badPatches, { maxGoalRounds: 1 }]],
  }],
  "c2s.session.goal.manage edit": [{ ...control, action: "edit", expectedGoal: goalRef(), patch: { objective: "o" } }, {
    expectedGoal: [[], [...badGoalRefs, null]],
    patch: [[...goodPatches, { maxGoalRounds: 1 }], badPatches],
  }],
  "c2s.schedule.history": [{ id: "i" }, {
    id: taskId,
    limit: [[1, 100], [0, 101, "1"]],
    before: [[x(4096)], [x(4097), "", null]],
  }],
  "c2s.schedule.create": [{ ...task, sessionId: "s", after_seconds: 1 }, {
    ...taskText,
    clientRequestId: requestIds(undefined),
    after_seconds: [[], [0, undefined]],
    every_seconds: [[], [60]],
  }],
  "c2s.schedule.update": [{ ...task, sessionId: "s", id: "i", expected: expected() }, {
    ...taskText,
    change: [goodChanges, [...badChanges, ...timings("after", "rrule")[0]]],
    expected: [[expected({ state: "overdue" })], [expected({ prompt: x(262145) }), expected({ id: 1 }), {}, undefined]],
  }],
  "c2s.schedule.delete": [{ ...control, id: "i" }, { id: taskId, sessionId: taskId }],
  "c2s.schedule.host.list": [{}, { active: [[true, false], [1, null]], limit: [[1, 500], [0, 501]], offset: offsets }],
  "c2s.schedule.host.view": [{ id: "i" }, { id: taskId }],
  "c2s.schedule.host.create": [{ ...task, timing: goodTimings[0] }, {
    ...taskText,
    timing: [goodTimings, [...badTimings, { kind: "daily", every_seconds: 60 }, { kind: "yearly" }, undefined]],
    target: [[{ kind: "session", sessionId: "s" }, { kind: "new" }, { kind: "new_once", create: { cwd: "/a" } }], [
      { kind: "session" },
      { kind: "new", create: { cwd: "relative" } },
      { kind: "new", create: { agentPreset: x(4097) } },
      { kind: "other" },
    ]],
  }],
  "c2s.schedule.host.edit": [edit, {
    id: taskId,
    action: [["delete"], ["pause", undefined]],
    expectedUpdatedAt: [[x(128), null], [x(129), "", 1]],
    patch: [[{ title: x(120) }, { timing: goodTimings[0] }], [{}, { other: 1 }, { title: x(121) }, undefined]],
  }],
  "c2s.schedule.host.run": [edit, { id: taskId, clientRequestId: requestIds(undefined) }],
  "c2s.schedule.host.deleteEnded": [edit, { clientRequestId: requestIds(undefined) }],
  "c2s.directory.list": [{}, { path: [[`/${x(32767)}`], [`/${x(32768)}`, "relative", "/a\0", null]] }],
  "c2s.workspace.create": [{ path: "/a" }, {
    path: [[], ["", "~/a", undefined]],
    makeFolder: [[true, false], ["true", 1, null]],
  }],
  "c2s.session.sendPrompt": [{ sessionId: "s", text: "t" }, {
    text: [[x(262144)], [x(262145), "", " \n", undefined, 1]],
    images: [[times(4, () => image)], [
      times(5, () => image),
      [{ ...image, mediaType: "image/svg+xml" }],
      [{ ...image, data: "data:image/png;base64,AAAA" }],
      [{ ...image, data: "" }],
      [{ ...image, data: x(8 * 2 ** 20 + 4) }],
      [null],
      {},
    ]],
    documents: [[times(4, () => ({ ...document, text: x(262144) }))], [
      times(5, () => document),
      [{ ...document, text: x(262145) }],
      [{ ...document, name: undefined }],
      [{ ...document, truncated: "yes" }],
    ]],
    clientSendId: [[sendId().toUpperCase()], [crypto.randomUUID(), sendId(1), `${sendId()}\n`, "", null]],
  }],
  "c2s.session.delivery": [{ sessionId: "s", clientSendId: sendId() }, { clientSendId: [[], ["a", undefined]] }],
  "c2s.approval.respond": [{ requestId: "r", decision: "allow" }, {
    decision: [["deny"], ["ALLOW", "yes", true, undefined]],
    reason: [["", x(65536)], [x(65537), null]],
  }],
  "c2s.question.respond": [{ requestId: "r", answers: answer() }, {
    answers: [[times(100, (i) => ({ id: `q${i}` })), answer({ selected: times(100, String), custom: x(65536) })], [
      times(101, (i) => ({ id: `q${i}` })),
      [...answer(), ...answer()],
      answer({ selected: times(101, String) }),
      answer({ selected: "A" }),
      answer({ custom: x(65537) }),
      undefined,
    ]],
  }],
  "c2s.push.register": [{ deviceToken: "a".repeat(32) }, {
    deviceToken: [["0".repeat(512)], ["a".repeat(31), "a".repeat(513), x(64)]],
    environment: [["development", "production"], ["sandbox", null]],
    categories: [[{ "turn.completed": false }], [{ "turn.completed": 1 }, [true]]],
    preferences: [[{ soundEnabled: false }, quiet({ startMinutes: 1439, endMinutes: 0 }), quiet({ timeZone: "UTC" })], [
      {},
      { soundEnabled: 0 },
      null,
      ...[1, undefined].map((enabled) => quiet({ enabled })),
      ...[-1, 1440, 0.5, "1", undefined].flatMap((at) => [quiet({ startMinutes: at }), quiet({ endMinutes: at })]),
      ...["+08:00", "-0100", "Mars/Olympus", "", x(129), 8, undefined].map((timeZone) => quiet({ timeZone })),
    ]],
  }],
};

Deno.test("every field is taken up to its limit, and refused past it or with the wrong type", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  // With DSH down, a valid request gets some other error.
  await lab.dshDown();
  for (const [form, [valid, fields]] of Object.entries(CASES)) {
    const [type] = form.split(" ");
    const newId = () => valid.clientRequestId && { clientRequestId: sendId(lab.clock.now()) };
    const isRefused = async (changes) =>
      (await socket.request(type, { ...valid, ...newId(), unknownField: 1, ...changes })).payload.code === "E_PROTOCOL";
    assert(!await isRefused({}), form);
    for (const [field, [good, bad]] of Object.entries(fields)) {
      for (const [i, value] of good.entries()) {
        assert(!await isRefused({ [field]: value }), `${form} ${field} good ${i}`);
      }
      for (const [i, value] of bad.entries()) assert(await isRefused({ [field]: value }), `${form} ${field} bad ${i}`);
    }
  }
  const mixed = { sessionId: "s", images: [image, image, image], documents: [document, document] };
  assert.equal(await socket.refusal("c2s.session.sendPrompt", mixed), "E_PROTOCOL");
});

Deno.test("a malformed frame gets E_PROTOCOL and the socket stays open", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const envelopes = [
    {},
    { type: 1 },
    { type: "c2s.unknown" },
    { type: "constructor" },
    { type: "c2s.auth.prove" },
    { type: "c2s.ping", id: 1 },
    { type: "c2s.ping", payload: [] },
    { type: "c2s.ping", payload: null },
    { type: "c2s.session.history", payload: { sessionId: "s1", beforeSeq: 1 } },
  ].map((fields) => JSON.stringify({ v: 2, ...fields }));
  for (
    const frame of ["", "{", "null", "[]", "[".repeat(1e5), Buffer.from('{"v":2,"type":"c2s.ping"}'), ...envelopes]
  ) {
    socket.ws.send(frame);
    assert.equal((await socket.next("s2c.error")).code, "E_PROTOCOL");
  }
  await socket.ask("c2s.ping", undefined, "s2c.pong");
});

Deno.test("requests without an id are answered by type, and session.close is not answered", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  socket.send("c2s.session.close", { sessionId: "s1" }, "close");
  for (const type of ["c2s.sessions.list", "c2s.pending.list", "c2s.resume"]) socket.send(type);
  socket.send("c2s.session.open", { sessionId: "s1" });
  for (const type of ["sessions.snapshot", "pending.snapshot", "resync", "session.tail"]) {
    await socket.next(`s2c.${type}`);
  }
  assert.deepEqual(socket.frames.slice(2).map(({ id, seq }) => id ?? seq), Array(4).fill(undefined));
});

Deno.test("while DSH is down, a request without an id does not get the code that fails all the others", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await lab.dshDown();
  socket.send("c2s.sessions.list");
  assert.equal((await socket.next("s2c.error")).code, "E_BUSY");
});

Deno.test("any JSON in any field gets one answer, and never a fault", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  await lab.dshDown();
  lab.logged.length = 0;
  const types = Object.keys(REQUESTS).filter((type) => !/revoke|close/.test(type));
  const names = Object.values(CASES).flatMap(([valid, fields]) => Object.keys({ ...valid, ...fields }));
  const fields = fc.dictionary(fc.constantFrom(...names, "__proto__"), fc.jsonValue({ stringUnit: "binary" }));
  const answers = fc.asyncProperty(fc.constantFrom(...types), fields, async (type, fields) => {
    const { id } = await socket.request(type, { ...CASES[type]?.[0], ...fields });
    assert.equal(socket.frames.filter((frame) => frame.id === id).length, 1);
    assert.deepEqual(lab.logged, []);
  });
  await fc.assert(answers, { seed: 1, numRuns: 500 });
});
