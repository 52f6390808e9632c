// Applies a device's sound switch and quiet hours. They hold only for good news: a failure or an ask always rings.
import type { Notice } from "../protocol/objects.ts";
import type { PushPreferences } from "../store/records.ts";

export function isGoodNews({ category }: Pick<Notice, "category">): boolean {
  return category === "turn.completed" || category === "goal.completed";
}

/** The window has its start and not its end, can wrap midnight, and is the whole day if the two are equal. */
export function isQuietAt(now: number, preferences: PushPreferences | undefined): boolean {
  if (!preferences?.quietHours?.enabled) return false;
  const { startMinutes: start, endMinutes: end, timeZone } = preferences.quietHours;
  // The zone was checked with `Intl`, which knows names that `Temporal` refuses, such as PST.
  const format = new Intl.DateTimeFormat("en", { timeZone, hourCycle: "h23", hour: "numeric", minute: "numeric" });
  const [hour = 0, minute = 0] = format.format(now).split(":").map(Number);
  const time = hour * 60 + minute;
  return start < end ? time >= start && time < end : time >= start || time < end;
}
