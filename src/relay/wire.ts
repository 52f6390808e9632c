// DSH Remote Bridge protocol v1, in which a phone reaches a desktop (a computer that runs DSH) through a relay server.
// This file has what the relay and the desktop's connector share: constants, error codes and the schemas of the frames.
import type { Buffer } from "node:buffer";
import * as z from "zod";
import { type JsonLimits, readJson } from "../runtime/json.ts";
import { oneLine } from "../runtime/text.ts";

export const PROTOCOL_VERSION = 1;
export const ATTACH_PATH = "/api/v1/attach";
export const EVENTS_PATH = "/api/v1/events";
/** A link is dead after this many heartbeat intervals in which nothing arrives. */
export const SILENT_HEARTBEATS = 2.5;

/** A connector does not dial again after these. */
export const CLOSE = { replaced: 4001, protocol: 4400, unauthorized: 4401 } as const;
/** Apps and connectors dial again after this. */
export const TRY_AGAIN = 1013;

export const CAPABILITIES = ["ops", "events", "approvals"] as const;
export type Capability = typeof CAPABILITIES[number];

export const OPS = [
  "harness.info",
  "session.list",
  "session.page",
  "session.follow",
  "session.prompt",
  "session.cancel",
  "session.create",
  "session.selectModel",
  "userQuestions.answer",
  "fileUploads.upload",
  "model.catalog",
  "workspace.archiveSession",
  "workspace.unarchiveSession",
] as const;
export type Op = typeof OPS[number];
export const STREAM_OP = "session.follow";

export type Topic =
  | "session.event"
  | "session.status"
  | "session.activity"
  | "approval.ask"
  | "question.ask"
  | "approval.settled"
  | "device.status";

export type SettledBy = "phone" | "timeout" | "cancelled" | "link_lost" | "desktop";

/** Every error code, with the status that the relay gives it. */
export const STATUSES = {
  bad_args: 400,
  remote_error: 400,
  pair_not_ready: 400,
  unauthorized: 401,
  session_not_allowed: 403,
  not_found: 404,
  unknown_device: 404,
  unknown_ask: 404,
  cancelled: 409,
  payload_too_large: 413,
  device_busy: 429,
  rate_limited: 429,
  gateway_internal: 500,
  op_not_supported: 501,
  link_lost: 503,
  device_offline: 503,
  too_slow: 503,
  messages_lost: 503,
  relay_unavailable: 503,
  timeout: 504,
} as const;
export type ErrorCode = keyof typeof STATUSES;

/** The relay's own times are whole Unix seconds: the app cannot parse a fraction. */
export function toSeconds(ms: number): number {
  return Math.floor(ms / 1000);
}

export const Failure = z.object({ code: z.string(), message: z.string().default("") });
export type Failure = z.infer<typeof Failure>;

/** An error whose code and message may be sent to the phone. */
export class V1Error extends Error {
  override readonly name = "V1Error";
  readonly failure: Failure;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.failure = { code, message };
  }

  /** The HTTP status. A code that this release does not know counts as a server error. */
  get status(): number {
    return Object.hasOwn(STATUSES, this.failure.code) ? STATUSES[this.failure.code as ErrorCode] : 500;
  }

  get envelope(): { ok: false; error: Failure } {
    return { ok: false, error: this.failure };
  }

  /** A desktop may use a code that this release does not know. */
  static from({ code, message }: Failure): V1Error {
    return new V1Error(code as ErrorCode, message);
  }
}

export const RELAY_FAULT: Failure = { code: "gateway_internal", message: "The relay failed; its log has the cause" };

export function parseArgs<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw new V1Error("bad_args", [error.issues[0]?.path.join("."), error.issues[0]?.message].filter(Boolean).join(": "));
}

/** Any JSON object, passed on without being copied. */
export const Fields = z.custom<Record<string, unknown>>(
  (value) => typeof value === "object" && value !== null && !Array.isArray(value),
  "Must be a JSON object",
).meta({ type: "object" });
export type Fields = z.infer<typeof Fields>;

