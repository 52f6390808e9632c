// The `schedule/*` endpoints, of which DSH has had two sets. From 0.1.7 a task belongs to a session, and only the agent
// can make one. From 0.2.2 a task has a target, and can be made, paused and run from outside.
import * as z from "zod";
import { PROMPT_TIMEOUT_MS } from "../base_adapter.ts";
import { HostError, type HostErrorKind } from "../errors.ts";
import type { HostCapabilities } from "../host.ts";
import { expect, type Rpc } from "../rpc.ts";
import { Delivery, DeliveryPage, type HostSchedules, ScheduleEntry, ScheduleRecord } from "../schedules.ts";

/** DSH reports these refusals as results and not as errors, and without a message. */
const REFUSALS = new Map<string, [HostErrorKind, string]>([
  ["schedule_not_found", ["not-found", "There is no such scheduled task"]],
  ["delivery_cursor_not_found", ["not-found", "DSH no longer has that run of the task"]],
  ["schedule_conflict", ["busy", "The task has changed meanwhile"]],
  ["schedule_execution_pending", ["busy", "The task is running, or has only just run"]],
  ["schedule_ended", ["invalid", "The task has ended"]],
  ["internal_error", ["uncertain", "DSH failed to change the task"]],
]);
const Refusal = z.object({ code: z.string(), message: z.string().optional() });

const Deleted = z.object({ deleted: z.literal(true) });

/** A task in the catalog before 0.2.2, turned into the later shape. */
const SessionBoundEntry = ScheduleRecord.and(
  z.object({ sessionId: z.string(), status: z.enum(["active", "inactive"]), lastDelivery: Delivery.optional() }),
).transform(({ sessionId, status, lastDelivery, ...record }): ScheduleEntry => ({
  ...record,
  target: { kind: "session", sessionId },
  status: status === "active" ? "active" : "ended",
  lastDelivery: lastDelivery && { ...lastDelivery, targetSessionId: sessionId },
}));

/** Undefined if this DSH has no schedules. */
export function schedulesOf(rpc: Rpc, { schedules, schedulesHost }: HostCapabilities): HostSchedules | undefined {
  if (schedules) return schedulesHost ? withTargets(rpc) : boundToSessions(rpc);
}

function withTargets(rpc: Rpc): HostSchedules {
  const asRead = ({ id, updatedAt }: ScheduleEntry) => ({ id, expectedUpdatedAt: updatedAt ?? null });
  return {
    catalog: () => catalog(rpc, ScheduleEntry),
    history: ({ id }, page) => call(rpc, "history", { id, ...page }, DeliveryPage),
    create: (task) => call(rpc, "create", task, ScheduleEntry),
    update: (task, patch) => call(rpc, "edit", { ...asRead(task), action: "update", patch }, ScheduleEntry),
    delete: async (task) => void await call(rpc, "edit", { ...asRead(task), action: "delete" }, Deleted),
    run: (id) => call(rpc, "run", { id }, ScheduleEntry),
    deleteEnded: async () => (await call(rpc, "deleteInactive", undefined, z.object({ deleted: z.int() }))).deleted,
    limits: () => call(rpc, "deliveryLimits", undefined, z.object({ newSessionIntervalSeconds: z.number() })),
  };
}

function boundToSessions(rpc: Rpc): HostSchedules {
  const address = ({ id, target }: ScheduleEntry) => ({ id, sessionId: target.sessionId });
  const needsNewer = (what: string, instead: string) =>
    Promise.reject(new HostError("unsupported", `${what} needs DSH 0.2.2 or later. ${instead}`));
  return {
    async catalog() {
      const tasks = await catalog(rpc, SessionBoundEntry);
      return tasks.sort((a, b) => Number(b.status === "active") - Number(a.status === "active"));
    },
    history: (task, page) => call(rpc, "history", { ...address(task), ...page }, DeliveryPage),
    create: () => needsNewer("Making a task from a phone", "Ask the agent in the session to schedule it"),
    async update(task, { title, prompt, timing: change, target, active }) {
      if (target || active !== undefined || change?.kind === "after" || change?.kind === "rrule") {
        return needsNewer("This change", "Delete the task, and ask the agent to schedule another");
      }
      const request = { ...address(task), expected: ScheduleRecord.parse(task), title, prompt, change };
      const { record } = await call(rpc, "update", request, z.object({ record: ScheduleRecord }));
      return { ...record, target: task.target, status: task.status, lastDelivery: task.lastDelivery };
    },
    delete: async (task) => void await call(rpc, "delete", address(task), Deleted),
    run: () => needsNewer("Running a task now", "Send its prompt to the session"),
    deleteEnded: () => needsNewer("Deleting all ended tasks", "Delete them one by one"),
    limits: () => needsNewer("A task that makes sessions", "Schedule it in a session that exists"),
  };
}

/** A task of a kind that the bridge does not know is left out. */
async function catalog(rpc: Rpc, entry: z.ZodType<ScheduleEntry>): Promise<ScheduleEntry[]> {
  const tasks = await call(rpc, "catalog", undefined, z.array(entry.nullable().catch(null)));
  return tasks.filter((task) => task !== null);
}

async function call<T>(rpc: Rpc, method: string, request: object | undefined, returns: z.ZodType<T>): Promise<T> {
  const endpoint = `schedule/${method}`;
  // DSH does its work on tasks one piece at a time, so any call can wait for a run whose session has to be loaded.
  const value = await rpc.call(endpoint, { args: { request } }, { returns: z.unknown(), timeoutMs: PROMPT_TIMEOUT_MS });
  const refusal = Refusal.safeParse(value).data;
  if (!refusal) return expect(returns, value, endpoint);
  // The other codes are for input that DSH does not accept, such as a time in the past.
  const [kind, message] = REFUSALS.get(refusal.code) ?? ["invalid", refusal.message ?? refusal.code];
  throw new HostError(kind, message, refusal.code);
}
