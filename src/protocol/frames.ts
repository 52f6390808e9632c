// The frames of protocol v2 that the bridge sends, other than the replies in requests.ts, and the union of all of them.
// All are DeepPilot's, except for the fields marked "Our extension".
import type { ErrorCode } from "./constants.ts";
import type { Challenge, Welcome } from "./login.ts";
import type { LiveEvent, Notice, PendingApproval, PendingQuestion, Queue, SessionSummary } from "./objects.ts";
import type { ReplyPayload, ReplyType, RequestType } from "./requests.ts";
import type { StreamDelta } from "./streams.ts";

/**
 * Event frames, which the spec calls pushes. They tell of a change, and carry a `seq`. All but `skills.changed` and
 * `commands.changed` are replayed after a drop.
 */
export interface EventPayloads {
  "s2c.sessions.delta": {
    upserted: SessionSummary[];
    removedIds: string[];
    /**
     * Our extension: all the archived sessions that run or wait for an answer. Sent only when that list has changed.
     */
    archivedActive?: SessionSummary[];
    /** Our extension: the bridge has lost its connection to DSH. A resync follows when DSH is back. */
    dataPlane?: false;
  };
  "s2c.session.event": { sessionId: string } & LiveEvent;
  "s2c.session.queue": Queue;
  "s2c.session.resources.changed": { sessionId: string; sourceSeq: number };
  /** This and the next go only to connections that have read a list of skills or commands. */
  "s2c.skills.changed": { sessionId: string | undefined };
  "s2c.commands.changed": { sessionId: string | undefined };
  /** Also sent when DSH is back, since tasks may have run meanwhile. */
  "s2c.schedule.changed": Record<string, never>;
  "s2c.pending.approval": PendingApproval;
  "s2c.pending.question": PendingQuestion;
  "s2c.pending.cleared": { requestId: string };
  "s2c.notify": Notice & { hostAudience: string };
}

/** Frames that belong to one connection, and have no `seq`. One that answers a request repeats its `id`. */
export interface ConnectionPayloads {
  "s2c.auth.challenge": Challenge;
  "s2c.welcome": Welcome;
  "s2c.resume.done": Record<string, never>;
  "s2c.resync": { reason: "gap" };
  "s2c.pong": { serverTime: number };
  "s2c.error": { code: ErrorCode; message: string };
  "s2c.session.delta": { sessionId: string } & StreamDelta;
  /** A session's present prompt queue, which is sent after its tail. */
  "s2c.session.queue": Queue;
  "s2c.session.attachment.chunk": Chunk;
  "s2c.session.export.chunk": Chunk;
  "s2c.file.chunk": { transferId: string; offset: number; data?: string };
}

/** A part of a file. In a binary frame its bytes follow the envelope. Otherwise they are in `data`, as base64. */
interface Chunk {
  index: number;
  data?: string;
}

type FramesOf<Payloads> = { [T in keyof Payloads]: { type: T; payload: Payloads[T] } }[keyof Payloads];
type ReplyFrame = { [T in RequestType]: { type: NonNullable<ReplyType<T>>; payload: ReplyPayload<T> } }[RequestType];

/** Any frame from the bridge. Testing its `type` narrows its `payload`. */
export type ServerFrame =
  & (FramesOf<EventPayloads> | FramesOf<ConnectionPayloads> | ReplyFrame)
  & { id?: string; seq?: number };
