import FakeTimers from "@sinonjs/fake-timers";

/** A `Clock` that moves only when told to. `jump` moves the time without the timers, as sleep or NTP does. */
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
