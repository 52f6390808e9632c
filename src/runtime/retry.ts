// Tries a write again that has failed, as on a full disk. Nothing tells a program that there is room again.
import { type Cancel, type Clock, SECOND } from "./clock.ts";

const RETRY_MS = 5 * SECOND;

export class Retry {
  readonly #clock: Clock;
  readonly #attempt: () => unknown;
  #cancel: Cancel | undefined;
  #isStopped = false;

  /** If `attempt` fails, it has to call `schedule` itself. Its error is dropped, since the first one was reported. */
  constructor(clock: Clock, attempt: () => unknown) {
    this.#clock = clock;
    this.#attempt = attempt;
  }

  schedule(): void {
    if (this.#isStopped) return;
    this.#cancel ??= this.#clock.after(RETRY_MS, () => {
      this.#cancel = undefined;
      Promise.try(this.#attempt).catch(() => {});
    });
  }

  stop(): void {
    this.#isStopped = true;
    this.#cancel?.();
  }
}
