// Scheduled tasks over protocol v2, on both forms of DSH's endpoints.
import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh } from "../../testkit/dsh/fake_dsh.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const HOUR = { kind: "after", after_seconds: 3600 };
const WEEKLY = { time: "09:30:00.000", time_zone: "Asia/Shanghai", weekdays: [1, 5] };
const RRULE = { kind: "rrule", rrule: "DTSTART:20310101T090000Z\nRRULE:FREQ=MONTHLY" };
const titles = ({ tasks }) => tasks.map(({ title }) => title);

async function start(form) {
  const dsh = new FakeDsh().withSchedules(form);
  const lab = await startLab({ dsh });
  dsh.now = () => lab.clock.now();
  const phone = await lab.pairPhone();
  const newId = () => ({ clientRequestId: sendId(lab.clock.now()) });
  return Object.assign(lab, {
    phone,
    socket: await phone.connect(),
    store: dsh.scheduleStore,
    newId,
    /** Makes a task as the agent would, and gives its id. */
    async add(title, { sessionId = "s1", ...fields } = {}) {
      const task = { title, prompt: `Do ${title}`, timing: HOUR, target: { kind: "session", sessionId }, ...fields };
      return (await dsh.scheduleStore.create(task)).record.id;
    },
    list: (sessionId = "s1") => lab.socket.ask("c2s.schedule.list", { sessionId }, "s2c.schedule.snapshot"),
    hostList: (page = {}) => lab.socket.ask("c2s.schedule.host.list", page, "s2c.schedule.host.snapshot"),
    view: async (id) => (await lab.socket.ask("c2s.schedule.host.view", { id }, "s2c.schedule.host.task")).task,
    history: (request) => lab.socket.ask("c2s.schedule.history", request, "s2c.schedule.history"),
    /** The reply to a change, or its error. */
    change: async (type, fields) =>
      (await lab.socket.request(`c2s.schedule.${type}`, { ...newId(), ...fields })).payload,
  });
}

