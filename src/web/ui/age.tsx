// How old what the screen shows is, while it is not up to date.
import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { HOUR, MINUTE, SECOND } from "../../runtime/clock.ts";
import { t } from "../text/text.ts";

export function Age({ of, inWords }: { of: number; inWords(age: string): string }) {
  const now = useSignal(Date.now());
  useEffect(() => {
    const timer = setInterval(() => now.value = Date.now(), 10 * SECOND);
    return () => clearInterval(timer);
  }, []);
  const ms = now.value - of;
  const { days, hours, minutes, moments } = t.age;
  const count = (unitMs: number) => Math.floor(ms / unitMs);
  const age = ms >= 48 * HOUR
    ? days(count(24 * HOUR))
    : ms >= HOUR
    ? hours(count(HOUR))
    : ms >= MINUTE
    ? minutes(count(MINUTE))
    : moments;
  return <span class="age">{inWords(age)}</span>;
}
