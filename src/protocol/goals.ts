// A goal is an objective that DSH works on by itself, one turn ("round") after another. These shapes are DeepPilot's.

/** Names one state of a goal. DSH refuses a change that names a revision which is no longer the newest. */
export interface GoalRef {
  id: string;
  revision: number;
}

export interface Goal extends GoalRef {
  objective: string;
  phase: "active" | "paused" | "blocked" | "complete";
  /**
   * Only an `armed` goal starts rounds. An active one is disarmed by a failed turn or a restart. Unset if unknown, as
   * it is before DSH 0.1.7 from when the bridge connects during a turn until the next round.
   */
  activation?: "armed" | "disarmed";
  blockedReason?: { code: string; message: string } | undefined;
  roundsStarted: number;
  maxGoalRounds: number;
  createdAt: number;
  updatedAt: number;
}

/** What became of a change to a goal. */
export interface ControlReceipt {
  sessionId: string;
  clientRequestId: string;
  status: "accepted" | "rejected" | "unknown" | "notFound" | "expired";
  code?: string | undefined;
  ref?: GoalRef | undefined;
  /** Our extension: the cause of a failure, to show to the person. */
  message?: string | undefined;
}
