// How tests wait without fixed sleeps: `Inbox` waits for a matching message, and `eventually` polls for a condition.
import { setTimeout as sleep } from "node:timers/promises";

/** Only a test that is failing waits this long. */
const TIMEOUT_MS = 60_000;

/** Collects messages as they arrive. Each can be taken once, whether it arrives before or after the call to `take`. */
export class Inbox {
  /** Everything, taken or not, in the order of arrival. */
  all = [];
  #untaken = [];
  #waiters = new Set();
  #cause;

  put(item) {
    this.all.push(item);
    const waiter = this.#waiters.values().find(({ test }) => test(item));
    if (!waiter) return void this.#untaken.push(item);
    this.#waiters.delete(waiter);
    clearTimeout(waiter.timer);
    waiter.resolve(item);
  }

  /** Nothing more will arrive, so waiting fails at once. */
  end(cause) {
    this.#cause = cause;
    for (const { fail } of this.#waiters) fail();
  }

  /** The oldest item that passes `test` and has not been taken. */
  take(test, what = String(test)) {
    const index = this.#untaken.findIndex(test);
    if (index >= 0) return Promise.resolve(this.#untaken.splice(index, 1)[0]);
    const error = new Error(`Never got ${what}`);
    return new Promise((resolve, reject) => {
      const fail = () => {
        clearTimeout(timer);
        const last = this.all.slice(-5).map((item) => JSON.stringify(item).slice(0, 300));
        error.message += ` (${this.#cause ?? "timed out"}). The last to arrive:\n${last.join("\n")}`;
        reject(error);
      };
      const timer = setTimeout(fail, this.#cause ? 0 : TIMEOUT_MS);
      this.#waiters.add({ test, resolve, fail, timer });
    });
  }
}

/** The first truthy result of `probe`. */
export async function eventually(probe) {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(10)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`Never became true: ${probe}`);
}
