// Our extension: the work that goes on beside a session's turns. A job is a command that runs in the background, and a
// subagent is a session that another one has started for a task.

/** On a session's summary, once it has had any such work. It covers the work of its subagents too. */
export interface BackgroundCounts {
  /** How many of each still run. */
  jobs: number;
  subagents: number;
  /** Changes whenever the reply to `session.background` would. */
  revision: number;
}

export interface Job {
  /** The session or subagent that started it. */
  sessionId: string;
  id: string;
  label: string;
  /** A command that exits with an error is `completed` too, and `detail` has its code. */
  status: "running" | "stopping" | "completed" | "killed" | "failed";
  detail?: string | undefined;
  startedAt: number;
  finishedAt?: number | undefined;
}

export function isJobRunning({ status }: Pick<Job, "status">): boolean {
  return status === "running" || status === "stopping";
}

export interface Subagent {
  /** A session id, which `session.open` takes. */
  id: string;
  parentId: string;
  label: string;
  isRunning: boolean;
  /**
   * Whether `session.sendPrompt` and `session.cancel` work on it. Any other gets `E_UNSUPPORTED`, and stops only with
   * its parent's turn.
   */
  isContinuable: boolean;
  startedAt: number;
}

/** Each list has what still runs first, and then the newest. */
export interface BackgroundWork {
  /** The top-level session that it is all for, even if a subagent was asked about. */
  sessionId: string;
  jobs: Job[];
  subagents: Subagent[];
  /** Whether this DSH serves `job.output` and `job.stop`. */
  jobControl: boolean;
}

export interface JobOutput {
  text: string;
  /** The `offset` with which to ask for what follows. */
  nextOffset: number;
  /** Some output before `text` is missing, because there was too much. */
  hasGap: boolean;
}
