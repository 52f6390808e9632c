// DSH's scheduled tasks as a `Host` offers them, in the shapes that DSH has had since 0.2.2.
import * as z from "zod";

const [text, optionalText] = [z.string(), z.string().optional()];

/** What a task says and when it runs. Every version of DSH has these fields. */
export const ScheduleRecord = z.object({ id: text, title: text, prompt: text, scheduledAt: text }).and(
  z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("after"), afterSeconds: z.number() }),
    z.object({ kind: z.literal("at") }),
    z.object({ kind: z.literal("every"), everySeconds: z.number() }),
    z.object({ kind: z.literal("daily"), time: text, timeZone: text }),
    z.object({ kind: z.literal("weekly"), time: text, timeZone: text, weekdays: z.array(z.int()) }),
    z.object({ kind: z.literal("cron"), expression: text, timeZone: text }),
    z.object({ kind: z.literal("rrule"), rrule: text }),
  ]),
);
export type ScheduleRecord = z.infer<typeof ScheduleRecord>;

export const Delivery = z.object({
  scheduledAt: text,
  deliveredAt: text,
  messageId: text,
  targetSessionId: optionalText,
});

export const ScheduleState = z.object({
  target: z.object({
    kind: z.enum(["session", "new_once", "new"]),
    sessionId: optionalText,
    create: z.object({ cwd: optionalText, agentPreset: optionalText }).optional(),
  }),
  status: z.enum(["active", "paused", "ended"]),
  createdAt: optionalText,
  updatedAt: optionalText,
  executionActive: z.boolean().optional(),
  deliveryFloorEndsAt: optionalText,
  lastDelivery: Delivery.optional(),
});

export const ScheduleEntry = ScheduleRecord.and(ScheduleState);
export type ScheduleEntry = z.infer<typeof ScheduleEntry>;

export const DeliveryPage = z.object({
  id: text,
  records: z.array(Delivery.extend({ prompt: optionalText })),
  earlierRecordsUnavailable: z.boolean(),
  earlierRecordsPruned: z.boolean().optional(),
  retention: z.object({ days: z.number(), records: z.number() }),
  nextBefore: optionalText,
});
export type DeliveryPage = z.infer<typeof DeliveryPage>;

/** `timing` and `target` have the same form in protocol v2 as in DSH, which checks what they mean. */
export interface NewSchedule {
  title: string;
  prompt: string;
  timing: { kind: string };
  target?: { kind: string } | undefined;
}

type SchedulePatch = { [K in keyof NewSchedule]?: NewSchedule[K] | undefined } & {
  active?: boolean | undefined;
};

/** Calls that change a task take it as `catalog` gave it. DSH's own signal of a change may come after the result. */
export interface HostSchedules {
  /** Active tasks come first, the soonest at the top. */
  catalog(): Promise<ScheduleEntry[]>;
  history(task: ScheduleEntry, page: { limit: number; before?: string | undefined }): Promise<DeliveryPage>;
  create(task: NewSchedule): Promise<ScheduleEntry>;
  /** Fails with `busy` if the task has changed since it was read. */
  update(task: ScheduleEntry, patch: SchedulePatch): Promise<ScheduleEntry>;
  delete(task: ScheduleEntry): Promise<void>;
  /** Sends the task's prompt now. Its next run stays as it is. */
  run(id: string): Promise<ScheduleEntry>;
  /** Returns how many there were. */
  deleteEnded(): Promise<number>;
  limits(): Promise<{ newSessionIntervalSeconds: number }>;
}
