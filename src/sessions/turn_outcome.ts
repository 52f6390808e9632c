// A turn can end while the bridge is stopped or has lost DSH. This defines what is stored about turns so that such an
// end is noticed, and reads from the log how the turn ended.
import type { SessionEvent } from "../host/schemas.ts";
import { FAILURE_CAUSES } from "../protocol/failures.ts";
import { EventParser } from "./log_events.ts";

/** How a turn ended. One that the user cancelled is not `ok`, and has no `error`. */
export interface TurnOutcome {
  ok: boolean;
  error?: string | undefined;
  reply: string;
  /** For an end that was missed: the session's goal was blocked straight after it, and that was missed too. */
  wasLastRound?: true;
}

/** A map from session id to a time, which is stored and so survives a restart of the bridge. */
export interface SessionTimes {
  readonly times: ReadonlyMap<string, number>;
  /** Without `time`, forgets the session. */
  set(sessionId: string, time?: number): void;
}

export interface StoredTurns {
  /** The start time of each turn whose end has not been seen yet, so that an end that was missed can be announced. */
  open: SessionTimes;
  /** Since when the end of an open turn has gone unannounced because background work was running. */
  held: SessionTimes;
  /** When the last turn failed. DSH's list of sessions does not say how a turn ended. */
  failed: SessionTimes;
}

/** Reads from the end of a session's log how the turn that began at `startedAt` ended, or a later one if there is any. */
export function turnOutcomeIn(events: SessionEvent[], startedAt: number): TurnOutcome {
  const parser = new EventParser();
  const since = events.filter(({ time }) => time >= startedAt).flatMap((event) => parser.parse(event) ?? []);
  const turn = since.slice(since.findLastIndex(({ type }) => type === "turn-start") + 1);
  const end = turn.findLast((parsed) => parsed.type === "turn-end");
  const last = turn.flatMap((parsed) => parsed.type === "message" ? parsed.row : []).findLast(({ role }) =>
    role !== "system"
  );
  // A DSH that was killed may have logged nothing of the turn.
  if (!end) return { ok: false, error: FAILURE_CAUSES.dshStopped, reply: "" };
  const isBlocked = turn.slice(turn.indexOf(end)).some((it) => it.type === "goal-change" && it.operation === "block");
  return {
    ok: end.ok,
    error: end.error?.text,
    reply: last?.role === "assistant" ? last.text ?? "" : "",
    ...isBlocked && { wasLastRound: true },
  };
}
