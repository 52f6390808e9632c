import type { Notice } from "../protocol/objects.ts";
import type { AppleToken } from "../store/records.ts";

export type Alert = Omit<Notice, "ts"> & { hostAudience: string };

/** The same on every attempt. A widget's has no content: it only says that the overview should be fetched again. */
export type PushMessage = { id: string; expiresAt: number } & ({ kind: "alert"; alert: Alert } | { kind: "widget" });

export type AlertMessage = Extract<PushMessage, { kind: "alert" }>;

export type TokenKind = PushMessage["kind"];

/** What to do after one attempt. `cause` is for people, and holds no token or credential. */
export type Verdict =
  | { action: "sent" }
  /** The provider has mended something itself, such as its login. */
  | { action: "again" }
  /** `afterMs` doubles with each failure. With `holds`, other pushes wait as well. */
  | { action: "retry"; cause: string; afterMs: number; holds?: "device" | "all"; maybeSent?: boolean }
  | { action: "drop"; cause: string }
  /** The token is dead, and has been `since` then if the provider says. */
  | { action: "forget"; cause: string; since?: number | undefined };

/** A way to reach the iOS app while it has no socket. */
export interface Provider {
  readonly name: "apns" | "relay";
  /** Whether a push could be sent now. */
  readonly ready: boolean;
  /** Whether it is ready, or has what it needs to become so. */
  readonly configured: boolean;
  /** Takes the key that an app brought. Resolves to the cause if enrolling with it was tried and failed. */
  enroll?(enrollKey: string): Promise<string | undefined>;
  /** One attempt. It does not reject. */
  send(token: AppleToken, message: PushMessage): Promise<Verdict>;
  /** Tries the way to the provider, and notifies nobody. Resolves to the cause if that fails. */
  probe(): Promise<string | undefined>;
  close(): void;
}
