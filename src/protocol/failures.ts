// The sentences with which the bridge says why a turn failed. One of them is the first line of an error row or notice
// whose cause is known. They are fixed, so that a client can recognise and translate them.

export const FAILURE_CAUSES = {
  badKey: "The API key is missing or was refused.",
  noQuota: "The account at the model's provider has no quota left.",
  rateLimit: "The provider's rate limit was reached.",
  serverError: "The model's provider had a server error.",
  connectionBroke: "The connection to the model's provider broke.",
  contextFull: "The conversation is too long for the model.",
  outputLimit: "The reply reached the model's output limit.",
  dshStopped: "DSH stopped during this turn.",
  backgroundLost: "DSH stopped while background work was running.",
  aborted: "DSH aborted this turn.",
  blocked: "DSH blocked this turn.",
} as const;

export type FailureCause = typeof FAILURE_CAUSES[keyof typeof FAILURE_CAUSES];
