// A fake `Clock` for tests, which moves only when told to.
import FakeTimers from "@sinonjs/fake-timers";

/** `tick` moves the time and runs the timers that are due. `jump` moves only the time, as system sleep or NTP does. */
export function fakeClock(start = Date.UTC(2030, 0, 1)) {
  const timers = FakeTimers.createClock(start);
  return {
    now: () => timers.now,
    after(ms, run) {
      const timer = timers.setTimeout(run, ms);
      return () => timers.clearTimeout(timer);
    },
    tick: (ms) => void timers.tick(ms),
    jump: (ms) => timers.setSystemTime(timers.now + ms),
  };
}
