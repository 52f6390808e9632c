/** The wait before retry number `failures` (from 0): doubling up to `maxMs`, less up to a fifth of jitter. */
export function backoffMs(failures: number, { firstMs, maxMs }: { firstMs: number; maxMs: number }): number {
  return Math.round(Math.min(maxMs, firstMs * 2 ** failures) * (1 - Math.random() / 5));
}
