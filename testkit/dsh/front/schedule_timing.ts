// Turns the timing of a scheduled task into the fields that DSH stores for it, and refuses what DSH refuses. Cron
// expressions and recurrence rules are checked only for their outline, and such a task is always due in an hour.

const HOUR_MS = 3_600_000;
const EVERY_DAY = [1, 2, 3, 4, 5, 6, 7];

/** Input that DSH does not accept. Each set of endpoints reports it in its own way. */
export class BadInput extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

export function ruleOf(timing, now) {
  const { kind } = timing;
  const due = (ms) => {
    if (ms <= now) throw new BadInput("not_future", "The time is not in the future.");
    if (!(ms < Date.UTC(10000))) throw new BadInput("time_out_of_range", "The year has more than four digits.");
    return { kind, scheduledAt: new Date(ms).toISOString() };
  };
  switch (kind) {
    case "after":
      return { ...due(now + timing.after_seconds * 1000), afterSeconds: timing.after_seconds };
    case "every":
      if (timing.every_seconds < 60) throw new BadInput("frequency_too_high", "The interval is under a minute.");
      return { ...due(now + timing.every_seconds * 1000), everySeconds: timing.every_seconds };
    case "at":
      return due(instantOf(timing.at));
    case "cron": {
      const { expression, time_zone } = timing.cron;
      if (expression.trim().split(/\s+/).length !== 5) throw new BadInput("invalid_rule", "Cron has five fields.");
      return { ...due(now + HOUR_MS), expression, timeZone: zoneOf(time_zone) };
    }
    case "rrule":
      if (!/^DTSTART.+\nRRULE:.+$/.test(timing.rrule)) throw new BadInput("invalid_rule", "Give DTSTART and RRULE.");
      return { ...due(now + HOUR_MS), rrule: timing.rrule };
    default: {
      const { time, time_zone, weekdays } = timing[kind];
      const rule = { time: timeOf(time), timeZone: zoneOf(time_zone), ...weekdays && { weekdays: daysOf(weekdays) } };
      return { ...due(nextTimeOfDay(rule, now)), ...rule };
    }
  }
}

function instantOf(at) {
  if (typeof at === "string") return read("invalid_rule", () => Temporal.Instant.from(at).epochMilliseconds);
  const local = `${at.date}T${timeOf(at.time)}[${zoneOf(at.time_zone)}]`;
  return read("invalid_rule", () => Temporal.ZonedDateTime.from(local).epochMilliseconds);
}

function nextTimeOfDay({ time, timeZone, weekdays = EVERY_DAY }, now) {
  const today = Temporal.Instant.fromEpochMilliseconds(now).toZonedDateTimeISO(timeZone);
  return [0, ...EVERY_DAY].map((days) => today.add({ days }).withPlainTime(time))
    .find((at) => at.epochMilliseconds > now && weekdays.includes(at.dayOfWeek)).epochMilliseconds;
}

function timeOf(text) {
  if (!/^\d\d:\d\d:\d\d(\.\d{1,3})?$/.test(text)) throw new BadInput("invalid_rule", "A time is HH:mm:ss.");
  return read("invalid_rule", () => Temporal.PlainTime.from(text).toString({ smallestUnit: "millisecond" }));
}

function zoneOf(name) {
  if (name !== "UTC" && !name.includes("/")) throw new BadInput("invalid_time_zone", "A zone is UTC or Area/Location.");
  return read("invalid_time_zone", () => Temporal.Now.zonedDateTimeISO(name).timeZoneId);
}

function daysOf(weekdays) {
  const days = EVERY_DAY.filter((day) => weekdays.includes(day));
  if (days.length === 0 || days.length < weekdays.length) throw new BadInput("invalid_rule", "Give each weekday once.");
  return days;
}

function read(code, parse) {
  try {
    return parse();
  } catch (error) {
    throw new BadInput(code, error.message);
  }
}
