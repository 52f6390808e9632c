// A fixed-window rate limiter that counts by key, such as an address or a token. A key's window begins at its first
// use.
import type { Clock } from "../runtime/clock.ts";
import { setNewest } from "../runtime/maps.ts";

/** How many keys are remembered. A further key takes the place of the one that has been quiet longest. */
export const MAX_KEYS = 4096;

export interface Rate {
  count: number;
  windowMs: number;
}

export class RateLimit {
  readonly #clock: Clock;
  readonly #rate: Rate;
  readonly #windows = new Map<string, { count: number; endsAt: number }>();

  constructor(clock: Clock, rate: Rate) {
    this.#clock = clock;
    this.#rate = rate;
  }

  /** Counts one use. Returns how many milliseconds the caller should wait, or 0 while it is within the limit. */
  take(key: string): number {
    const now = this.#clock.now();
    let window = this.#windows.get(key);
    if (!window || window.endsAt <= now) window = { count: 0, endsAt: now + this.#rate.windowMs };
    setNewest(this.#windows, key, window, MAX_KEYS);
    return ++window.count > this.#rate.count ? window.endsAt - now : 0;
  }
}
