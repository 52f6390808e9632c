// Which device may be sent what.
import type { Notice } from "../protocol/objects.ts";
import { DAY } from "../runtime/clock.ts";
import { isAsk } from "../sessions/notices.ts";
import type { PushToken, Stored } from "../store/records.ts";
import type { TokenKind } from "./provider.ts";

/** The overview has both the sessions and what waits for an answer. */
export const WIDGET_SCOPES = ["notifications.register", "sessions.read", "interactions.respond"] as const;
/** iOS rations widget pushes, so none is spent on a widget that has stopped asking for them. */
const WIDGET_TOKEN_MS = 7 * DAY;

type Recipient = Pick<Stored<"device">, "scopes" | "tokens">;

/** The paired phones, as far as push needs to know them. */
export interface Recipients {
  ids(): string[];
  /** Undefined for one that may not be reached at all just now. */
  get(deviceId: string): Recipient | undefined;
  /** Whether it has a socket that is not known to be dead. A widget's does not count. */
  isOnline(deviceId: string): boolean;
  /** Whether one of its sockets proves to have had all that was sent so far. */
  confirm(deviceId: string): Promise<boolean>;
  forgetToken(deviceId: string, kind: TokenKind): void;
}

/** The same for a notice that is live, replayed or pushed. */
export function scopeOfNotice(notice: Pick<Notice, "category">): "interactions.respond" | "sessions.read" {
  return isAsk(notice) ? "interactions.respond" : "sessions.read";
}

/** Without `notice`, for an alert that tells nothing of DSH. */
export function alertToken(device: Recipient | undefined, notice?: Notice): PushToken | undefined {
  const token = device?.scopes.includes("notifications.register") ? device.tokens?.alert : undefined;
  if (!notice) return token;
  return device?.scopes.includes(scopeOfNotice(notice)) && !token?.muted?.includes(notice.category) ? token : undefined;
}

export function widgetToken(device: Recipient | undefined, now: number): PushToken | undefined {
  const token = WIDGET_SCOPES.every((scope) => device?.scopes.includes(scope)) ? device?.tokens?.widget : undefined;
  return token && now - token.registeredAt <= WIDGET_TOKEN_MS ? token : undefined;
}
