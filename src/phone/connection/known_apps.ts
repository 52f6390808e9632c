// The DeepPilot apps do not say in their proof what they can read. This tells them from other clients by how they
// connect, and holds what is done differently for them.
import type { IncomingMessage } from "node:http";
import type { PendingQuestion } from "../../protocol/objects.ts";
import type { Proof } from "../../protocol/payloads.ts";
import { truncateJson } from "../../sessions/truncate.ts";

export interface KnownApp {
  platform: "android" | "ios";
  /** The URL has `?at=`, the id that the apps give each attempt to connect. */
  hasAttemptId: boolean;
}

/** The apps leave the `User-Agent` to their platform's HTTP library. */
export function knownAppOf({ url = "", headers }: Pick<IncomingMessage, "url" | "headers">): KnownApp | undefined {
  const agent = headers["user-agent"] ?? "";
  const platform = agent.startsWith("okhttp/") ? "android" : agent.includes(" CFNetwork/") ? "ios" : undefined;
  return platform && { platform, hasAttemptId: /[?&]at=/.test(url) };
}

/**
 * In the Android app's source, the first version seen to send an attempt id, at commit d4521ce, reads streams. The
 * iOS app had streams before Android, and so before either of them sent `watchSessions`.
 */
export function readsStreams(proof: Proof, app: KnownApp | undefined): boolean {
  return proof.assistantStream ?? (!!app?.hasAttemptId && (app.platform === "android" || !!proof.watchSessions));
}

/** DSH puts the plan of a plan review in a question's `detail`, which the apps do not show. */
export function withDetailsInQuestions(card: PendingQuestion): PendingQuestion {
  const questions = card.questions.map((item) =>
    typeof item.detail === "string" && item.detail ? { ...item, question: `${item.question}\n\n${item.detail}` } : item
  );
  return truncateJson({ ...card, questions });
}
