// Turns one of DSH's scheduled tasks into each of the two forms that protocol v2 has for it.
import { type ScheduleEntry, ScheduleRecord, ScheduleState } from "../host/schedules.ts";
import type { HostTask, ScheduleTiming, SessionTask } from "../protocol/schedules.ts";
import { truncateJson } from "./truncate.ts";

export function hostTaskOf(task: ScheduleEntry): HostTask {
  const { id, title, prompt, scheduledAt } = task;
  return truncateJson({ id, title, prompt, scheduledAt, timing: timingOf(task), ...ScheduleState.parse(task) });
}

/** Undefined for an `rrule`, which the apps that use this form cannot decode. */
export function sessionTaskOf(task: ScheduleEntry, now: number): SessionTask | undefined {
  const record = ScheduleRecord.parse(task);
  if (record.kind === "rrule") return undefined;
  const state = Date.parse(record.scheduledAt) > now ? "scheduled" : "overdue";
  // The state is added last, so that a long prompt is cut at the same place in either state.
  return { ...truncateJson(record), state, deliveryMode: "host" };
}

function timingOf(record: ScheduleRecord): ScheduleTiming {
  switch (record.kind) {
    case "after":
      return { kind: "after", after_seconds: record.afterSeconds };
    case "at":
      return { kind: "at", at: record.scheduledAt };
    case "every":
      return { kind: "every", every_seconds: record.everySeconds };
    case "daily":
      return { kind: "daily", daily: { time: record.time, time_zone: record.timeZone } };
    case "weekly":
      return { kind: "weekly", weekly: { time: record.time, time_zone: record.timeZone, weekdays: record.weekdays } };
    case "cron":
      return { kind: "cron", cron: { expression: record.expression, time_zone: record.timeZone } };
    case "rrule":
      return { kind: "rrule", rrule: record.rrule };
  }
}
