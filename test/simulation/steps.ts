// All that can happen. Any step is possible in any state, if only as nothing, so that a failing run shrinks well.
import * as fc from "fast-check";
import { DAY, HOUR, MINUTE, SECOND } from "../../src/runtime/clock.ts";
import { CALLS, SESSIONS } from "./desktop.ts";
import { FAULTS } from "./faults.ts";
import { mayRequest, REQUEST_SCOPES, SCOPES } from "./scopes.ts";
import { markOf, queryFor, SEND_TYPES } from "./sends.ts";
import { INTRUSIONS } from "./strangers.ts";

/** A reply stays under the size at which it is cut. */
const MAX_REPLY = 200_000;

export const oneOf = (...values) => fc.constantFrom(...values);
const often = (usual, rare) => fc.oneof({ weight: 3, arbitrary: usual }, { weight: 1, arbitrary: rare });
const flag = fc.boolean();
const pick = fc.nat(3);
const app = oneOf(0, 0, 0, 1, 1, 2);
const session = oneOf(SESSIONS[0], ...SESSIONS);
export const scopes = fc.oneof(fc.constant(SCOPES), fc.subarray(SCOPES));
const fault = often(fc.constant(null), oneOf(...FAULTS));
const goalAction = oneOf("edit", "pause", "resume", "clear", "create");
const stalled = oneOf(["down"], ["up"], ["up", "down"]);

/** Counts from the newest. */
const nth = (items, index) => items.at(-1 - index % items.length);

/** `fieldsOf` gets a new id, and a number that no other send has. */
function send({ apps }, app, type, fieldsOf) {
  const sends = apps.flatMap(({ sends }) => sends);
  const id = `${app.now()}-00000000-0000-4000-8000-${String(sends.length).padStart(12, "0")}`;
  const payload = fieldsOf(id, sends.length);
  if (sends.some(([, other]) => markOf(other) === markOf(payload))) return;
  app.sends.push([type, payload]);
  app.request(type, payload);
}

/** It names the goal as it is, or as the phone's list has it. Where there is none, it sets one. */
function changeGoal(world, { app, session: sessionId, action: wanted, isFresh }) {
  const goal = isFresh ? world.desktop.goalOf(sessionId) : app.sessions?.get(sessionId).goal;
  const action = goal && goal.phase !== "complete" ? wanted : "create";
  send(world, app, SEND_TYPES.goal, (clientRequestId, count) => ({
    sessionId,
    clientRequestId,
    action,
    expectedGoal: goal ? { id: goal.id, revision: goal.revision } : null,
    ...["create", "edit"].includes(action) && { patch: { objective: `objective${count}` } },
  }));
}

export function answer(app, requestId, allows) {
  if (!requestId.startsWith("q-")) app.request("approval.respond", { requestId, decision: allows ? "allow" : "deny" });
  else app.request("question.respond", { requestId, answers: [{ id: "q", selected: [], custom: app.name }] });
}

