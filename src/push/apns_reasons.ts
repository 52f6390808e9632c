// Apple gives a reason code when it refuses a push. This table says what each code means in plain words, and whether to
// retry, drop the push or forget the device's token.
import * as z from "zod";
import { MINUTE, SECOND } from "../runtime/clock.ts";
import type { AttemptResult } from "./provider.ts";

/** A reason is printed in the log and the terminal, so text that does not look like one of Apple's codes is dropped. */
export const Reason = z.string().regex(/^[A-Za-z]{1,40}$/).optional().catch(undefined);

interface Rule {
  reasons: string[];
  meaning: string;
  /** The fault is in the sender's set-up, so only whoever holds the APNs key can mend it. */
  isSetup?: true;
  then: { action: "drop" | "forgetToken" } | Omit<Extract<AttemptResult, { action: "retry" }>, "cause">;
}

const DROP = { action: "drop" } as const;

const DEAD_TOKEN: Rule = {
  reasons: ["Unregistered", "ExpiredToken"],
  meaning: "The app was removed, or its token has expired. Opening the app registers a new one.",
  then: { action: "forgetToken" },
};
const TOO_MANY: Rule = {
  reasons: ["TooManyRequests"],
  meaning: "This device has been sent too many notifications.",
  then: { action: "retry", afterMs: 30 * SECOND, throttles: "token" },
};
const OUTAGE: Rule = {
  reasons: ["InternalServerError", "ServiceUnavailable", "Shutdown"],
  meaning: "The fault is on Apple's side.",
  then: { action: "retry", afterMs: 15 * MINUTE },
};
const BAD_KEY: Rule = {
  reasons: ["InvalidProviderToken", "MissingProviderToken", "BadCertificate", "Forbidden"],
  meaning: "The key is revoked, or does not go with the key id and team id.",
  isSetup: true,
  then: DROP,
};
const BAD_REQUEST: Rule = {
  reasons: [
    "BadCollapseId",
    "BadExpirationDate",
    "BadMessageId",
    "BadPriority",
    "DuplicateHeaders",
    "InvalidPushType",
    "MissingDeviceToken",
    "MissingTopic",
    "PayloadEmpty",
    "BadPath",
    "MethodNotAllowed",
    "PayloadTooLarge",
  ],
  meaning: "The request cannot be sent as it is.",
  then: DROP,
};

const RULES: Rule[] = [DEAD_TOKEN, TOO_MANY, OUTAGE, BAD_KEY, BAD_REQUEST, {
  reasons: ["BadDeviceToken"],
  meaning: "The device's token is not valid in the environment that the app named.",
  then: DROP,
}, {
  reasons: ["DeviceTokenNotForTopic", "TopicDisallowed", "BadTopic"],
  meaning: "The topic is not the app's bundle id, or the key is from another team than the app.",
  isSetup: true,
  then: DROP,
}, {
  // Apple's documents have the first spelling, and its servers answer with the second.
  reasons: ["BadEnvironmentKeyIdInToken", "BadEnvironmentKeyInToken", "BadCertificateEnvironment"],
  meaning: "The key is not allowed in this device's environment. Use one that is made for both sandbox and production.",
  isSetup: true,
  then: DROP,
}, {
  reasons: ["ExpiredProviderToken"],
  meaning: "A freshly signed login counts as expired, so this computer's clock is wrong.",
  isSetup: true,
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

export function resultOf(status: number, reason: string | undefined): Extract<AttemptResult, { cause: string }> {
  const { meaning, then } = ruleOf(reason) ?? ruleOfStatus(status);
  return { ...then, cause: `Apple answered ${status}${reason ? ` ${reason}` : ""}. ${meaning}` };
}

/** For a reason that the push relay passes on. Undefined if it is not one of Apple's. */
export function relayedResultOf(reason: string | undefined): AttemptResult | undefined {
  const rule = ruleOf(reason);
  const meaning = rule?.isSetup
    ? "The relay's key does not work for this app. Its publisher can mend that."
    : rule?.meaning;
  return rule && { ...rule.then, cause: `Apple answered the push relay with ${reason}. ${meaning}` };
}

function ruleOf(reason = ""): Rule | undefined {
  return RULES.find(({ reasons }) => reasons.includes(reason));
}

function ruleOfStatus(status: number): Rule {
  return status >= 500 ? OUTAGE : { 403: BAD_KEY, 410: DEAD_TOKEN, 429: TOO_MANY }[status] ?? BAD_REQUEST;
}
