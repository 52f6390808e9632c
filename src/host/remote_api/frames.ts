// Schemas for the items on the streams of DSH's Remote API. An item that the bridge has no use for fails to parse, and
// is skipped.
import * as z from "zod";
import { WireEvent } from "../events.ts";
import { QueueItems } from "../queues.ts";
import { HostJobs, HostSession, Projections, Question, Workspace } from "../schemas.ts";

const sessionId = z.string();
const archivedSessionIds = z.array(z.string());

/**
 * A session as DSH lists it. Its projections may come from a cache whose seqs are not the log's, so they get
 * `asOfSeq: -1`, which lets any other projections replace them.
 */
export const ListedSession = HostSession.extend({
  projections: Projections.pick({ values: true }).transform(({ values }) => ({ values, asOfSeq: -1 })).optional(),
});

export const Ready = z.object({ clientId: z.string(), host: z.object({ home: z.string() }) });

const emit = <E extends string, A extends z.ZodType>(event: E, args: A) => z.object({ event: z.literal(event), args });
/** DSH's word for an event that waits for a client's answer. */
const waterfall = <E extends string, R extends z.ZodType>(event: E, request: R) =>
  z.object({ event: z.literal(event), eventId: z.string(), agentId: sessionId, request });

const GoalActivation = z.object({ id: z.string(), revision: z.int(), activation: z.enum(["armed", "disarmed"]) });

/** From `$events`. */
export const HostEvent = z.union([
  z.object({ type: z.literal("cancel"), eventId: z.string() }).transform(({ eventId }) => ({
    event: "cancel" as const,
    eventId,
  })),
  z.discriminatedUnion("event", [
    emit("api-session/added", z.tuple([ListedSession], z.unknown())),
    emit("api-session/removed", z.tuple([sessionId], z.unknown())),
    emit("api-session/status", z.tuple([sessionId, z.boolean()], z.unknown())),
    emit("api-session/error", z.tuple([sessionId, z.string()], z.unknown())),
    emit("goal/activation-changed", z.tuple([z.object({ sessionId, goal: GoalActivation })], z.unknown())),
    emit("schedule/changed", z.unknown()),
    waterfall(
      "approval/request",
      z.object({ toolName: z.string(), callId: z.string().optional(), reason: z.string().optional().catch(undefined) }),
    ),
    waterfall("user-questions/request", z.object({ questions: z.array(Question) })),
  ]),
  z.object({ type: z.literal("emit"), event: z.string(), args: z.array(z.unknown()) })
    .transform(({ event: name, args }) => ({ event: "other" as const, name, args })),
]);
export type HostEvent = z.infer<typeof HostEvent>;

/** From `session/control`. Its baseline covers the sessions that DSH has loaded. */
export const ControlBaseline = z.object({
  value: z.object({
    projections: z.record(sessionId, Projections),
    queues: z.record(sessionId, QueueItems).catch({}),
    /** Before 0.1.7, as is the update below. */
    jobs: z.record(sessionId, HostJobs).catch({}),
  }),
});
const Update = z.object({ type: z.literal("projection"), sessionId, seq: z.int() });
export const ControlUpdate = z.union([
  z.object({ type: z.literal("queue"), sessionId, items: QueueItems }),
  z.object({ type: z.literal("jobs"), sessionId, jobs: HostJobs }),
  Update.extend({ changes: z.array(z.object({ key: z.string(), val: z.unknown() })) }),
  // Before 0.2.2 a frame has one change.
  Update.extend({ key: z.string(), value: z.unknown() })
    .transform(({ key, value: val, ...update }) => ({ ...update, changes: [{ key, val }] })),
]);

/** From `workspace/follow`. */
export const WorkspaceBaseline = z.object({ value: z.object({ items: z.array(Workspace), archivedSessionIds }) });
export const WorkspaceUpdate = z.discriminatedUnion("type", [
  z.object({ type: z.literal("upsert"), workspace: Workspace }),
  z.object({ type: z.literal("remove"), workspaceId: z.string() }),
  z.object({ type: z.literal("archived"), archivedSessionIds }),
]);

/** From `session/page` and `session/follow`. */
export const Records = z.object({
  records: z.array(z.object({ event: WireEvent }).nullable().catch(null)),
  hasMore: z.boolean(),
});
export type Records = z.infer<typeof Records>;

export const Snapshot = Records.extend({
  cursor: z.int(),
  header: z.object({ createdAt: z.number() }).optional().catch(undefined),
  projections: Projections.optional(),
  /** From 0.1.3. */
  assistantStream: z.object({ activeAttempt: z.object({ stream: z.array(z.unknown()) }).optional() }).optional(),
});
export type Snapshot = z.infer<typeof Snapshot>;

export const TextChunk = z.object({ type: z.enum(["text-delta", "reasoning-delta"]), text: z.string() });

export const FollowItem = z.discriminatedUnion("type", [
  z.object({ type: z.literal("event"), event: WireEvent }),
  z.object({
    type: z.literal("assistant-stream"),
    frame: z.discriminatedUnion("type", [
      z.object({ type: z.literal("start") }),
      z.object({ type: z.literal("chunk"), time: z.number(), chunk: TextChunk }),
      z.object({ type: z.literal("end") }),
    ]),
  }),
]);
