import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { REQUESTS } from "../../src/protocol/requests.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { reply, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { sendId } from "../../testkit/v2/phone.ts";

/** The spec's table, and the requests for Web Push. */
const FILE_REQUESTS = [
  "git.status",
  "session.changes.diff",
  "git.diff",
  "workspace.files.list",
  "workspace.files.search",
  "file.stat",
  "file.text",
  "file.open",
  "file.read",
  "file.close",
];
const GOAL_REQUESTS = ["session.goal.manage", "session.control.status"];
/** These need `schedule.manage`, which is all five scopes together. */
const SCHEDULE_REQUESTS = [
  ...["list", "history", "create", "update", "delete"].map((name) => `schedule.${name}`),
  ...["list", "view", "create", "edit", "run", "deleteEnded", "limits"].map((name) => `schedule.host.${name}`),
];
const NEEDS = {
  "sessions.read": [
    "sessions.list",
    "session.open",
    "session.close",
    "session.history",
    "session.attachment",
    "session.models",
    "workspaces.list",
    "directory.list",
    "session.watch",
    "sessions.archived",
    "session.fork",
    "session.skills",
    "session.commands",
    "session.permissions",
    "session.export",
    "session.toolDetail",
    "session.toolOutput",
    "session.toolDiff",
    "session.resources.list",
    "sessions.search",
    "sessions.lastReplies",
    "session.references",
    "session.background",
    "job.output",
    ...GOAL_REQUESTS,
    ...FILE_REQUESTS,
    "widget.push.register",
    "liveActivity.register",
  ],
  "prompt.send": [
    "session.sendPrompt",
    "session.delivery",
    "session.queue.update",
    "session.command",
    "session.feedback",
    ...GOAL_REQUESTS,
    ...FILE_REQUESTS,
  ],
  "sessions.manage": [
    "session.create",
    "session.newOptions",
    "job.stop",
    "session.rename",
    "session.archive",
    "session.unarchive",
    "session.fork",
    "session.cancel",
    "session.selectModel",
    "workspace.create",
    "directory.pick",
  ],
  "interactions.respond": [
    "pending.list",
    "approval.respond",
    "approval.outcome",
    "question.respond",
    "widget.push.register",
    "liveActivity.register",
  ],
  "notifications.register": [
    "push.register",
    "widget.push.register",
    "liveActivity.register",
    "liveActivity.unregister",
    "webPush.register",
    "webPush.unregister",
  ],
};

/** The payload is invalid, so nothing runs, and a missing scope has to be reported first. */
async function forbiddenTo(socket) {
  const forbidden = [];
  for (const type of Object.keys(REQUESTS)) {
    const code = await socket.refusal(type, "not an object");
    if (code === "E_FORBIDDEN") forbidden.push(type.replace("c2s.", ""));
    else assert.equal(code, "E_PROTOCOL");
  }
  return new Set(forbidden);
}

const eventsOf = (socket) =>
  new Set(socket.frames.filter(({ seq }) => seq).map(({ type, payload }) => payload.category ?? type));

function playEverything(dsh) {
  dsh.log("s1", turnStart(), reply("secret"), turnEnd());
  dsh.log("s2", turnStart(), reply("secret"), turnEnd(), turnStart(), turnEnd({ kind: "blocked" }));
  dsh.changeGoal("s2", { action: "create", request: { objective: "secret" } });
  dsh.changeGoal("s2", { action: "complete" });
  dsh.askApproval("s2", "a1");
  dsh.askQuestion("s2", "q1");
  dsh.askApproval("s2", "a2");
  dsh.settle("a2");
  dsh.emit({ type: "schedules" });
}

const NOTICES = {
  "sessions.read": ["turn.completed", "goal.completed", "session.error"],
  "interactions.respond": ["approval.required", "question.asked"],
};
const FRAMES = {
  "sessions.read": ["s2c.sessions.delta", "s2c.session.event"],
  "interactions.respond": ["s2c.pending.approval", "s2c.pending.question", "s2c.pending.cleared"],
};

Deno.test("each scope guards exactly its own requests", async () => {
  await using lab = await startLab();
  for (const lacking of SCOPES) {
    const socket = await lab.connect(SCOPES.filter((scope) => scope !== lacking));
    assert.deepEqual(await forbiddenTo(socket), new Set([...NEEDS[lacking], ...SCHEDULE_REQUESTS]));
  }
  const guarded = new Set([...Object.values(NEEDS).flat(), ...SCHEDULE_REQUESTS]);
  assert.deepEqual(await forbiddenTo(await lab.connect([])), guarded);
  assert.deepEqual(await forbiddenTo(await lab.connect()), new Set());
});

