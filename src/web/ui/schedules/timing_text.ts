// Puts into words when a scheduled task runs.
import type { ScheduleTiming } from "../../../protocol/schedules.ts";
import { locale, t } from "../../text/text.ts";

const UNITS = [["day", 86_400], ["hour", 3600], ["minute", 60]] as const;

/** A time of day belongs to the task's own zone, which is named if it is not the phone's. */
export function timingText(timing: ScheduleTiming): string {
  switch (timing.kind) {
    case "after":
    case "at":
      return t.schedules.once;
    case "every":
      return t.schedules.every(intervalText(timing.every_seconds));
    case "daily":
      return inZone(t.schedules.daily(clockText(timing.daily.time)), timing.daily.time_zone);
    case "weekly": {
      const { weekdays, time, time_zone } = timing.weekly;
      return inZone(t.schedules.weekly(weekdays.map(weekdayText), clockText(time)), time_zone);
    }
    case "cron":
      return inZone(t.schedules.rule(`cron ${timing.cron.expression}`), timing.cron.time_zone);
    case "rrule":
      return t.schedules.rule(timing.rrule);
  }
}

/** In the phone's time zone. */
export function momentText(time: string): string {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const day = { weekday: "short", year, month: "short", day: "numeric" } as const;
  return date.toLocaleString(locale, { ...day, hour: "numeric", minute: "2-digit" });
}

function intervalText(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return (seconds / size).toLocaleString(locale, { style: "unit", unit, unitDisplay: "long" });
}

function clockText(time: string): string {
  return new Date(`1970-01-01T${time}Z`).toLocaleTimeString(locale, { timeStyle: "short", timeZone: "UTC" });
}

function weekdayText(weekday: number): string {
  // 1 January 2024 was a Monday.
  return new Date(2024, 0, weekday).toLocaleDateString(locale, { weekday: "short" });
}

function inZone(text: string, timeZone: string): string {
  return timeZone === new Intl.DateTimeFormat().resolvedOptions().timeZone ? text : `${text} (${timeZone})`;
}
