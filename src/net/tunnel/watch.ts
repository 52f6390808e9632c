// Checks a running tunnel program at intervals, and says when its failures are worth a report, or a restart.
import { type Cancel, type Clock, SECOND } from "../../runtime/clock.ts";

/** Also the wait before a new name is first looked up. Asking too early can make a router remember it as missing. */
export const CHECK_MS = 45 * SECOND;
export const ANSWER_WAIT_MS = 15 * SECOND;
/** One failure can be a computer that has just woken up. */
const FAILURES_TO_REPORT = 2;

export interface Fault {
  cause: string;
  /** How many checks in a row have to fail for a restart. */
  restartAfter: number;
}

interface WatchOptions {
  check(signal: AbortSignal): Promise<Fault | undefined>;
  /** Called after each check that finds no fault. */
  onPass(): void;
  onFault(cause: string): void;
  onHung(cause: string): void;
  clock: Clock;
}

/** Checks one run of the program, until it is cancelled or has called `onHung`. */
export function watch({ check, onPass, onFault, onHung, clock }: WatchOptions): Cancel {
  let failures = 0;
  let attempt: AbortController | undefined;
  let isCancelled = false;
  let cancelTimer = clock.after(CHECK_MS, run);

  async function run() {
    const own = attempt = new AbortController();
    cancelTimer = clock.after(ANSWER_WAIT_MS, () => own.abort());
    const fault = await check(own.signal);
    cancelTimer();
    if (isCancelled) return;
    if (!fault) {
      failures = 0;
      onPass();
    } else if (++failures >= fault.restartAfter) return onHung(fault.cause);
    else if (failures >= FAILURES_TO_REPORT) onFault(fault.cause);
    cancelTimer = clock.after(CHECK_MS, run);
  }

  return () => {
    isCancelled = true;
    cancelTimer();
    attempt?.abort();
  };
}
