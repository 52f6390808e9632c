// Says why a turn failed. A provider's own message often does not tell a bad key from an outage.
import * as z from "zod";
import { FAILURE_CAUSES, type FailureCause } from "../protocol/failures.ts";

export const ProviderError = z.object({ message: z.string(), code: z.string().optional().catch(undefined) });

/** By the code of DSH's error, or else by the kind of the turn's end. */
const CAUSES = new Map<string | undefined, FailureCause>([
  ["AUTH", FAILURE_CAUSES.badKey],
  ["INVALID_CREDENTIAL", FAILURE_CAUSES.badKey],
  ["MISSING_CREDENTIAL", FAILURE_CAUSES.badKey],
  ["QUOTA", FAILURE_CAUSES.noQuota],
  ["RATE_LIMIT", FAILURE_CAUSES.rateLimit],
  ["SERVER", FAILURE_CAUSES.serverError],
  ["STREAM_CLOSED", FAILURE_CAUSES.connectionBroke],
  ["TIMEOUT", FAILURE_CAUSES.connectionBroke],
  ["TRANSPORT", FAILURE_CAUSES.connectionBroke],
  ["CONTEXT_WINDOW_EXCEEDED", FAILURE_CAUSES.contextFull],
  ["max-tokens", FAILURE_CAUSES.outputLimit],
  ["interrupted", FAILURE_CAUSES.dshStopped],
  ["aborted", FAILURE_CAUSES.aborted],
  ["blocked", FAILURE_CAUSES.blocked],
]);

/** The cause, if it is a known one, and on the next line DSH's own message. */
export function explain(kind: string, error: z.infer<typeof ProviderError> | undefined): string {
  const cause = CAUSES.get(error?.code) ?? CAUSES.get(kind);
  return [cause, error?.message].filter(Boolean).join("\n") || `The turn ended early (${kind}).`;
}
