// How long to wait before trying again after a failure.

export interface Backoff {
  firstMs: number;
  maxMs: number;
}

/** The wait before retry number `failures` (from 0): doubling up to `maxMs`, less up to a fifth of jitter. */
export function backoffMs(failures: number, { firstMs, maxMs }: Backoff): number {
  return Math.round(Math.min(maxMs, firstMs * 2 ** failures) * (1 - Math.random() / 5));
}
