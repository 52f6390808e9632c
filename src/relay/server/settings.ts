import * as z from "zod";
import { MIB } from "../../runtime/bytes.ts";

const count = (usual: number, max = 1e9) => z.coerce.number().int().min(1).max(max).default(usual);
const seconds = z.coerce.number().positive().max(86_400);
const off = z.stringbool().default(false);

/** Each is also a variable: `pairTtlSeconds` is DSH_RELAY_PAIR_TTL_SECONDS. */
export const RelaySettings = z.object({
  publicUrl: z.url({ protocol: /^https?$/ }).optional(),
  logLevel: z.string().toLowerCase().pipe(z.enum(["debug", "info", "warn", "warning", "error", "critical"]))
    .default("info"),
  pairTtlSeconds: count(300, 86_400),
  pairAttemptsPerHour: count(20),
  /** From all addresses together. At 50, a guesser needs more than two years to try every code once. */
  wrongClaimsPerHour: count(50),
  requestTimeoutSeconds: seconds.default(60),
  /** A follow is silent for as long as its session is, so there is no default. */
  streamIdleTimeoutSeconds: seconds.optional(),
  approvalTtlSeconds: seconds.default(120),
  heartbeatSeconds: seconds.default(30),
  maxPendingPerDevice: count(64),
  eventQueueSize: count(512),
  opRequestsPerMinute: count(240),
  /** A connector takes frames of 48 MiB. */
  maxRequestBytes: count(4 * MIB, 32 * MIB),
  trustProxyHeaders: off,
  enableDocs: off,
  debugEvents: off,
});
export type RelaySettings = z.infer<typeof RelaySettings>;
