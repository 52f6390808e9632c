// What is known of a session's goal. DSH's projection has the goal itself. But before 0.2 it does not count rounds while
// they run, and it never says whether DSH will start another. Both are worked out here from the session's log.
import * as z from "zod";
import type { Goal } from "../protocol/goals.ts";
import type { GoalRound, ParsedEvent } from "./log_events.ts";

const count = z.int().min(0);
const Projection = z.object({
  goal: z.object({
    id: z.string().min(1),
    revision: count.min(1),
    objective: z.string().min(1),
    phase: z.enum(["active", "paused", "blocked", "complete"]),
    blockedReason: z.object({ code: z.string(), message: z.string() }).optional(),
    maxGoalRounds: count.min(1),
  }),
  roundsStarted: count,
  createdAt: count,
  updatedAt: count,
}).transform(({ goal, ...rest }) => ({ ...goal, ...rest })).nullable();

export class GoalState {
  /** Undefined while it is unknown, and null if there is none. */
  #goal: Goal | null | undefined;
  #seq = -Infinity;
  #activation: Goal["activation"];
  #round: GoalRound | undefined;
  #isTurnForGoal = false;
  #wasSeenToEnd = false;

  get goal(): Goal | null | undefined {
    const goal = this.#goal;
    if (!goal) return goal;
    const activation = goal.phase === "active" ? this.#activation : "disarmed";
    const roundsStarted = Math.max(goal.roundsStarted, this.#round?.goalId === goal.id ? this.#round.round : 0);
    return { ...goal, roundsStarted, ...activation && { activation } };
  }

  /** The running turn is a round, or has ended the goal. */
  get isTurnForGoal(): boolean {
    return this.#isTurnForGoal;
  }

  /** Also true if the bridge has joined a turn midway, and cannot tell whether the goal is armed. */
  get expectsRound(): boolean {
    return this.#goal?.phase === "active" && this.#activation !== "disarmed";
  }

  /** Whether the last change that came live from the log has completed or blocked the goal. */
  get wasSeenToEnd(): boolean {
    return this.#wasSeenToEnd;
  }

  /** Takes DSH's projection, unless it is malformed or older than the one that is held. */
  project(value: unknown, seq: number): void {
    const [old, goal] = [this.#goal, Projection.safeParse(value).data];
    if (goal === undefined || seq < this.#seq || (goal && goal.id === old?.id && goal.revision < old.revision)) return;
    [this.#goal, this.#seq] = [goal, seq];
  }

  /** Takes a round that was read from the log, unless one has been seen live meanwhile. */
  countRound(round: GoalRound): void {
    this.#round ??= round;
  }

  setActivation(activation: Goal["activation"]): void {
    this.#activation = activation;
  }

  accept(event: ParsedEvent): void {
    if (event.type === "message" && event.goalRound) {
      [this.#round, this.#activation, this.#isTurnForGoal] = [event.goalRound, "armed", true];
    } else if (event.type === "goal-change" && event.operation !== "edit") {
      this.#activation = event.operation === "create" || event.operation === "resume" ? "armed" : "disarmed";
      this.#wasSeenToEnd = event.operation === "complete" || event.operation === "block";
      this.#isTurnForGoal ||= this.#wasSeenToEnd;
    } else if (event.type === "turn-start" || event.type === "turn-end") {
      this.#isTurnForGoal = false;
      // DSH starts no further round after a turn that failed or was stopped.
      if (event.type === "turn-end" && !event.ok) this.#activation = "disarmed";
    }
  }
}
