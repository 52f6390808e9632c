// A scheduled task is a prompt that DSH sends to a session by itself, once or again and again. DeepPilot has two forms
// of it: the older one of the capability `schedules`, which belongs to a session, and that of `schedulesHost`. Times
// are RFC 3339 strings.
//
// With only `schedules` (DSH 0.1.7 to the second alpha of 0.2.2), a task can be listed, viewed, updated and deleted in
// either form. `create`, `host.create`, `host.run`, `host.deleteEnded` and `host.limits` need `schedulesHost`, and
// otherwise get `E_UNSUPPORTED` with a message that says what to do instead. Both capabilities are false if schedules
// were switched off when the bridge connected to DSH.
//
// A stale `expected` or `expectedUpdatedAt` gets `E_BUSY`, and so does a run during another or within a minute of it.
// A timing that DSH refuses gets `E_PROTOCOL`. A missing task or cursor gets `E_NOT_FOUND`, as does a run in an
// archived session.

interface TimeOfDay {
  /** HH:mm:ss, perhaps with a fraction. */
  time: string;
  time_zone: string;
}

export type ScheduleTiming =
  | { kind: "after"; after_seconds: number }
  | { kind: "at"; at: string }
  | { kind: "every"; every_seconds: number }
  | { kind: "daily"; daily: TimeOfDay }
  /** Monday is 1, and Sunday 7. */
  | { kind: "weekly"; weekly: TimeOfDay & { weekdays: number[] } }
  | { kind: "cron"; cron: { expression: string; time_zone: string } }
  | { kind: "rrule"; rrule: string };

interface Task {
  id: string;
  title: string;
  prompt: string;
  /** The next run, or the last one of a task that has ended. */
  scheduledAt: string;
  /** Our extension: the prompt is too long to be sent whole. */
  truncated?: boolean;
}

export interface SessionTask extends Task {
  kind: Exclude<ScheduleTiming["kind"], "rrule">;
  state: "scheduled" | "overdue";
  deliveryMode: "host";
  afterSeconds?: number;
  everySeconds?: number;
  time?: string;
  timeZone?: string;
  weekdays?: number[];
  expression?: string;
}

export interface HostTask extends Task {
  timing: ScheduleTiming;
  /** `new` makes a session for each run. `new_once` makes one at the first run, and then turns into `session`. */
  target: {
    kind: "session" | "new_once" | "new";
    sessionId?: string | undefined;
    create?: { cwd?: string | undefined; agentPreset?: string | undefined } | undefined;
  };
  status: "active" | "paused" | "ended";
  createdAt?: string | undefined;
  updatedAt?: string | undefined;
  /** The last run still waits in its session's queue, or is at work. */
  executionActive?: boolean | undefined;
  /** DSH does not run the task again before this time. */
  deliveryFloorEndsAt?: string | undefined;
  lastDelivery?: Delivery | undefined;
}

/** A run of a task. It says that the session got the prompt, and not that the agent has finished. */
interface Delivery {
  scheduledAt: string;
  deliveredAt: string;
  messageId: string;
  targetSessionId?: string | undefined;
}

export interface ScheduleHistory {
  id: string;
  /** Newest first. */
  records: (Delivery & { prompt?: string | undefined })[];
  earlierRecordsUnavailable: boolean;
  earlierRecordsPruned?: boolean | undefined;
  retention: { days: number; records: number };
  /** The `before` of the next page. */
  nextBefore?: string | undefined;
}

/** `shown` is the length of this page, which can be less than `limit` though more tasks follow. */
export interface HostTaskPage {
  tasks: HostTask[];
  shown: number;
  total: number;
  limit: number;
  offset: number;
}

/** The reply to every change. A repeated request gets the task as it is now, or `deleted` if it is gone. */
export interface ScheduleUpdated<T> {
  clientRequestId: string;
  task?: T | undefined;
  deleted?: true;
  /** How many tasks `deleteEnded` has removed. A repeat is not told. */
  deletedEnded?: number | undefined;
  replayed?: true | undefined;
}
