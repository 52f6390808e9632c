// The one loop that keeps a connection up: to DSH, the relay, Redis, a tunnel, or from a browser to the bridge. It owns
// the backoff and the timer. Its owner makes the connection, and says when that has succeeded or ended.
import { type Backoff, backoffMs } from "./backoff.ts";
import type { Cancel, Clock } from "./clock.ts";

interface ReconnectOptions<Result> {
  /** Makes one attempt. `signal` aborts once the attempt, or the connection that it made, is no longer wanted. */
  connect(signal: AbortSignal): Result;
  backoff: Backoff;
  clock: Clock;
}

export class ReconnectLoop<Result = void> {
  readonly #options: ReconnectOptions<Result>;
  #attempt: AbortController | undefined;
  #cancelWait: Cancel | undefined;
  #failures = 0;

  constructor(options: ReconnectOptions<Result>) {
    this.#options = options;
  }

  /** How many attempts or connections have ended since the backoff was last reset. */
  get failures(): number {
    return this.#failures;
  }

  /** Ends the present attempt or wait, and makes a new attempt at once. */
  connect(): Result {
    this.stop();
    this.#attempt = new AbortController();
    return this.#options.connect(this.#attempt.signal);
  }

  /** Ends the present attempt, and makes the next after a wait that grows with each failure. */
  retry(): void {
    const { clock, backoff } = this.#options;
    this.stop();
    this.#cancelWait = clock.after(backoffMs(this.#failures++, backoff), () => this.connect());
  }

  /** Call it when a connection has proved good, so that the wait after its end is the shortest. */
  resetBackoff(): void {
    this.#failures = 0;
  }

  /** Ends the present attempt or wait. Nothing more happens until the next `connect`. */
  stop(): void {
    this.#cancelWait?.();
    this.#attempt?.abort();
  }
}