for (const form of ["0.1.7", "0.2.2"]) {
  Deno.test(`a session's tasks are listed in DeepPilot's shape, and all tasks in pages (${form})`, async () => {
    await using lab = await start(form);
    const id = await lab.add("weekly", { timing: { kind: "weekly", weekly: WEEKLY } });
    await lab.add("soon", { timing: { kind: "after", after_seconds: 1 } });
    await lab.add("elsewhere", { sessionId: "s2" });
    await lab.store.fallDue(await lab.add("ended", { timing: { kind: "after", after_seconds: 2 } }));
    lab.clock.tick(1000);

    const { sessionId, tasks: [soon, weekly, ...others] } = await lab.list();
    assert.deepEqual([sessionId, soon.state, soon.afterSeconds, others], ["s1", "overdue", 1, []]);
    const common = { id, title: "weekly", prompt: "Do weekly", scheduledAt: "2030-01-04T01:30:00.000Z" };
    const rule = { kind: "weekly", time: WEEKLY.time, timeZone: "Asia/Shanghai", weekdays: [1, 5] };
    assert.deepEqual(weekly, { ...common, ...rule, state: "scheduled", deliveryMode: "host" });
    const { createdAt: _, updatedAt: __, ...task } = await lab.view(id);
    const target = { kind: "session", sessionId: "s1" };
    assert.deepEqual(task, { ...common, timing: { kind: "weekly", weekly: WEEKLY }, target, status: "active" });

    assert.deepEqual(titles(await lab.hostList()), ["soon", "elsewhere", "weekly", "ended"]);
    const page = await lab.hostList({ active: true, offset: 1, limit: 1 });
    assert.deepEqual({ ...page, tasks: titles(page) }, {
      tasks: ["elsewhere"],
      shown: 1,
      total: 3,
      limit: 1,
      offset: 1,
    });
    const { tasks: [ended], total } = await lab.hostList({ active: false });
    assert.deepEqual([total, ended.status, ended.lastDelivery.targetSessionId], [1, "ended", "s1"]);
    assert.equal(await lab.socket.refusal("c2s.schedule.host.view", { id: "none" }), "E_NOT_FOUND");
  });

  Deno.test(`a task is changed only as it was read, and only through its own session (${form})`, async () => {
    await using lab = await start(form);
    const id = await lab.add("old");
    const [expected] = (await lab.list()).tasks;
    const update = (fields) => lab.change("update", { sessionId: "s1", id, expected, ...fields });
    assert.equal((await update({ sessionId: "s2", title: "new" })).code, "E_NOT_FOUND");
    const past = await update({ change: { kind: "at", at: "2020-01-01T00:00:00Z" } });
    assert.deepEqual(past, { code: "E_PROTOCOL", message: "The time is not in the future." });
    assert.deepEqual((await update({})).task, expected);

    const { sessionId, task } = await update({ title: "new", change: { kind: "every", every_seconds: 60 } });
    assert.deepEqual([sessionId, [task]], ["s1", (await lab.list()).tasks]);
    assert.deepEqual([task.title, task.prompt, task.everySeconds, task.afterSeconds], ["new", "Do old", 60, undefined]);
    assert.equal((await update({ title: "stale" })).code, "E_BUSY");

    // This change comes between the bridge's read and its write, so only DSH can notice it.
    lab.dsh.faults["schedules.update"] = async (read, patch, usual) => {
      await lab.store.update(lab.store.tasks.get(id), { title: "the agent's" });
      return usual(read, patch);
    };
    assert.equal((await update({ expected: task, title: "late" })).code, "E_BUSY");
    assert.deepEqual(titles(await lab.list()), ["the agent's"]);

    assert.equal((await lab.change("delete", { sessionId: "s2", id })).code, "E_NOT_FOUND");
    assert.partialDeepStrictEqual(await lab.change("delete", { sessionId: "s1", id }), {
      sessionId: "s1",
      deleted: true,
    });
    assert.equal(lab.store.tasks.size, 0);
  });

  Deno.test(`long prompts keep every reply within a frame, and paging loses nothing (${form})`, async () => {
    await using lab = await start(form);
    const prompt = "\u0001".repeat(300_000);
    const timing = { kind: "every", every_seconds: 60 };
    const ids = await Promise.all([..."abcde"].map((title) => lab.add(title, { prompt, timing })));
    const [seen, runs] = [[], []];
    while (seen.length < 5) {
      const { tasks, shown, total } = await lab.hostList({ offset: seen.length });
      assert(shown === tasks.length && shown > 0 && shown < 5 && total === 5);
      seen.push(...tasks.map(({ id }) => id));
    }
    assert.deepEqual(seen, ids.toSorted());

    const [expected] = (await lab.list()).tasks;
    const { id } = expected;
    assert.equal(expected.truncated, true);
    assert.equal((await lab.change("update", { sessionId: "s1", id, expected, title: "new" })).task.title, "new");
    assert.equal(lab.store.tasks.get(id).record.prompt, prompt);

    for (let i = 0; i < 5; i++) await lab.store.fallDue(id);
    let before;
    do {
      const { sessionId, history } = await lab.history({ sessionId: "s1", id, limit: 4, before });
      assert.deepEqual([sessionId, history.id, history.retention], ["s1", id, { days: 30, records: 200 }]);
      runs.push(...history.records.map(({ messageId }) => messageId));
      before = history.nextBefore;
    } while (before);
    assert.deepEqual(runs, lab.store.tasks.get(id).deliveries.map(({ messageId }) => messageId));
    assert.equal(await lab.socket.refusal("c2s.schedule.history", { id, limit: 1, before: "gone" }), "E_NOT_FOUND");
  });
}

