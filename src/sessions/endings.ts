import type { SessionEvent } from "../host/shapes.ts";
import { ENDINGS, stepOf } from "./steps.ts";

/** How a turn ended. One that the user cancelled is not `ok`, and has no `error`. */
export interface Ending {
  ok: boolean;
  error?: string | undefined;
  reply: string;
}

/** By session: when the turn began whose end has not been seen. It outlives the bridge, so that no end goes untold. */
export interface OpenTurns {
  readonly startedAt: ReadonlyMap<string, number>;
  /** Without `time`, closes the turn. */
  set(sessionId: string, time?: number): void;
}

/** Reads from the end of a session's log how the turn that began at `startedAt` ended. */
export function endingIn(events: SessionEvent[], startedAt: number): Ending {
  const steps = events.filter(({ time }) => time >= startedAt).flatMap((event) => stepOf(event) ?? []);
  const end = steps.findLast((step) => step.type === "turn-end");
  const last = steps.findLast((step) => step.type === "message")?.row;
  // A DSH that was killed may have logged nothing of the turn.
  if (!end) return { ok: false, error: ENDINGS.get("interrupted"), reply: "" };
  return { ok: end.ok, error: end.error?.text, reply: last?.role === "assistant" ? last.text ?? "" : "" };
}
