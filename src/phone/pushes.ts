import { Buffer } from "node:buffer";
import { scopeOfNotice } from "../push/recipients.ts";
import type { LiveEvent } from "../sessions/views.ts";
import { PROTOCOL_VERSION, type Pushes, type Scope } from "./wire.ts";

/** The scope that a device needs to get each push, live or replayed. A type without a row cannot be sent. */
const PUSH_SCOPES: { [T in keyof Pushes]: (payload: Pushes[T]) => Scope } = {
  "s2c.sessions.delta": () => "sessions.read",
  "s2c.session.event": () => "sessions.read",
  "s2c.pending.approval": () => "interactions.respond",
  "s2c.pending.question": () => "interactions.respond",
  "s2c.pending.cleared": () => "interactions.respond",
  "s2c.notify": scopeOfNotice,
};

/** A sequenced frame, encoded once for every phone and for replay, with what decides who gets it. */
export interface Push {
  seq: number;
  scope: Scope;
  /** Unset in the ring for a frame that was too large to keep. A replay cannot cross it. */
  frame?: Uint8Array | undefined;
  /** A session event goes to those who watch its session. */
  event?: { sessionId: string; kind: LiveEvent["kind"]; seq: number };
  /** Set if the frame was made for one connection. Only that device gets it in a replay. */
  deviceId?: string;
  /** For a notice: the devices that had its session open, and so were not told. */
  viewers?: string[];
}

export function encodePush<T extends keyof Pushes>(type: T, payload: Pushes[T], at: { seq: number; ts: number }): Push {
  return { seq: at.seq, scope: PUSH_SCOPES[type](payload), frame: encodeFrame({ type, ...at, payload }) };
}

export function encodeFrame(
  envelope: { type: string; id?: string | undefined; ts: number; payload: object },
): Uint8Array {
  return Buffer.from(JSON.stringify({ v: PROTOCOL_VERSION, ...envelope }));
}
