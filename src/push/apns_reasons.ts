// What Apple asks a sender to do for each refusal, and what it means in plain words.
import { z } from "zod";
import { MINUTE, SECOND } from "../runtime/clock.ts";
import type { Verdict } from "./provider.ts";

/** It goes to the log and the terminal, so only what looks like one of Apple's is kept. */
export const Reason = z.string().regex(/^[A-Za-z]{1,40}$/).optional().catch(undefined);

interface Rule {
  reasons: string[];
  meaning: string;
  then: { action: "drop" | "forget" } | Omit<Extract<Verdict, { action: "retry" }>, "cause">;
}

const DROP = { action: "drop" } as const;

const DEAD_TOKEN: Rule = {
  reasons: ["Unregistered", "ExpiredToken"],
  meaning: "The app was removed, or its token has expired. Opening the app registers a new one.",
  then: { action: "forget" },
};
const TOO_MANY: Rule = {
  reasons: ["TooManyRequests"],
  meaning: "This device has been sent too many notifications.",
  then: { action: "retry", afterMs: 30 * SECOND, holds: "device" },
};
const OUTAGE: Rule = {
  reasons: ["InternalServerError", "ServiceUnavailable", "Shutdown"],
  meaning: "The fault is on Apple's side.",
  then: { action: "retry", afterMs: 15 * MINUTE },
};
const BAD_KEY: Rule = {
  reasons: ["InvalidProviderToken", "MissingProviderToken", "BadCertificate", "Forbidden"],
  meaning: "The key is revoked, or does not go with the key id and team id.",
  then: DROP,
};
const BAD_REQUEST: Rule = { reasons: [], meaning: "The request cannot be sent as it is.", then: DROP };

const RULES: Rule[] = [DEAD_TOKEN, TOO_MANY, OUTAGE, BAD_KEY, {
  reasons: ["BadDeviceToken"],
  meaning: "The device's token is not valid in the environment that the app named.",
  then: DROP,
}, {
  reasons: ["DeviceTokenNotForTopic", "TopicDisallowed", "BadTopic"],
  meaning: "The topic is not the app's bundle id, or the key is from another team than the app.",
  then: DROP,
}, {
  reasons: ["BadEnvironmentKeyIdInToken", "BadCertificateEnvironment"],
  meaning: "The key is not allowed in this device's environment.",
  then: DROP,
}, {
  reasons: ["ExpiredProviderToken"],
  meaning: "A freshly signed login counts as expired, so the sender's clock is wrong.",
  then: DROP,
}, {
  reasons: ["IdleTimeout", "UnrelatedKeyIdInToken"],
  meaning: "The connection can no longer be used.",
  then: { action: "retry", afterMs: SECOND },
}, {
  reasons: ["TooManyProviderTokenUpdates"],
  meaning: "The login was renewed too often.",
  then: { action: "retry", afterMs: MINUTE },
}];

export function isKnownReason(reason: string | undefined): reason is string {
  return RULES.some(({ reasons }) => reasons.includes(reason ?? ""));
}

/** The relay passes on a reason without its status. */
export function verdictOf({ status, reason }: { status?: number; reason: string | undefined }): Verdict {
  const { meaning, then } = RULES.find(({ reasons }) => reasons.includes(reason ?? "")) ?? ruleOfStatus(status ?? 0);
  return { ...then, cause: `Apple answered ${[status, reason].filter(Boolean).join(" ")}. ${meaning}` };
}

function ruleOfStatus(status: number): Rule {
  return status >= 500 ? OUTAGE : { 403: BAD_KEY, 410: DEAD_TOKEN, 429: TOO_MANY }[status] ?? BAD_REQUEST;
}
