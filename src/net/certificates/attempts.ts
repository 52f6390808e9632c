// When the next attempt to get a certificate may be made. A certificate authority (CA) allows few orders and fewer
// failures, so the wait is stored before each attempt, and neither a crash loop nor a second node can add one. Each
// function here takes the stored record, and most return it changed.
import { DAY, MINUTE, SECOND } from "../../runtime/clock.ts";
import { oneLine } from "../../runtime/text.ts";
import type { Stored } from "../../store/records.ts";
import type { AcmeError } from "./acme.ts";

export type State = Stored<"acme">;

/** The wait after each order in a row that fails. Let's Encrypt allows five failed checks of one name in an hour. */
const WAIT_MINUTES = [1, 4, 16, 30, 30, 30, 60, 120, 240, 360];
/** Whoever restarts may have mended the cause. Even a crash loop stays within the CA's limits at this rate. */
const MAX_WAIT_AFTER_START_MS = 30 * MINUTE;
/** A `Retry-After` beyond this is taken for a fault. The longest of Let's Encrypt's limits lasts a week. */
const MAX_RETRY_AFTER_MS = 8 * DAY;
/** Failures that the CA does not count. A laptop without a network should not come to wait for hours. */
const UNCOUNTED = ["unreachable", "clock", "busy"];
export const ATTEMPT_MS = MINUTE;
export const MAX_CLOCK_ERROR_MS = 10 * MINUTE;

export function isWaiting({ wait }: State, now: number): boolean {
  // A wait that begins in the future was set by a clock that has been corrected since.
  return wait !== undefined && now < wait.since + wait.ms && now > wait.since - MAX_CLOCK_ERROR_MS;
}

export function afterStart(old: State): State {
  const { wait, orderUrl, failure } = old;
  if (!wait || wait.isFromCa) return old;
  // To take up an order that a stop has cut short places no new one.
  if (orderUrl && !failure) return { ...old, wait: undefined };
  return wait.ms > MAX_WAIT_AFTER_START_MS ? { ...old, wait: { ...wait, ms: MAX_WAIT_AFTER_START_MS } } : old;
}

/** Ends a wait of our own, but not one that the CA has asked for. */
export function withoutWait(old: State, now: number): State {
  return old.wait?.isFromCa && isWaiting(old, now) ? old : { ...old, failure: undefined, wait: undefined };
}

/** Keeps other nodes away for as long as an attempt can take. */
export function beforeAttempt(old: State, now: number): State {
  return { ...old, wait: { since: now, ms: ATTEMPT_MS } };
}

/** An order counts as failed until it has succeeded. */
export function beforeOrder(old: State, now: number): State {
  const failures = old.failures + 1;
  return { ...old, failures, failure: undefined, wait: { since: now, ms: waitAfter(failures) } };
}

export function afterFailure(old: State, error: AcmeError, now: number): State {
  const { type, message, endsOrder, retryAfterMs } = error;
  const ownMs = UNCOUNTED.includes(type) && !endsOrder ? ATTEMPT_MS : waitAfter(old.failures);
  // A CA that keeps asking for a second's wait is soon given more.
  const leastMs = Math.min(ownMs, 2 ** old.failures * SECOND);
  const ms = retryAfterMs ? Math.max(leastMs, Math.min(retryAfterMs, MAX_RETRY_AFTER_MS)) : ownMs;
  return {
    ...old,
    failure: { type, detail: oneLine(message, 400) },
    wait: { since: now, ms, isFromCa: retryAfterMs !== undefined },
    orderUrl: endsOrder ? undefined : old.orderUrl,
  };
}

function waitAfter(failures: number): number {
  return (WAIT_MINUTES.slice(0, failures).at(-1) ?? 1) * MINUTE;
}