/** A desktop's id is part of the relay's URL paths, and the app puts it there without escaping it. */
export const DesktopId = z.string().trim().regex(
  /^(?!\.\.?$)[^/\\?#%\p{C}]{1,128}$/u,
  "Must have 1 to 128 characters, and none of / \\ ? # %",
);

export const Filter = z.object({ sessionIds: z.array(z.string().max(256)).max(1024).nullish() });
export type Filter = z.infer<typeof Filter>;

/** A missing or empty list means every session, and an event that names no session always passes. */
export function passesFilter({ sessionIds }: Filter, sessionId: unknown): boolean {
  return !sessionIds?.length || typeof sessionId !== "string" || sessionId === "" || sessionIds.includes(sessionId);
}

export const Decision = z.object({
  decision: z.enum(["approved", "denied", "cancelled"]),
  answers: z.array(z.object({
    id: z.string(),
    selected: z.array(z.string()).default([]),
    custom: z.string().nullish().transform((custom) => custom ?? undefined),
  })).max(100).nullish().transform((answers) => answers ?? undefined),
});
export type Decision = z.infer<typeof Decision>;

const id = z.string();
const frame = <T extends string, S extends z.ZodRawShape>(t: T, shape: S) => z.object({ t: z.literal(t), ...shape });
const keepalives = [frame("ping", { id }), frame("pong", { id })] as const;

export const DesktopFrame = z.discriminatedUnion("t", [
  frame("hello", {
    v: z.number(),
    deviceId: z.string(),
    deviceName: z.string().default(""),
    platform: z.string().default(""),
    harness: Fields.default({}),
    // Not `z.array`, which would build a million error objects for a list of a million bad items.
    capabilities: z.custom<string[]>((list) => Array.isArray(list) && list.every((item) => typeof item === "string"))
      .default([]),
  }),
  frame("res", { id, ok: z.boolean(), value: z.unknown().optional(), error: Failure.nullish() }),
  frame("stream", {
    id,
    phase: z.enum(["open", "chunk", "end", "error"]),
    value: z.unknown().optional(),
    error: Failure.nullish(),
  }),
  frame("evt", { topic: z.string(), payload: Fields.default({}) }),
  ...keepalives,
]);
export type DesktopFrame = z.infer<typeof DesktopFrame>;

export const RelayFrame = z.discriminatedUnion("t", [
  // `askTtlSeconds` is our own addition: how long the relay keeps an ask that is not announced again.
  frame("welcome", { v: z.number(), askTtlSeconds: z.number().positive().optional().catch(undefined) }).loose(),
  frame("bye", { code: z.string().default(""), message: z.string().default("") }),
  frame("req", { id, op: z.string(), args: z.unknown().optional(), deadlineMs: z.number().nullish() }),
  frame("cancel", { id }),
  frame("sub", { id, topics: z.array(z.string()), args: Filter.nullish() }),
  frame("unsub", { id }),
  frame("approval", { askId: id, ...Decision.shape }),
  ...keepalives,
]);
export type RelayFrame = z.infer<typeof RelayFrame>;

/** What a phone sends on the events socket. */
export const PhoneFrame = z.discriminatedUnion("t", [
  frame("sub", {
    id: id.min(1).max(256),
    deviceId: z.string(),
    topics: z.array(z.string().max(64)).min(1).max(64),
    args: Filter.nullish(),
  }),
  frame("unsub", { id }),
  frame("ping", { id: z.union([id, z.number()]).nullish() }),
]);
export type PhoneFrame = z.infer<typeof PhoneFrame>;

type UnparsedFrame<T> = { t: T; message: string; id?: unknown };

/**
 * Parses a frame, or says why it could not. An `unknown` type comes from a newer peer and is to be ignored. An
 * `excessive` frame may be valid, but exceeds the JSON limits. Any other failure is `broken`.
 */
export function parseFrame<F extends typeof DesktopFrame | typeof RelayFrame | typeof PhoneFrame>(
  schema: F,
  bytes: Buffer,
  limits?: JsonLimits,
): z.infer<F> | UnparsedFrame<"unknown"> | UnparsedFrame<"excessive"> | UnparsedFrame<"broken"> {
  const { value, excess } = readJson(bytes, limits);
  const { t: type, id } = Fields.safeParse(value).data ?? {};
  if (typeof type !== "string") return { t: "broken", message: 'A frame must be a JSON object with a string "t"' };
  if (!schema.options.some(({ shape }) => shape.t.value === type)) {
    return { t: "unknown", id, message: `There is no frame "${oneLine(type, 40)}"` };
  }
  if (excess) return { t: "excessive", id, message: `A ${type} frame was not read. ${excess}` };
  const { data, error } = schema.safeParse(value);
  if (!error) return data as z.infer<F>;
  return { t: "broken", id, message: `The field ${error.issues[0]?.path.join(".")} of a ${type} frame is not valid` };
}
