// Decides when a session has stopped running. If DSH failed to log the `turn/end` of the session's turn, this makes one
// up.
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { SessionEvent } from "./schemas.ts";

/**
 * DSH's streams are not ordered against each other, and `running: false` usually overtakes the end of the reply. So the
 * status is taken from `turn/start` and `turn/end`, and `running: false` counts only if no newer status arrives within
 * this time.
 */
const IDLE_GRACE_MS = SECOND;

/** What DSH reports, instead of logging `turn/end`, when a turn is cancelled before the model has begun to answer. */
const UNLOGGED_CANCEL = /"turn\/end" carries non-JSON/;

export class IdleDetector {
  readonly #clock: Clock;
  readonly #onStop: (sessionId: string, missingEnd?: SessionEvent) => void;
  /** For each session that is in a turn: the seq of its newest event. */
  readonly #lastSeqs = new Map<string, number>();
  readonly #failures = new Map<string, string>();
  readonly #idleTimers = new Map<string, Cancel>();

  constructor(clock: Clock, onStop: (sessionId: string, missingEnd?: SessionEvent) => void) {
    this.#clock = clock;
    this.#onStop = onStop;
  }

  /** For a session that was already running when the connection opened. */
  join(sessionId: string, log: SessionEvent[]): void {
    this.#lastSeqs.set(sessionId, log.at(-1)?.seq ?? -1);
  }

  event(sessionId: string, { type, seq }: SessionEvent): void {
    if (type === "turn/end") this.#lastSeqs.delete(sessionId);
    else if (type === "turn/start" || this.#lastSeqs.has(sessionId)) this.#lastSeqs.set(sessionId, seq);
  }

  failure(sessionId: string, message: string): void {
    this.#failures.set(sessionId, message);
  }

  status(sessionId: string, running: boolean): void {
    const failure = this.#failures.get(sessionId);
    this.#failures.delete(sessionId);
    this.#idleTimers.get(sessionId)?.();
    this.#idleTimers.delete(sessionId);
    if (!running) {
      this.#idleTimers.set(
        sessionId,
        this.#clock.after(IDLE_GRACE_MS, () => this.#stop(sessionId, failure)),
      );
    }
  }

  cancelAll(): void {
    for (const cancel of this.#idleTimers.values()) cancel();
  }

  #stop(sessionId: string, message: string | undefined): void {
    const lastSeq = this.#lastSeqs.get(sessionId);
    this.#idleTimers.delete(sessionId);
    this.#lastSeqs.delete(sessionId);
    // If DSH reported no failure, its own `turn/end` is only late, and none is made up.
    if (lastSeq === undefined || message === undefined) return this.#onStop(sessionId);
    const reason = UNLOGGED_CANCEL.test(message)
      ? { kind: "aborted", reason: { kind: "user" } }
      : { kind: "error", error: { message } };
    this.#onStop(sessionId, { type: "turn/end", seq: lastSeq + 1, time: this.#clock.now(), data: { reason } });
  }
}
