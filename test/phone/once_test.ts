// Commands, changes to a goal and new sessions run at most once for each `clientRequestId`.
import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { DAY } from "../../src/runtime/clock.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { eventually } from "../../testkit/inbox.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const COMMAND = { sessionId: "s1", line: "/compact" };
const GOAL = { sessionId: "s1", action: "create", expectedGoal: null, patch: { objective: "Ship it" } };

/** `runs` lists what DSH did, `made` is what a reply says of it, and `others` are other uses of the same id. */
const ACTIONS = {
  "a command": {
    type: "c2s.session.command",
    payload: COMMAND,
    others: [{ line: "/compact now" }, { sessionId: "s2" }],
    method: "commands.run",
    runs: "commandsRun",
    made: { commandId: "cmd-1", result: { kind: "success" } },
    unknown: { code: "E_INTERNAL" },
  },
  "a change to a goal": {
    type: "c2s.session.goal.manage",
    payload: GOAL,
    others: [{ patch: { objective: "Other" } }, { patch: { ...GOAL.patch, maxGoalRounds: 2 } }, { sessionId: "s2" }],
    method: "changeGoal",
    runs: "goalChanges",
    made: { status: "accepted", ref: { id: "goal-1", revision: 1 } },
    unknown: { status: "unknown" },
  },
  "a new session": {
    type: "c2s.session.create",
    payload: { cwd: "/project" },
    others: [{ cwd: "/other" }, { agentPreset: "minimal" }],
    method: "create",
    runs: "created",
    made: { sessionId: "new1" },
    unknown: { code: "E_INTERNAL" },
  },
};

/** Makes DSH's method wait for `release`. `calls` counts the calls that have come. */
function hold(dsh, method) {
  const { promise, resolve } = Promise.withResolvers();
  const held = { calls: 0, release: resolve };
  dsh.faults[method] = (...args) => (held.calls++, promise.then(() => args.pop()(...args)));
  return held;
}

for (const [name, { type, payload, others, method, runs, made, unknown }] of Object.entries(ACTIONS)) {
  const send = async (socket, clientRequestId, changes) =>
    (await socket.request(type, { ...payload, clientRequestId, ...changes })).payload;

  Deno.test(`${name} runs once across a lost reply, repeats in flight, DSH's absence and a restart`, async () => {
    await using lab = await startLab();
    const [phone, id, held] = [await lab.pairPhone(), sendId(lab.clock.now()), hold(lab.dsh, method)];
    const [lost, socket] = [await phone.connect(), await phone.connect()];
    lost.send(type, { ...payload, clientRequestId: id }, "lost");
    await eventually(() => held.calls);
    await lost.drop();
    const repeats = [send(socket, id), send(socket, id.toUpperCase())];
    await socket.sync();
    held.release();
    for (const reply of await Promise.all(repeats)) assert.partialDeepStrictEqual(reply, made);
    for (const other of others) assert.equal((await send(socket, id, other)).code, "E_PROTOCOL");
    await lab.dshDown();
    assert.partialDeepStrictEqual(await send(socket, id), made);
    await lab.dshUp();
    await lab.restart();
    const again = await phone.connect();
    assert.partialDeepStrictEqual(await send(again, id), made);
    assert.deepEqual([held.calls, lab.dsh[runs].length], [1, 1]);

    const old = await send(again, sendId(lab.clock.now() - 8 * DAY));
    assert.deepEqual([old.status ?? old.code, held.calls], [unknown.status ? "expired" : "E_PROTOCOL", 1]);
  });

  Deno.test(`${name} whose outcome is lost stays unknown, and one that was refused stays refused`, async () => {
    await using lab = await startLab();
    const [phone, lostId, refusedId] = [await lab.pairPhone(), sendId(lab.clock.now()), sendId(lab.clock.now())];
    let [socket, calls] = [await phone.connect(), 0];
    const failWith = (kind) => lab.dsh.faults[method] = () => (calls++, Promise.reject(new HostError(kind, "No")));
    failWith("uncertain");
    assert.partialDeepStrictEqual(await send(socket, lostId), unknown);
    failWith("busy");
    assert.partialDeepStrictEqual(await send(socket, refusedId), { code: "E_BUSY", message: "No" });
    delete lab.dsh.faults[method];
    for (const restarts of [false, true]) {
      if (restarts) socket = await lab.restart().then(() => phone.connect());
      assert.partialDeepStrictEqual(await send(socket, lostId), unknown);
      assert.equal((await send(socket, refusedId)).code, "E_BUSY");
    }
    assert.deepEqual([calls, lab.dsh[runs]], [2, []]);
  });
}

