// Schemas for what a client may send to each endpoint of the Remote API. As in DSH, argument names are exact, but
// unknown fields inside an argument are dropped silently.
import { z } from "zod";

const [string, number, flag] = [z.string(), z.number(), z.boolean().optional()];
const id = string.min(1);
const sessionId = string;
const mediaType = z.enum(["image/png", "image/jpeg", "image/webp", "image/gif"]);
const FEEDBACK_CATEGORIES = [
  "task-result",
  "instruction-following",
  "product-interaction",
  "service-stability",
  "resource-cost",
  "security-privacy-permission",
  "other",
];
const request = (fields) => ({ request: z.object(fields) });

/** For each endpoint, the schema of each argument. */
export function argumentsOf(current, schedules) {
  const since = (fields) => current ? fields : {};
  const address = z.union([
    z.object({ kind: z.literal("session"), sessionId }),
    z.object({
      kind: z.literal("subagent"),
      parentSessionId: string,
      childSessionId: string,
      mode: z.enum(["one-shot", "continuable", ...current ? ["unknown"] : []]),
    }),
  ]);
  const window = {
    address,
    maxMessages: number.optional(),
    ...since({ turnWindow: z.object({ minMessages: number, minTurns: number }).optional() }),
  };
  const page = request({ ...window, throughSeq: current ? number.optional() : number, beforeSeq: number.optional() });
  const image = z.object({ mediaType, data: string, name: string.optional() });
  const imagePart = image.extend({ type: z.literal("image") });
  const part = z.union([z.object({ type: z.literal("text"), text: string }), imagePart]);
  const submitted = z.union([imagePart, z.object({ type: z.literal("file"), receiptId: string })]);
  const action = z.union([
    z.object({ kind: z.enum(["remove", "steer"]) }),
    z.object({ kind: z.literal("edit"), content: z.array(z.looseObject({ type: string })) }),
  ]);
  const attachment = z.object({
    attachmentId: string,
    mediaType,
    bytes: number,
    width: number,
    height: number,
    name: string.optional(),
    originalDimensions: z.object({ width: number, height: number }).optional(),
  });
  const optional = string.optional();
  const goal = { agentId: sessionId, ref: z.object({ id: string, revision: number }) };
  const maxGoalRounds = number.optional();
  const child = { childSessionId: string };
  const childOfParent = { ...child, parentSessionId: string, mode: z.literal("continuable") };
  return {
    "$events": {},
    "session/control": {},
    "session/follow": request({ ...window, ...since({ activate: flag, assistantStream: z.literal(true).optional() }) }),
    "session/list": { _request: z.object({ cursor: optional }) },
    "session/page": page,
    ...since({ "session/events": page, "session/projections": request({ sessionId }) }),
    "session/create": request({ workspaceId: optional, cwd: optional, sessionId: optional, agentPreset: optional }),
    "session/rename": request({ sessionId, title: string }),
    "session/prompt": request({
      requestId: string,
      sessionId,
      mode: z.enum(["queue", "steer"]),
      content: z.array(part),
      clientTimeZone: optional,
    }),
    "session/updateQueue": request({ sessionId, itemId: string, action }),
    "session/cancel": request({ sessionId }),
    "session/attachment": request({ sessionId, ...current ? { attachment } : { attachmentId: string } }),
    "session/fork": request({ sessionId, atSeq: number.optional(), ...since({ allowMigration: flag }) }),
    "session/modelCatalog": {},
    "session/selectModel": request({ sessionId, provider: string, model: string, reasoningEffort: optional }),
    "workspace/follow": {},
    "workspace/create": request({ path: string }),
    "workspace/rename": request({ workspaceId: string, title: string }),
    "workspace/archiveSession": request({ sessionId, ...since({ stopActivity: flag }) }),
    "directoryPicker/list": { path: optional },
    "directoryPicker/pick": {},
    "skills/list": request({ sessionId }),
    "commands/list": { agentId: sessionId },
    "commands/execute": {
      agentId: sessionId,
      line: string,
      ...current ? { submittedAttachments: z.array(submitted) } : { images: z.array(image) },
    },
    "agentPresets/list": {},
    "fileReferences/list": { agentId: sessionId, query: string },
    "sessionReferenceResolver/candidates": { agentId: sessionId, query: string },
    "goals/create": { agentId: sessionId, ...request({ objective: string, maxGoalRounds }) },
    "goals/edit": { ...goal, ...request({ objective: optional, maxGoalRounds }) },
    "goals/pause": goal,
    "goals/resume": goal,
    "goals/complete": goal,
    "goals/clear": goal,
    "subagents/prompt": request({
      requestId: string,
      ...current ? { ...child, delivery: z.enum(["queue", "steer"]) } : childOfParent,
      content: z.array(part),
      clientTimeZone: optional,
    }),
    ...current ? { "subagents/interruptByUser": child } : { "subagents/interruptByParent": childOfParent },
    ...since({
      "job/list": request({ sessionId }),
      "job/follow": request({ sessionId: optional, jobId: string, from: number.optional() }),
      "job/kill": request({ sessionId, jobId: string }),
      "workspace/unarchiveSession": request({ sessionId }),
      "fileUploads/upload": { agentId: sessionId, ...request({ data: string, name: optional }) },
      "permissionPresets/catalog": {},
      "sessionFeedback/record": request({
        sessionId,
        text: optional,
        category: z.enum(FEEDBACK_CATEGORIES).optional(),
      }),
    }),
    ...schedules && scheduleArguments(schedules),
  };
}

