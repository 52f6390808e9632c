// Decides when a person is told that a session's work has ended. That is not at the end of every turn: a goal takes many
// turns, and a job or a subagent can run on after the turn that started it.
import type { SessionEvent } from "../host/schemas.ts";
import { FAILURE_CAUSES } from "../protocol/failures.ts";
import type { Goal } from "../protocol/goals.ts";
import type { Notice } from "../protocol/objects.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Catalog } from "./catalog.ts";
import { completionNotice, errorNotice, goalNotice } from "./notices.ts";
import { jobsOf } from "./summary.ts";
import { type SessionTimes, type TurnOutcome, turnOutcomeIn } from "./turn_outcome.ts";

/**
 * The end of background work usually starts another turn, whose end is then the one to announce. If none has started
 * within this time, the notice that was held back is sent.
 */
const NEXT_TURN_MS = 3 * SECOND;
/** DSH starts a goal's next round as soon as it has written the last one to disk. */
const NEXT_ROUND_MS = 15 * SECOND;

interface EndNoticesOptions {
  catalog: Catalog;
  clock: Clock;
  /** A turn stays in here until its end has been announced, so that a restart loses no notice that was held back. */
  openTurns: SessionTimes;
  heldTurns: SessionTimes;
  emit(notice: Notice): void;
}

export class EndNotices {
  readonly #options: EndNoticesOptions;
  /** By session: the last reply of a turn that has ended while background work runs, or that a round should follow. */
  readonly #held = new Map<string, { reply: string; awaitsRound?: true; cancel?: Cancel | undefined }>();
  #connectedAt = 0;

  constructor(options: EndNoticesOptions) {
    this.#options = options;
  }

  /** Call it whenever a connection to DSH starts or ends. */
  reset(): void {
    for (const sessionId of this.#held.keys()) this.#drop(sessionId);
    this.#connectedAt = this.#options.clock.now();
  }

  turnStarted(sessionId: string, time: number): void {
    this.#drop(sessionId);
    this.#options.openTurns.set(sessionId, time);
    this.#options.heldTurns.set(sessionId);
  }

  /** For a session whose end is no longer worth announcing, or has been announced. */
  forget(sessionId: string): void {
    this.#drop(sessionId);
    this.#options.openTurns.set(sessionId);
    this.#options.heldTurns.set(sessionId);
  }

  /** How the work that began at `startedAt` has ended unseen, by the newest events of its log. */
  missedOutcome(sessionId: string, events: SessionEvent[], startedAt: number): TurnOutcome {
    const { catalog, heldTurns } = this.#options;
    const heldAt = heldTurns.times.get(sessionId);
    // Background work that ends by itself leaves a trace: a job stays in DSH's list, and a subagent starts a turn.
    const hasTrace = heldAt === undefined || catalog.hasBackgroundWork(sessionId) ||
      jobsOf(catalog.familyOf(sessionId)).length > 0 ||
      events.some(({ type, time }) => type === "turn/end" && time > heldAt);
    return hasTrace ? turnOutcomeIn(events, startedAt) : { ok: false, error: FAILURE_CAUSES.backgroundLost, reply: "" };
  }

  turnEnded(sessionId: string, { ok, error, reply, wasLastRound }: TurnOutcome): void {
    const { catalog, heldTurns, clock } = this.#options;
    const { goal, expectsRound, isTurnForGoal } = catalog.goalStateOf(sessionId);
    const blocked = wasLastRound && goal?.phase === "blocked" && goal;
    const isFinished = ok && !isTurnForGoal && !blocked;
    this.#drop(sessionId);
    if (ok && expectsRound) return this.#awaitNextRound(sessionId, reply);
    if (isFinished && catalog.hasBackgroundWork(sessionId)) {
      this.#held.set(sessionId, { reply });
      return heldTurns.set(sessionId, clock.now());
    }
    if (error) this.#announce(sessionId, (subject) => errorNotice(subject, error));
    else if (blocked) this.#announce(sessionId, (subject) => goalNotice(subject, blocked));
    else if (isFinished) this.#announce(sessionId, (subject) => completionNotice(subject, reply));
    this.forget(sessionId);
  }

  /** Call it when a job or a subagent of a top-level session has started or stopped. */
  backgroundChanged(sessionId: string): void {
    const held = this.#held.get(sessionId);
    if (!held || held.awaitsRound) return;
    held.cancel?.();
    const end = () => this.turnEnded(sessionId, { ok: true, reply: held.reply });
    held.cancel = this.#options.clock.after(NEXT_TURN_MS, end);
  }

  goalChanged(sessionId: string, before: Goal | null | undefined, goal: Goal | null | undefined): void {
    const { catalog } = this.#options;
    if (this.#held.get(sessionId)?.awaitsRound && goal?.phase !== "active") this.forget(sessionId);
    const hasEnded = goal?.phase === "complete" || goal?.phase === "blocked";
    if (!hasEnded || goal.id !== before?.id || goal.phase === before.phase) return;
    // DSH's list can hold an old copy of a goal, so a change that is only now seen may have been made long ago.
    if (goal.updatedAt < this.#connectedAt && !catalog.goalStateOf(sessionId).wasSeenToEnd) return;
    this.#announce(sessionId, (subject) => goalNotice(subject, goal));
  }

  /** DSH can halt an active goal without a word. If no round follows, this turn was the end of the work after all. */
  #awaitNextRound(sessionId: string, reply: string): void {
    const { catalog, clock } = this.#options;
    const cancel = clock.after(NEXT_ROUND_MS, () => {
      catalog.goalStateOf(sessionId).setActivation("disarmed");
      this.turnEnded(sessionId, { ok: true, reply });
    });
    this.#held.set(sessionId, { reply, awaitsRound: true, cancel });
  }

  #announce(sessionId: string, write: (subject: { sessionId: string; title: string; ts: number }) => Notice): void {
    const { catalog, clock, emit } = this.#options;
    if (catalog.isListed(sessionId)) emit(write({ sessionId, title: catalog.titleOf(sessionId), ts: clock.now() }));
  }

  #drop(sessionId: string): void {
    this.#held.get(sessionId)?.cancel?.();
    this.#held.delete(sessionId);
  }
}
