// How old what the screen shows is, while it is not up to date.
import { DAY, HOUR, MINUTE, SECOND } from "../../runtime/clock.ts";
import { t } from "../text/text.ts";
import { useClock } from "./hooks.ts";

export function Age({ of, inWords }: { of: number; inWords(age: string): string }) {
  return <span class="age">{inWords(ageText(useClock(() => Date.now(), 10 * SECOND) - of))}</span>;
}

function ageText(ms: number): string {
  if (ms >= 2 * DAY) return t.age.days(Math.floor(ms / DAY));
  if (ms >= HOUR) return t.age.hours(Math.floor(ms / HOUR));
  return ms >= MINUTE ? t.age.minutes(Math.floor(ms / MINUTE)) : t.age.moments;
}
