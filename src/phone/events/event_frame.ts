// Event frames are the numbered frames that the bridge sends unasked when something changes. This file encodes them,
// says which scopes each needs, and merges those that carry consecutive pieces of a streaming reply.
import { type Scope, SCOPES } from "../../protocol/constants.ts";
import type { EventPayloads } from "../../protocol/frames.ts";
import type { StreamDelta } from "../../protocol/streams.ts";
import { scopeOfNotice } from "../../push/recipients.ts";
import { encodeFrame } from "../connection/encoding.ts";

const READ: Scope[] = ["sessions.read"];
const RESPOND: Scope[] = ["interactions.respond"];

/** The scopes that a device needs to get each event frame, live or replayed. A type without a row cannot be sent. */
const EVENT_SCOPES: { [T in keyof EventPayloads]: (payload: EventPayloads[T]) => readonly Scope[] } = {
  "s2c.sessions.delta": () => READ,
  "s2c.session.event": () => READ,
  "s2c.session.queue": () => READ,
  "s2c.session.resources.changed": () => READ,
  "s2c.skills.changed": () => READ,
  "s2c.commands.changed": () => READ,
  // All of them together stand for `schedule.manage`.
  "s2c.schedule.changed": () => SCOPES,
  "s2c.pending.approval": () => RESPOND,
  "s2c.pending.question": () => RESPOND,
  "s2c.pending.cleared": () => RESPOND,
  "s2c.notify": (notice) => [scopeOfNotice(notice)],
};

/** A frame that is encoded once for every phone and for replay, with the facts that decide who gets it. */
export interface EventFrame {
  seq: number;
  scopes: readonly Scope[];
  /** Unset in the replay buffer if the frame was too large to keep. A cursor from before it cannot be resumed. */
  frame?: Uint8Array | undefined;
  /** Set if it goes only to those who watch this session. */
  sessionId?: string;
  /** For a change to a row: its kind, and its seq within the session, which is not the frame's `seq`. */
  live?: { kind: string; seq: number };
  /** It is a delta event, and so not for a connection that reads streams. */
  isDeltaEvent?: true;
  /** It was made for one connection by its `SentStreams`, and its `seq` means nothing. */
  isStreamDelta?: true;
  /** What the DeepPilot apps get in place of `frame`. */
  frameForApps?: Uint8Array | undefined;
  /** For a delta: the piece of text that it adds to a streaming reply. */
  text?: string;
  /** Set if the frame was made for one connection. Only that device gets it in a replay. */
  deviceId?: string;
  /** For a notice: the devices that had its session open, and so were not told. */
  viewers?: string[];
  /** For a notice: its `notificationId`. */
  noticeId?: string;
  /** It is the card of an approval or a question. */
  isAsk?: true;
  /** For a card, and for its clearing: the ask's `requestId`. */
  askId?: string;
  /** Set on a copy that renumbering.ts has made: the seq that it had first, and that of the first copy made with it. */
  originalSeq?: number;
  firstCopySeq?: number;
}

export function encodeEvent<T extends keyof EventPayloads>(
  type: T,
  payload: EventPayloads[T],
  at: { seq: number; ts: number },
): EventFrame {
  const frame = encodeFrame({ type, seq: at.seq, ts: at.ts, payload });
  const event: EventFrame = { seq: at.seq, scopes: EVENT_SCOPES[type](payload), frame };
  if (type === "s2c.pending.approval" || type === "s2c.pending.question") event.isAsk = true;
  if (type.startsWith("s2c.pending.") && "requestId" in payload) event.askId = payload.requestId;
  if ("notificationId" in payload) event.noticeId = payload.notificationId;
  return event;
}

/** A frame of a stream has no number on the wire, and is never replayed. But it keeps its place among event frames. */
export function encodeStreamDelta(sessionId: string, delta: StreamDelta, ts: number): EventFrame {
  const { kind, rowSeq, text } = delta;
  const frame = encodeFrame({ type: "s2c.session.delta", ts, payload: { sessionId, ...delta } });
  const event: EventFrame = { seq: 0, scopes: READ, frame, sessionId, text, isStreamDelta: true };
  // A tail that has the reply's row makes its deltas needless. Its end is not, as the app may show a part of it.
  if (kind !== "stream.end") event.live = { kind, seq: rowSeq };
  return event;
}

/** Whether both are deltas of the same text. */
export function canMerge(earlier: EventFrame | undefined, { sessionId, live, text }: EventFrame): boolean {
  return !!earlier?.text && !!text && earlier.sessionId === sessionId && earlier.live?.kind === live?.kind &&
    earlier.live?.seq === live?.seq;
}

/** Encodes the last frame of a run of deltas again, with the merged `text` of the whole run. */
export function withText(frame: Uint8Array, text: string): Uint8Array {
  const envelope = decode(frame);
  (envelope.payload.data ?? envelope.payload).text = text;
  return encodeFrame(envelope);
}

export function withSeq(event: EventFrame, seq: number): EventFrame {
  const encodeAgain = (frame?: Uint8Array) => frame && encodeFrame({ ...decode(frame), seq });
  return { ...event, seq, frame: encodeAgain(event.frame), frameForApps: encodeAgain(event.frameForApps) };
}

function decode(frame: Uint8Array) {
  return JSON.parse(new TextDecoder().decode(frame));
}
