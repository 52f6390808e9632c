// The types that the push code shares: a message, the result of one attempt to send it, and the `AppleProvider` interface,
// which APNs and the push relay implement.
//
// Another way to reach the iOS app implements that interface, and is chosen in `cli/serve/push.ts`. A service with
// tokens of its own follows `web_push.ts` instead. It needs a kind of token in `store/records.ts`, a request in
// `phone/handlers/push_tokens.ts`, and a branch wherever `pusher.ts` and `outbox.ts` test a token's `environment`. Name
// either kind in `cli/doctor/outbound.ts`, `cli/reports.ts` and `daemon/admin/bridge_admin.ts`, and give it a stand-in
// in `testkit/push/`.
import type { Notice } from "../protocol/objects.ts";
import type { AppleToken } from "../store/records.ts";
import type { ActivityEvent } from "./live_activity_state.ts";

export type Alert = Omit<Notice, "ts"> & { hostAudience: string; soundEnabled?: false };

/**
 * A message stays the same across retries. A widget's message has no content: it only tells the widget to fetch the
 * overview again. `at` is when a Live Activity was in that state.
 */
export type PushMessage =
  & { id: string; expiresAt: number }
  & ({ kind: "alert"; alert: Alert } | { kind: "widget" } | { kind: "liveActivity"; at: number } & ActivityEvent);

export type AlertMessage = Extract<PushMessage, { kind: "alert" }>;

export type TokenKind = PushMessage["kind"];

/** How one attempt went, as what to do next. `cause` is shown to people, and holds no token or credential. */
export type AttemptResult =
  | { action: "sent" }
  /** The provider has removed the cause itself, for example by renewing its credential. */
  | { action: "retryNow" }
  /** `afterMs` doubles with each failure. With `throttles`, other pushes to this token or to all iOS apps wait too. */
  | { action: "retry"; cause: string; afterMs: number; throttles?: "token" | "all"; maybeSent?: boolean }
  | { action: "drop"; cause: string }
  /** The device's token is no longer valid. `since` is when it stopped being so, if the provider says. */
  | { action: "forgetToken"; cause: string; since?: number | undefined };

/** A way to reach the iOS app while it has no socket. */
export interface AppleProvider {
  readonly name: "apns" | "relay";
  /** Whether a push could be sent now. */
  readonly ready: boolean;
  /** Whether the provider is ready, or has what it needs to become so. */
  readonly configured: boolean;
  /**
   * Takes the enrolment key that an app sent with its token. Resolves to the cause if enrolling was tried and failed.
   */
  enroll?(enrollKey: string): Promise<string | undefined>;
  /** Makes one attempt. Never rejects: a failure is a result too. */
  send(token: AppleToken, message: PushMessage): Promise<AttemptResult>;
  /** Checks that the provider can be used, without notifying anyone. Resolves to the cause if it cannot. */
  probe(): Promise<string | undefined>;
  close(): void;
}