Deno.test("what DSH 0.1.7 cannot do is refused, with what to do instead", async () => {
  await using lab = await start("0.1.7");
  assert.partialDeepStrictEqual(lab.socket.welcome.capabilities, { schedules: true, schedulesHost: false });
  const id = await lab.add("task");
  const text = { title: "t", prompt: "p" };
  const cases = [
    ["create", { ...text, sessionId: "s1", after_seconds: 5 }, /Ask the agent/],
    ["host.create", { ...text, timing: HOUR }, /Ask the agent/],
    ["host.edit", { id, action: "update", patch: { title: "t", active: false } }, /Delete the task/],
    ["host.edit", { id, action: "update", patch: { timing: RRULE } }, /Delete the task/],
    ["host.run", { id }, /Send its prompt/],
    ["host.deleteEnded", {}, /one by one/],
    ["host.limits", {}, /a session that exists/],
  ];
  for (const [type, fields, advice] of cases) {
    const { code, message } = await lab.change(type, fields);
    assert.equal(code, "E_UNSUPPORTED", type);
    assert.match(message, advice);
  }
  assert.deepEqual(titles(await lab.list()), ["task"]);
  assert.equal((await lab.change("host.edit", { id, action: "delete" })).deleted, true);
});

Deno.test("each timing and target comes back as it was given, and a session lists only what it can show", async () => {
  await using lab = await start("0.2.2");
  const { weekdays: _, ...daily } = WEEKLY;
  const timings = [
    HOUR,
    { kind: "at", at: "2031-01-01T00:00:00.000Z" },
    { kind: "every", every_seconds: 90 },
    { kind: "daily", daily },
    { kind: "weekly", weekly: WEEKLY },
    { kind: "cron", cron: { expression: "0 9 1 * *", time_zone: "UTC" } },
  ];
  const text = { title: "t", prompt: "p" };
  for (const { kind, ...selector } of timings) {
    const { task } = await lab.change("create", { ...text, sessionId: "s1", ...selector });
    assert.deepEqual([task.kind, (await lab.view(task.id)).timing], [kind, { kind, ...selector }]);
  }
  for (const target of [{ kind: "session", sessionId: "s1" }, { kind: "new", create: { cwd: "/project" } }]) {
    const { task } = await lab.change("host.create", { ...text, timing: RRULE, target });
    assert.deepEqual([task.timing, task.target], [RRULE, target]);
  }
  assert.equal((await lab.change("host.create", { ...text, timing: HOUR })).task.target.kind, "new_once");
  assert.equal((await lab.change("create", { ...text, sessionId: "none", after_seconds: 5 })).code, "E_PROTOCOL");

  lab.store.tasks.values().next().value.record.kind = "of a later DSH";
  assert.deepEqual([(await lab.list()).tasks.length, (await lab.hostList()).total], [5, 8]);
});

Deno.test("a task is paused, resumed, run and deleted, unless it has changed or has just run", async () => {
  await using lab = await start("0.2.2");
  const id = await lab.add("task", { timing: { kind: "every", every_seconds: 600 } });
  const { updatedAt: expectedUpdatedAt, scheduledAt } = await lab.view(id);
  const edit = (fields) => lab.change("host.edit", { id, action: "update", ...fields });
  assert.equal((await edit({ patch: { active: false }, expectedUpdatedAt })).task.status, "paused");
  for (const stale of [expectedUpdatedAt, null]) {
    assert.equal((await edit({ action: "delete", expectedUpdatedAt: stale })).code, "E_BUSY");
  }
  assert.equal((await edit({ patch: { active: true } })).task.status, "active");

  const { task } = await lab.change("host.run", { id });
  assert.deepEqual([task.scheduledAt, task.deliveryFloorEndsAt], [scheduledAt, "2030-01-01T00:01:00.000Z"]);
  assert.equal((await lab.change("host.run", { id })).code, "E_BUSY");
  assert.equal((await lab.change("host.run", { id: "none" })).code, "E_NOT_FOUND");
  assert.deepEqual(lab.dsh.prompts, [{ sessionId: "s1", content: [{ type: "text", text: "Do task" }] }]);
  assert.deepEqual(await lab.change("host.limits"), { newSessionIntervalSeconds: 60 });
  assert.equal((await edit({ action: "delete", expectedUpdatedAt: task.updatedAt })).deleted, true);
});

