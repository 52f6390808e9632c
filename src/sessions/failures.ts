// Says why a turn failed. A provider's own message often does not tell a bad key from an outage.
import * as z from "zod";

export const ProviderError = z.object({ message: z.string(), code: z.string().optional().catch(undefined) });

const BAD_KEY = "The API key is missing or was refused.";
const BROKEN = "The connection to the model's provider broke.";
export const DSH_STOPPED = "DSH stopped during this turn.";

/** By the code of DSH's error, or else by the kind of the turn's end. */
const CAUSES = [
  ["AUTH", BAD_KEY],
  ["INVALID_CREDENTIAL", BAD_KEY],
  ["MISSING_CREDENTIAL", BAD_KEY],
  ["QUOTA", "The account at the model's provider has no quota left."],
  ["RATE_LIMIT", "The provider's rate limit was reached."],
  ["SERVER", "The model's provider had a server error."],
  ["STREAM_CLOSED", BROKEN],
  ["TIMEOUT", BROKEN],
  ["TRANSPORT", BROKEN],
  ["CONTEXT_WINDOW_EXCEEDED", "The conversation is too long for the model."],
  ["max-tokens", "The reply reached the model's output limit."],
  ["interrupted", DSH_STOPPED],
  ["aborted", "DSH aborted this turn."],
  ["blocked", "DSH blocked this turn."],
] as const;

/** The web app has a translation of each, which the compiler checks against this type. */
export type Cause = typeof CAUSES[number][1];

/** The cause, if it is a known one, and on the next line DSH's own message. */
export function explain(kind: string, error: z.infer<typeof ProviderError> | undefined): string {
  const [, cause] = CAUSES.find(([key]) => key === error?.code) ?? CAUSES.find(([key]) => key === kind) ?? [];
  return [cause, error?.message].filter(Boolean).join("\n") || `The turn ended early (${kind}).`;
}