/** By name: its weight, its fields, and what it does. A field `app` is given as that app. */
const STEPS = {
  say: [10, { session, padding: often(fc.constant(0), oneOf(9000, 70_000)) }, ({ desktop }, { session, padding }) => {
    desktop.say(session, desktop.draftOf(session).length + padding < MAX_REPLY ? padding : 0);
  }],
  commitReply: [3, { session }, ({ desktop }, { session }) => desktop.commitReply(session)],
  abandonReply: [1, { session }, ({ desktop }, { session }) => desktop.abandonReply(session)],
  call: [5, { session, count: oneOf(1, 1, 5) }, ({ desktop }, { session, count }) => {
    for (let i = 0; i < count; i++) desktop.call(session);
  }],
  finishCall: [5, { session, fails: flag }, ({ desktop }, { session, fails }) => desktop.finishCall(session, fails)],
  ask: [6, { session, isApproval: flag }, ({ desktop }, { session, isApproval }) => desktop.ask(session, isApproval)],
  answerOnDesktop: [2, { pick }, ({ desktop }, { pick }) => {
    if (desktop.waiting.size > 0) desktop.settle(nth([...desktop.waiting.values()], pick).eventId);
  }],
  endTurn: [4, { session, how: oneOf("completed", "cancelled", "failed") }, ({ desktop }, { session, how }) => {
    desktop.end(session, how);
  }],
  commandOnDesktop: [3, { session }, ({ desktop }, { session }) => desktop.toggleCommand(session)],
  advanceGoal: [3, { session, how: oneOf("complete", "block") }, ({ desktop }, { session, how }) => {
    desktop.advanceGoal(session, how);
  }],
  /** More than the replay ring holds, in replies that leave no row. */
  flood: [1, { session }, ({ desktop }, { session }) => {
    for (let i = 0; i < 11; i++) {
      desktop.abandonReply(session);
      desktop.say(session, MAX_REPLY);
    }
    desktop.abandonReply(session);
  }],

  show: [5, { app, session: often(session, fc.constant(null)), fault }, ({ faults }, { app, session, fault }) => {
    faults.plan("page", fault);
    app.show(session ?? undefined);
  }],
  loadOlder: [4, { app, fault: oneOf(null, "reply held") }, ({ faults }, { app, fault }) => {
    faults.plan("page", fault);
    app.loadOlder();
  }],
  refresh: [2, { app }, (_, { app }) => app.refresh()],
  send: [7, { app, session, queues: often(fc.constant(true), flag), fault: oneOf(null, ...FAULTS) }, (world, step) => {
    world.faults.plan("prompt", step.fault);
    send(world, step.app, SEND_TYPES.prompt, (clientSendId, count) => ({
      sessionId: step.session,
      clientSendId,
      text: `prompt${count}`,
      ...step.queues && { mode: "queue" },
    }));
  }],
  command: [5, { app, session, fault: oneOf(null, ...FAULTS) }, (world, { app, session: sessionId, fault }) => {
    world.faults.plan("run", fault);
    const fieldsOf = (clientRequestId, count) => ({ sessionId, clientRequestId, line: `/plan ${count}` });
    send(world, app, SEND_TYPES.command, fieldsOf);
  }],
  changeGoal: [5, { app, session, action: goalAction, isFresh: flag, fault: oneOf(null, ...FAULTS) }, (world, step) => {
    world.faults.plan("changeGoal", step.fault);
    changeGoal(world, step);
  }],
  retry: [6, { app, pick }, (_, { app, pick }) => {
    if (app.sends.length > 0) app.request(...nth(app.sends, pick));
  }],
  query: [3, { app, pick }, (_, { app, pick }) => {
    if (app.sends.length > 0) app.request(...queryFor(nth(app.sends, pick)));
  }],
  /** A rival gives the opposite answer at the same moment, whether or not it may. */
  answer: [5, { app, pick, allows: flag, rival: fc.option(app, { freq: 2 }), fault }, (world, step) => {
    const requestId = nth([...step.app.cards?.keys() ?? []], step.pick);
    if (!requestId) return;
    world.faults.plan("answer", step.fault);
    answer(step.app, requestId, step.allows);
    if (step.rival !== null) answer(world.apps[step.rival], requestId, !step.allows);
  }],
  overreach: [1, { app }, ({ grants }, { app }) => {
    if (!app.wire?.isOpen) return;
    const forbidden = REQUEST_SCOPES.keys().filter((type) => !mayRequest(grants.get(app), type));
    for (const type of forbidden) app.request(type, { sessionId: SESSIONS[0] });
  }],

  stall: [4, { app, stalled }, (_, { app, stalled }) => app.wire && (app.wire.stalled = new Set(stalled))],
  trickle: [2, { app, count: oneOf(1, 2, 5) }, (world, { app, count }) => world.deliver(app, count)],
  flow: [4, { app }, (_, { app }) => app.wire?.stalled.clear()],
  cut: [5, { app, isNoticed: flag }, async (world, { app, isNoticed }) => {
    if (isNoticed) await app.wire?.sever();
    world.abandon(app);
  }],
  connect: [
    9,
    { app, stalled: often(fc.constant([]), stalled) },
    (world, step) => world.connect(step.app, step.stalled),
  ],
  /** A socket that its phone gave up delivers what it still had, and ends. */
  straggle: [2, { pick }, async (world, { pick }) => {
    const [wire] = nth([...world.wires].filter(([wire, app]) => wire !== app.wire), pick) ?? [];
    wire?.stalled.delete("up");
    await world.settle();
    await wire?.sever();
  }],
  /** Every phone that has no socket dials. */
  reconnect: [6, {}, async (world) => {
    for (const app of world.apps) if (!app.wire?.isOpen) await world.connect(app);
  }],

  fail: [3, { kind: oneOf("journal", "journal", ...CALLS), fault: oneOf(...FAULTS) }, ({ faults }, { kind, fault }) => {
    faults.plan(kind, fault);
  }],
  release: [7, { pick }, ({ faults }, { pick }) => faults.release(pick)],
  loseDsh: [1, {}, (world) => world.unlink(() => world.desktop.goDown())],
  killDsh: [1, { unsaved: fc.nat(3) }, (world, { unsaved }) => world.unlink(() => world.desktop.kill(unsaved))],
  findDsh: [7, {}, (world) => world.relink()],

  wait: [4, { ms: oneOf(100, 300, 6 * SECOND, 31 * SECOND, 61 * SECOND) }, (world, { ms }) => world.tick(ms)],
  sleep: [1, { ms: oneOf(MINUTE, HOUR, 8 * DAY) }, ({ clock }, { ms }) => clock.jump(ms)],
  setClock: [2, { error: oneOf(0, 0, 0, MINUTE, -MINUTE, -HOUR, 8 * DAY, -8 * DAY) }, (world, { error }) => {
    if (error > 0 && world.wasRestored) return;
    world.wasClockAhead ||= error > 0;
    world.clock.jump(error - world.clockError);
    world.clockError = error;
  }],

  restart: [1, {}, (world) => world.restart()],
  crash: [1, {}, (world) => world.restart(world.disk.copy(), { isMoved: false })],
  backUp: [1, {}, (world) => {
    world.backup = { copy: world.disk.copy(), grants: new Map(world.grants), isPaused: world.isPaused };
  }],
  /** A backup has only the clock to tell what came after it. So that must be right then, and never ahead. */
  restore: [1, {}, async (world) => {
    if (!world.backup || world.clockError !== 0 || world.wasClockAhead) return;
    const { copy, grants, isPaused } = world.backup;
    await world.restart(copy, { isMoved: true });
    Object.assign(world, { grants: new Map(grants), isPaused, wasRestored: true });
  }],

  setScopes: [2, { app, scopes }, async (world, { app, scopes }) => {
    if (!world.grants.get(app)) return world.isPaused || await world.pair(app, scopes);
    if (String(scopes) === String(world.grants.get(app))) return;
    await world.lab.admin.setScopes({ id: app.phone.id, scopes });
    await world.granted(app, scopes);
  }],
  revoke: [1, { app: oneOf(1, 2), pairsAgain: flag }, async (world, { app, pairsAgain }) => {
    const scopes = world.grants.get(app);
    if (!scopes) return;
    await world.lab.admin.revoke(app.phone.id);
    await world.granted(app, undefined);
    await world.connect(app);
    if (pairsAgain && !world.isPaused) await world.pair(app, scopes);
  }],
  pause: [2, { isPaused: oneOf(false, false, true) }, async (world, { isPaused }) => {
    await world.lab.admin.setPaused(world.isPaused = isPaused);
    if (isPaused) await world.requireClosed(() => true, "a pause");
  }],
  intrude: [1, { app, how: oneOf(...Object.keys(INTRUSIONS)) }, async (world, { app, how }) => {
    await INTRUSIONS[how](world, app);
    world.tally(`a stranger ${how}`);
    await world.connect(app);
  }],
};

/** A step of one of these kinds, by their weights. `fixed` sets those of its fields that it has. */
export function parseEvent(names = Object.keys(STEPS), fixed = {}) {
  return fc.oneof(...names.map((name) => {
    const [weight, fields] = STEPS[name];
    const chosen = Object.entries(fields).map(([key, any]) => [key, key in fixed ? fc.constant(fixed[key]) : any]);
    const arbitrary = fc.record({ do: fc.constant(name), ...Object.fromEntries(chosen) }, { noNullPrototype: true });
    return { weight, arbitrary };
  }));
}

export async function perform(world, step) {
  await STEPS[step.do][2](world, { ...step, app: world.apps[step.app] });
  await world.settle();
  world.judge();
}
