// Event frames are the numbered frames that the bridge sends unasked when something changes. This file encodes them,
// says which scope each needs, and merges those that carry consecutive pieces of a streaming reply.
import type { Scope } from "../../protocol/constants.ts";
import type { EventPayloads } from "../../protocol/frames.ts";
import type { LiveEvent } from "../../protocol/objects.ts";
import { scopeOfNotice } from "../../push/recipients.ts";
import { encodeFrame } from "../connection/encoding.ts";

/** The scope that a device needs to get each event frame, live or replayed. A type without a row cannot be sent. */
const EVENT_SCOPES: { [T in keyof EventPayloads]: (payload: EventPayloads[T]) => Scope } = {
  "s2c.sessions.delta": () => "sessions.read",
  "s2c.session.event": () => "sessions.read",
  "s2c.session.queue": () => "sessions.read",
  "s2c.skills.changed": () => "sessions.read",
  "s2c.commands.changed": () => "sessions.read",
  "s2c.schedule.changed": () => "sessions.read",
  "s2c.pending.approval": () => "interactions.respond",
  "s2c.pending.question": () => "interactions.respond",
  "s2c.pending.cleared": () => "interactions.respond",
  "s2c.notify": scopeOfNotice,
};

/** A frame that is encoded once for every phone and for replay, with the facts that decide who gets it. */
export interface EventFrame {
  seq: number;
  scope: Scope;
  /** Unset in the replay buffer if the frame was too large to keep. A cursor from before it cannot be resumed. */
  frame?: Uint8Array | undefined;
  /** Set if it goes only to those who watch this session. */
  sessionId?: string;
  /** For `s2c.session.event`: the kind of event, and its seq within the session, which is not the frame's `seq`. */
  live?: Pick<LiveEvent, "kind" | "seq">;
  /** For a delta: the piece of text that it adds to a streaming reply. */
  text?: string;
  /** Set if the frame was made for one connection. Only that device gets it in a replay. */
  deviceId?: string;
  /** For a notice: the devices that had its session open, and so were not told. */
  viewers?: string[];
}

export function encodeEvent<T extends keyof EventPayloads>(
  type: T,
  payload: EventPayloads[T],
  at: { seq: number; ts: number },
): EventFrame {
  const frame = encodeFrame({ type, seq: at.seq, ts: at.ts, payload });
  return { seq: at.seq, scope: EVENT_SCOPES[type](payload), frame };
}

/**
 * Whether both are deltas of the same text. Callers merge only adjacent frames, so any seq is still an exact cursor.
 */
export function canMerge(earlier: EventFrame | undefined, { sessionId, live, text }: EventFrame): boolean {
  return !!earlier?.text && !!text && earlier.sessionId === sessionId && earlier.live?.kind === live?.kind &&
    earlier.live?.seq === live?.seq;
}

/** Encodes the last frame of a run of deltas again, with the merged `text` of the whole run. */
export function withText(frame: Uint8Array, text: string): Uint8Array {
  const envelope = JSON.parse(new TextDecoder().decode(frame));
  envelope.payload.data.text = text;
  return encodeFrame(envelope);
}