Deno.test("a repeated command is marked, and has the kind of its result but no text", async () => {
  await using lab = await startLab();
  const [socket, clientRequestId] = [await lab.connect(), sendId(lab.clock.now())];
  lab.dsh.faults["commands.run"] = ({ sessionId, line }) =>
    lab.dsh.startCommand(sessionId, line).finish("Secret", "error");
  const run = () => socket.ask("c2s.session.command", { ...COMMAND, clientRequestId }, "s2c.session.commandResult");
  const common = { sessionId: "s1", commandId: "cmd-1" };
  assert.deepEqual(await run(), { ...common, result: { kind: "error", text: "Secret" } });
  assert.deepEqual(await run(), { ...common, result: { kind: "error" }, replayed: true });
  assert.doesNotMatch(JSON.stringify(await lab.admin.rows()), /Secret|compact/);
});

Deno.test("a read that fails before a command or a new goal is a refusal, and no doubt", async () => {
  await using lab = await startLab();
  const [socket, commandId, goalId] = [await lab.connect(), sendId(lab.clock.now()), sendId(lab.clock.now())];
  lab.dsh.faults.page = lab.dsh.faults["commands.list"] = () => Promise.reject(new HostError("uncertain", "Late"));
  await socket.refusal("c2s.session.command", { ...COMMAND, clientRequestId: commandId });
  await socket.request("c2s.session.goal.manage", { ...GOAL, clientRequestId: goalId });
  for (const clientSendId of [commandId, goalId]) {
    assert.equal((await socket.ask("c2s.session.delivery", { sessionId: "s1", clientSendId })).status, "rejected");
  }
  assert.deepEqual([lab.dsh.commandsRun, lab.dsh.goalChanges], [[], []]);
});

Deno.test("a change names the goal that the phone saw, and its receipt can be read by that device alone", async () => {
  await using lab = await startLab();
  const [socket, other] = [await lab.connect(), await lab.connect()];
  const control = (from, type, payload) =>
    from.ask(`c2s.session.${type}`, { sessionId: "s1", ...payload }, "s2c.session.control.receipt");
  const manage = (change) => control(socket, "goal.manage", { clientRequestId: sendId(lab.clock.now()), ...change });
  const created = await manage(GOAL);
  const paused = await manage({ action: "pause", expectedGoal: created.ref });
  assert.deepEqual(paused.ref, { id: "goal-1", revision: 2 });
  const stale = await manage({ action: "clear", expectedGoal: created.ref });
  assert.partialDeepStrictEqual(stale, { status: "rejected", code: "E_BUSY" });

  // DSH itself would let a new goal replace one that is complete, whatever the phone has seen.
  const ref = lab.dsh.changeGoal("s1", { action: "complete" });
  for (const expectedGoal of [null, paused.ref]) assert.equal((await manage({ ...GOAL, expectedGoal })).code, "E_BUSY");
  assert.equal((await manage({ ...GOAL, expectedGoal: ref })).status, "accepted");
  assert.deepEqual(lab.dsh.goalChanges.map(({ action }) => action), ["create", "pause", "create"]);

  const status = (from, { clientRequestId }, more) => control(from, "control.status", { clientRequestId, ...more });
  assert.deepEqual(await status(socket, paused), paused);
  assert.partialDeepStrictEqual(await status(socket, stale), { status: "rejected", code: "E_BUSY" });
  for (const receipt of [await status(other, paused), await status(socket, paused, { sessionId: "s2" })]) {
    assert.deepEqual([receipt.status, receipt.ref], ["notFound", undefined]);
  }
});

Deno.test("a cancel does not wait for a slow command, which a restart then leaves unknown", async () => {
  await using lab = await startLab();
  const [phone, clientRequestId] = [await lab.pairPhone(), sendId(lab.clock.now())];
  const [socket, held] = [await phone.connect(), hold(lab.dsh, "commands.run")];
  socket.send("c2s.session.command", { ...COMMAND, clientRequestId }, "slow");
  await socket.ask("c2s.session.cancel", { sessionId: "s1" });
  assert.deepEqual([held.calls, lab.dsh.logOf("s1").map(({ type }) => type)], [1, ["turn/end"]]);

  let isStopped = false;
  lab.stop().then(() => isStopped = true);
  await eventually(() => (lab.clock.tick(1000), isStopped));
  await lab.start();
  const again = await phone.connect();
  assert.equal(await again.refusal("c2s.session.command", { ...COMMAND, clientRequestId }), "E_INTERNAL");
  const receipt = await again.ask("c2s.session.delivery", { sessionId: "s1", clientSendId: clientRequestId });
  assert.deepEqual([receipt.status, held.calls], ["unknown", 1]);
});