/** `schedule/list` is left out. It is a part of the catalog, in a shape that differs between the two forms. */
function scheduleArguments(form) {
  const optional = string.optional();
  const timeOfDay = z.object({ time: string, time_zone: string });
  const timing = (kind, fields) => z.object({ kind: z.literal(kind), ...fields });
  const changes = [
    timing("at", { at: z.union([string, timeOfDay.extend({ date: string })]) }),
    timing("every", { every_seconds: number }),
    timing("daily", { daily: timeOfDay }),
    timing("weekly", { weekly: timeOfDay.extend({ weekdays: z.array(number) }) }),
    timing("cron", { cron: z.object({ expression: string, time_zone: string }) }),
  ];
  const page = { limit: z.int().min(1).max(100), before: optional };
  if (form === "0.1.7") {
    const task = { sessionId, id: string };
    const content = { title: optional, prompt: optional, change: z.union(changes).optional() };
    return {
      "schedule/catalog": {},
      "schedule/history": request({ ...task, ...page }),
      "schedule/delete": request(task),
      "schedule/update": request({ ...task, ...content, expected: z.looseObject({ id: string, kind: string }) }),
    };
  }
  const create = z.object({ cwd: optional, agentPreset: optional }).optional();
  const task = z.object({
    title: string,
    prompt: string,
    timing: z.union([...changes, timing("after", { after_seconds: number }), timing("rrule", { rrule: string })]),
    target: z.union([
      z.object({ kind: z.literal("session"), sessionId }),
      z.object({ kind: z.enum(["new_once", "new"]), create }),
    ]).optional(),
  });
  const edit = z.object({ id: string, expectedUpdatedAt: string.nullish() });
  const update = edit.extend({ action: z.literal("update"), patch: task.partial().extend({ active: flag }) });
  return {
    "schedule/catalog": {},
    "schedule/view": request({ id: string }),
    "schedule/history": request({ id: string, ...page }),
    "schedule/create": { request: task },
    "schedule/edit": { request: z.union([update, edit.extend({ action: z.literal("delete") })]) },
    "schedule/run": request({ id: string }),
    "schedule/deleteInactive": {},
    "schedule/deliveryLimits": {},
  };
}

export const ENVELOPE = z.object({
  type: z.literal("client-request"),
  rpcId: string,
  method: string,
  payload: z.unknown().optional(),
});

export const PAYLOAD = z.strictObject({ args: z.record(string, z.unknown()) });

export const EVENT_RESULT = z.strictObject({
  clientId: id,
  eventId: id,
  outcome: z.union([
    z.strictObject({ kind: z.literal("next") }),
    z.strictObject({ kind: z.literal("result"), value: z.json().optional() }),
    z.strictObject({
      kind: z.literal("rejected"),
      error: z.strictObject({ name: id, message: string, code: string.optional(), details: z.json().optional() }),
    }),
  ]),
});

/** What a client may send on the stream socket. */
export function clientFrame(current) {
  const frame = (type, fields) => z.strictObject({ type: z.literal(type), streamId: id, ...fields });
  const uplink = [frame("item", { value: z.json().optional() }), frame("end")];
  return z.union([frame("open", { endpoint: id, payload: z.json() }), frame("cancel"), ...current ? uplink : []]);
}
