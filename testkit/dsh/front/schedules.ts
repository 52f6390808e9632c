// The Remote API's `schedule/*` endpoints, in either of their two forms: "0.1.7", where a task belongs to a session,
// and "0.2.2", where it has a target.
import { isDeepStrictEqual } from "node:util";
import { stillArchived } from "./archive.ts";
import { Refusal } from "./errors.ts";
import { hostPreset } from "./presets.ts";
import { FLOOR_SECONDS, ScheduleStore } from "./schedule_store.ts";
import { BadInput } from "./schedule_timing.ts";

/** DSH wraps a task's prompt in a notice from the source `schedule`. The host can only be sent it as a user's prompt. */
export function hostedStore(mirror) {
  const { upstream } = mirror;
  return new ScheduleStore({
    now: Date.now,
    onChange: () => mirror.events.emit("schedule/changed"),
    async stateOf(sessionId) {
      const { archivedSessionIds } = stillArchived(await upstream.call("workspace.list"));
      if (archivedSessionIds.includes(sessionId)) return "archived";
      return await mirror.exclusive(() => mirror.row(sessionId)) ? "listed" : "missing";
    },
    async deliver({ kind, sessionId, create }, text) {
      if (kind !== "session") {
        const agentPreset = await hostPreset(mirror, create.agentPreset);
        ({ sessionId } = await upstream.call("session.create", { sessionId, cwd: create.cwd, agentPreset }));
      }
      await upstream.call("session.prompt", { sessionId, mode: "queue", content: [{ type: "text", text }] });
      return sessionId;
    },
  });
}

export function scheduleEndpoints(store, form) {
  const endpoints = form === "0.2.2" ? withTargets(store) : boundToSessions(store);
  return Object.fromEntries(Object.entries(endpoints).map(([method, handle]) => [`schedule/${method}`, handle]));
}

const bySoonest = (a, b) => a.scheduledAt.localeCompare(b.scheduledAt) || a.id.localeCompare(b.id);
const withoutPrompt = ({ prompt: _, ...receipt }) => receipt;
const withoutTarget = ({ targetSessionId: _, ...receipt }) => receipt;

function withTargets(store) {
  const entryOf = (task) => {
    const { record, target, status, createdAt, updatedAt, deliveries: [last] } = task;
    const runs = { deliveryFloorEndsAt: store.floorEndOf(task), lastDelivery: last && withoutPrompt(last) };
    const involvedSessionIds = target.sessionId ? [target.sessionId] : [];
    return { ...record, target, involvedSessionIds, status, createdAt, updatedAt, ...runs };
  };
  const ofTask = (handle) => (request) => {
    const task = store.tasks.get(request.id);
    return task ? handle(task, request) : { id: request.id, code: "schedule_not_found" };
  };
  const refuse = (error) => {
    throw error instanceof BadInput
      ? new Refusal("schedule/input-invalid", error.message, { code: error.code })
      : error;
  };
  const isActive = ({ status }) => Number(status === "active");
  return {
    catalog: () => [...store.tasks.values()].map(entryOf).sort((a, b) => isActive(b) - isActive(a) || bySoonest(a, b)),
    view: ofTask(entryOf),
    history: ofTask(({ deliveries }, request) => historyOf(deliveries, request)),
    create: (request) => store.create(request).then(entryOf, refuse),
    edit: ofTask((task, { id, action, patch, expectedUpdatedAt = task.updatedAt }) => {
      if (expectedUpdatedAt !== task.updatedAt) return { id, code: "schedule_conflict" };
      if (action === "delete") return store.delete(id), { id, deleted: true };
      if (Object.keys(patch).length === 0) refuse(new BadInput("invalid_rule", "The patch is empty."));
      return store.update(task, patch).then(entryOf, refuse);
    }),
    run: ofTask(async (task, { id }) => {
      if (store.floorEndOf(task)) return { id, code: "schedule_execution_pending" };
      if (await store.isArchived(task)) throw new Refusal("schedule/target-archived", "The session is archived");
      return entryOf(await store.run(task));
    }),
    deleteInactive() {
      const ended = [...store.tasks].filter(([, { status }]) => status === "ended").map(([id]) => id);
      store.delete(...ended);
      return { deleted: ended.length };
    },
    deliveryLimits: () => ({ newSessionIntervalSeconds: FLOOR_SECONDS }),
  };
}

function boundToSessions(store) {
  const entryOf = ({ record, target: { sessionId }, status, deliveries: [last] }) => ({
    ...record,
    sessionId,
    status: status === "active" ? "active" : "inactive",
    lastDelivery: last && withoutTarget(withoutPrompt(last)),
  });
  const ofTask = (miss, handle) => (request) => {
    const { id, sessionId } = request;
    const task = store.tasks.get(id);
    return task?.target.sessionId === sessionId ? handle(task, request) : { id, ...miss, code: "schedule_not_found" };
  };
  return {
    catalog: () => [...store.tasks.values()].map(entryOf).sort(bySoonest),
    history: ofTask({}, ({ deliveries }, request) => historyOf(deliveries.map(withoutTarget), request)),
    delete: ofTask({ deleted: false }, (_, { id }) => (store.delete(id), { id, deleted: true })),
    update: ofTask({ updated: false }, (task, { id, sessionId: _, expected, change: timing, ...text }) => {
      if (task.status !== "active") return { id, updated: false, code: "schedule_ended" };
      if (!isDeepStrictEqual(expected, task.record)) return { id, updated: false, code: "schedule_conflict" };
      return store.update(task, { ...text, timing }).then(
        ({ record }) => ({ id, updated: true, record }),
        (error) => error instanceof BadInput ? { code: error.code, message: error.message } : Promise.reject(error),
      );
    }),
  };
}

function historyOf(deliveries, { id, limit, before }) {
  const start = before === undefined ? 0 : deliveries.findIndex(({ messageId }) => messageId === before) + 1;
  if (before !== undefined && start === 0) return { id, code: "delivery_cursor_not_found" };
  const records = deliveries.slice(start, start + limit);
  const nextBefore = start + limit < deliveries.length ? records.at(-1).messageId : undefined;
  const earlier = { earlierRecordsUnavailable: false, earlierRecordsPruned: false };
  return { id, records, ...earlier, retention: { days: 30, records: 200 }, nextBefore };
}
