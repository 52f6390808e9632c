import type { Clock } from "../runtime/clock.ts";

const MAX_ADDRESSES = 4096;

/** Counts failures by address. It is asked only after one, so that it can never stand in a valid caller's way. */
export class FailureLimit {
  readonly #clock: Clock;
  readonly #limit: { failures: number; windowMs: number };
  readonly #windows = new Map<string, { failures: number; endsAt: number }>();

  constructor(clock: Clock, limit: { failures: number; windowMs: number }) {
    this.#clock = clock;
    this.#limit = limit;
  }

  /** Records a failure. Returns how many milliseconds the address should wait, or 0 while it is within the limit. */
  fail(address: string): number {
    const now = this.#clock.now();
    let window = this.#windows.get(address);
    if (!window || window.endsAt <= now) window = { failures: 0, endsAt: now + this.#limit.windowMs };
    this.#windows.delete(address);
    this.#windows.set(address, window);
    const [stalest] = this.#windows.keys();
    if (this.#windows.size > MAX_ADDRESSES && stalest !== undefined) this.#windows.delete(stalest);
    return ++window.failures > this.#limit.failures ? window.endsAt - now : 0;
  }
}