Deno.test("a change to the schedules is told to devices that may manage them, also when DSH is back", async () => {
  await using lab = await startLab();
  const sockets = [await lab.connect(SCOPES), await lab.connect(SCOPES.slice(0, 4))];
  lab.dsh.emit({ type: "schedules" });
  await lab.dshDown();
  lab.dsh.withSchedules();
  await lab.dshUp();
  await Promise.all(sockets.map((socket) => socket.sync()));
  assert.deepEqual(sockets.map((socket) => socket.got("s2c.schedule.changed").length), [2, 0]);
});

for (const scope of SCOPES) {
  Deno.test(`${scope} alone gets only its own event frames: live, replayed and after a restart`, async () => {
    await using lab = await startLab();
    const [present, absent] = [await lab.pairPhone([scope]), await lab.pairPhone()];
    const [live, before] = [await present.connect(), await absent.connect()];
    for (const socket of [live, before]) await socket.request("c2s.session.open", { sessionId: "s1" });
    await lab.admin.setScopes({ id: absent.id, scopes: [scope] });
    playEverything(lab.dsh);

    const replayed = await absent.connect({ resumeCursor: before.cursor });
    await Promise.all([live.sync(), replayed.next("s2c.resume.done")]);
    const expected = new Set([...FRAMES[scope] ?? [], ...NOTICES[scope] ?? []]);
    assert.deepEqual(eventsOf(live), expected);
    assert.deepEqual(eventsOf(replayed), expected);
    assert.equal(/secret|Title of/.test(JSON.stringify(live.frames)), scope === "sessions.read");

    await lab.restart();
    const resynced = await absent.connect({ resumeCursor: before.cursor });
    await resynced.next("s2c.resync");
    assert.deepEqual(eventsOf(resynced), new Set(NOTICES[scope]));
  });
}

Deno.test("a widget reads the overview and nothing else, gets no event frame, and does not count as online", async () => {
  await using lab = await startLab();
  const { cursor } = await lab.connect();
  const phone = await lab.pairPhone();
  const widget = await phone.connect({ clientRole: "widget", resumeCursor: cursor });
  playEverything(lab.dsh);
  const forbidden = await forbiddenTo(widget);
  assert.deepEqual(Object.keys(REQUESTS).filter((type) => !forbidden.has(type.slice(4))), [
    "c2s.ping",
    "c2s.sessions.list",
    "c2s.pending.list",
    "c2s.widget.push.register",
  ]);
  assert.equal((await widget.list()).length, 2);
  assert.equal((await widget.pending()).approvals.length, 1);
  assert.equal(widget.welcome.resumed, false);
  assert(!widget.frames.some(({ type, seq }) => seq || /resume|resync/.test(type)));
  const device = (await lab.admin.devices()).find(({ deviceId }) => deviceId === phone.id);
  assert.deepEqual([device.online, device.lastSeenAt], [false, null]);
});

Deno.test("a capability that is off answers E_UNSUPPORTED", async () => {
  const dsh = new FakeDsh();
  dsh.capabilities = { models: false, sessionManagement: false, projectSelection: false };
  await using lab = await startLab({ dsh });
  const socket = await lab.connect();
  assert.partialDeepStrictEqual(socket.welcome.capabilities, dsh.capabilities);
  const payload = { sessionId: "s1", title: "t", provider: "p", model: "m", path: "/", deviceToken: "a".repeat(64) };
  const types = ["session.models", "session.selectModel", "session.rename", "session.archive", "workspaces.list"];
  for (const type of [...types, "workspace.create", "push.register", "widget.push.register"]) {
    assert.equal(await socket.refusal(`c2s.${type}`, payload), "E_UNSUPPORTED");
  }
  const job = { sessionId: "s1", jobId: "j", startedAt: 1 };
  const goal = { sessionId: "s1", clientRequestId: sendId(), action: "pause", expectedGoal: { id: "g", revision: 1 } };
  const payloads = {
    "job.output": job,
    "job.stop": job,
    "session.references": { sessionId: "s1", query: "" },
    "session.goal.manage": goal,
    "session.control.status": goal,
    "schedule.list": { sessionId: "s1" },
    "schedule.host.list": {},
  };
  for (const [type, payload] of Object.entries(payloads)) {
    assert.equal(await socket.refusal(`c2s.${type}`, payload), "E_UNSUPPORTED", type);
  }
});
