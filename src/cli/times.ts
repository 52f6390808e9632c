// Parses a time as people type it: how long ago, or a date and a time of day in the computer's time zone.
import { InvalidArgumentError } from "commander";
import { DAY, HOUR, MINUTE, SECOND } from "../runtime/clock.ts";

const UNITS: [names: RegExp, ms: number][] = [
  [/^(s|secs?|seconds?)$/, SECOND],
  [/^(m|mins?|minutes?)$/, MINUTE],
  [/^(h|hrs?|hours?)$/, HOUR],
  [/^(d|days?)$/, DAY],
  [/^(w|weeks?)$/, 7 * DAY],
];
const DURATION = /(\d+(?:\.\d+)?) ?([a-z]+) ?/g;
const DATE_AND_TIME =
  /^(?:(today|yesterday)|(\d{4})[-/.](\d\d?)[-/.](\d\d?))?(?:(?:^|[ t])(\d\d?):(\d\d)(?::(\d\d))?)?$/;
const FORMS = 'Give a time such as 90m, 2h, 3d, yesterday, 14:30, 2027-01-31 or "2027-01-31 14:30".';

/** The first and the last millisecond that the text names. A date is a whole day, and 14:30 a whole minute. */
export function parseTime(typed: string, now = Date.now()): { from: number; to: number } {
  const text = typed.normalize("NFKC").trim().toLowerCase().replace(/\s+/g, " ");
  try {
    const span = localSpan(text, now);
    if (span) return span;
    const at = text === "now" ? now : timeAgo(text, now) ?? exactTime(text);
    return { from: at, to: at };
  } catch {
    throw new InvalidArgumentError(FORMS);
  }
}

function timeAgo(text: string, now: number): number | undefined {
  const duration = text.replace(/^-| ago$/g, "");
  if (!duration || duration.replace(DURATION, "")) return undefined;
  let time = now;
  for (const [, count, name = ""] of duration.matchAll(DURATION)) {
    time -= Number(count) * (UNITS.find(([names]) => names.test(name))?.[1] ?? NaN);
  }
  return Number.isNaN(time) ? undefined : time;
}

/** The `time` of an entry in JSON, or ISO 8601 with a zone. */
function exactTime(text: string): number {
  return /^\d{13}$/.test(text) ? Number(text) : Temporal.Instant.from(text).epochMilliseconds;
}

function localSpan(text: string, now: number): { from: number; to: number } | undefined {
  const [whole, word, year, month, day, hour, minute, second] = DATE_AND_TIME.exec(text) ?? [];
  if (!whole) return undefined;
  const today = new Date(now);
  // These constructors refuse 31 February and 25:00, where `Date` would roll over.
  const date = year
    ? new Temporal.PlainDate(Number(year), Number(month), Number(day))
    : new Temporal.PlainDate(today.getFullYear(), today.getMonth() + 1, today.getDate())
      .subtract({ days: word === "yesterday" ? 1 : 0 });
  const start = date.toPlainDateTime(
    new Temporal.PlainTime(Number(hour ?? 0), Number(minute ?? 0), Number(second ?? 0)),
  );
  // `Date` knows the local offset even where the zone has no IANA name.
  const [from, nextDay] = [start, start.add({ days: 1 })].map((time) => Date.parse(time.toString())) as [
    number,
    number,
  ];
  return { from, to: (second ? from + SECOND : hour ? from + MINUTE : nextDay) - 1 };
}