Deno.test("each change runs once, also over a restart, and a repeat gets the reply that the apps look for", async () => {
  await using lab = await start("0.2.2");
  const [edited, updated, run, deleted, ended] = await Promise.all([..."abcde"].map((title) => lab.add(title)));
  await lab.store.fallDue(ended);
  const expected = (await lab.list()).tasks.find(({ id }) => id === updated);
  const text = { title: "t", prompt: "p" };
  const changes = [
    ["create", { ...text, sessionId: "s1", after_seconds: 500 }],
    ["update", { sessionId: "s1", id: updated, expected, title: "t" }],
    ["delete", { sessionId: "s1", id: deleted }],
    ["host.create", { ...text, timing: HOUR }],
    ["host.edit", { id: edited, action: "update", patch: { active: false } }],
    ["host.run", { id: run }],
    ["host.deleteEnded", {}],
  ].map(([type, fields]) => [type, { ...fields, ...lab.newId() }]);
  const firsts = [];
  for (const [type, request] of changes) {
    const [first, twin] = await Promise.all([lab.change(type, request), lab.change(type, request)]);
    const { deletedEnded: _, ...repeatable } = first;
    assert.deepEqual([first.clientRequestId, first.replayed], [request.clientRequestId, undefined], type);
    assert.deepEqual(twin, { ...repeatable, replayed: true });
    firsts.push([first.deletedEnded ?? first.deleted ?? first.task.title, twin]);
  }
  assert.deepEqual(firsts.map(([made]) => made), ["t", "t", true, "t", "a", "c", 1]);

  const before = structuredClone([lab.store.tasks, lab.dsh.prompts]);
  await lab.restart();
  lab.socket = await lab.phone.connect();
  for (const [i, change] of changes.entries()) assert.deepEqual(await lab.change(...change), firsts[i][1]);
  const [[, create], , , , , [, { clientRequestId }]] = changes;
  assert.equal((await lab.change("create", { ...create, after_seconds: 501 })).code, "E_PROTOCOL");
  assert.equal((await lab.change("host.run", { clientRequestId, id: edited })).code, "E_PROTOCOL");
  assert.deepEqual([lab.store.tasks, lab.dsh.prompts], before);

  lab.store.delete(run);
  assert.deepEqual(await lab.change(...changes[5]), { clientRequestId, replayed: true, deleted: true });
});

Deno.test("a run whose answer is lost is not made again", async () => {
  await using lab = await start("0.2.2");
  const request = { id: await lab.add("task"), ...lab.newId() };
  lab.dsh.faults["schedules.run"] = async (id, usual) => {
    await usual(id);
    throw new HostError("uncertain", "The connection to DSH broke");
  };
  assert.equal((await lab.change("host.run", request)).code, "E_INTERNAL");
  lab.dsh.faults = {};
  lab.dsh.now = () => lab.clock.now() + 120_000;
  assert.equal((await lab.change("host.run", request)).code, "E_INTERNAL");
  assert.equal(lab.dsh.prompts.length, 1);
});

Deno.test("the welcome lists schedule.manage only to a newer app with all scopes, on a DSH that has schedules", async () => {
  await using lab = await start("0.1.7");
  const scopesOf = async (phone, proof = { watchSessions: [] }) => (await phone.connect(proof)).welcome.scopes;
  assert.deepEqual(await scopesOf(lab.phone), [...SCOPES, "schedule.manage"]);
  assert.deepEqual(await scopesOf(lab.phone, {}), SCOPES);
  assert.deepEqual((await lab.admin.devices())[0].scopes, SCOPES);

  const asker = lab.unpairedPhone();
  await asker.pair(await lab.code(SCOPES.slice(0, 4)), { scopes: [...SCOPES, "schedule.manage"] });
  assert.deepEqual(await scopesOf(asker), SCOPES.slice(0, 4));

  await lab.dshDown();
  assert.deepEqual(await scopesOf(lab.phone), SCOPES);
  lab.dsh.capabilities.schedules = false;
  await lab.dshUp();
  assert.deepEqual(await scopesOf(lab.phone), SCOPES);
});
