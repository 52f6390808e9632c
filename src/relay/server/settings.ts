// The relay's settings, with their defaults and ranges. Each is read from an environment variable: `pairTtlSeconds`
// from DSH_RELAY_PAIR_TTL_SECONDS, and so on.
import * as z from "zod";
import { MIB } from "../../runtime/bytes.ts";

const count = (byDefault: number, max = 1e9) => z.coerce.number().int().min(1).max(max).default(byDefault);
const seconds = z.coerce.number().positive().max(86_400);
const off = z.stringbool().default(false);

export const RelaySettings = z.object({
  publicUrl: z.url({ protocol: /^https?$/ }).optional(),
  logLevel: z.string().toLowerCase().pipe(z.enum(["debug", "info", "warn", "warning", "error", "critical"]))
    .default("info"),
  pairTtlSeconds: count(300, 86_400),
  pairAttemptsPerHour: count(20),
  /** From all addresses together. At 50, a guesser needs more than two years to try every code once. */
  wrongClaimsPerHour: count(50),
  requestTimeoutSeconds: seconds.default(60),
  /** A `session.follow` stream is silent for as long as its session is idle, so there is no default. */
  streamIdleTimeoutSeconds: seconds.optional(),
  approvalTtlSeconds: seconds.default(120),
  heartbeatSeconds: seconds.default(30),
  maxPendingPerDevice: count(64),
  eventQueueSize: count(512),
  opRequestsPerMinute: count(240),
  /** The upper bound keeps a request within the 48 MiB that a connector accepts in one frame. */
  maxRequestBytes: count(4 * MIB, 32 * MIB),
  trustProxyHeaders: off,
  enableDocs: off,
  debugEvents: off,
});
export type RelaySettings = z.infer<typeof RelaySettings>;
