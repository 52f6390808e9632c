// The `Clock` interface, time units and timer helpers. Code takes its clock as a dependency, so that tests can pass
// timeouts without waiting for them.

/** Cancels a timer. Calling it after the timer has fired does nothing. */
export type Cancel = () => void;

export interface Clock {
  /** Milliseconds since the Unix epoch. */
  now(): number;
  after(ms: number, run: () => void): Cancel;
}

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, run) {
    const timer = setTimeout(run, ms);
    return () => clearTimeout(timer);
  },
};

/** Runs `run` every `ms`, the first time after `ms`. */
export function every(clock: Clock, ms: number, run: () => void): Cancel {
  const tick = () => {
    cancel = clock.after(ms, tick);
    run();
  };
  let cancel = clock.after(ms, tick);
  return () => cancel();
}

/** The result of `work`, or undefined if it takes longer than `ms`. The work itself goes on. */
export function within<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | undefined> {
  // The web app uses this too, and Safari has `Promise.withResolvers` only from 17.4.
  let cancel: Cancel | undefined;
  const late = new Promise<undefined>((resolve) => cancel = clock.after(ms, () => resolve(undefined)));
  return Promise.race([work, late]).finally(cancel);
}
