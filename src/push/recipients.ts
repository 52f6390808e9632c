// Decides whether a device may be sent a push, from its scopes, its registered tokens and the categories it has muted.
import type { Notice } from "../protocol/objects.ts";
import { DAY } from "../runtime/clock.ts";
import { isAsk } from "../sessions/notices.ts";
import type { ActivityToken, PushToken, Stored } from "../store/records.ts";
import type { TokenKind } from "./provider.ts";

/** A widget and a Live Activity show both sessions and their open asks, so they need the scopes for both. */
export const WIDGET_SCOPES = ["notifications.register", "sessions.read", "interactions.respond"] as const;
/** iOS rations widget pushes, so a widget that has not registered its token again for this long gets none. */
const WIDGET_TOKEN_MS = 7 * DAY;

type Recipient = Pick<Stored<"device">, "scopes" | "tokens" | "pushPreferences">;

/** The paired phones, as far as push needs to know them. */
export interface Recipients {
  ids(): string[];
  /** Undefined for a device that may not be sent anything now, as during `bridge pause`. */
  get(deviceId: string): Recipient | undefined;
  /** Whether the device has a socket that is not known to be dead. A widget's socket does not count. */
  isOnline(deviceId: string): boolean;
  /** Pings the device's sockets. Resolves to whether a pong shows that all that was sent so far has arrived. */
  confirm(deviceId: string): Promise<boolean>;
  forgetToken(deviceId: string, kind: TokenKind): void;
}

/** The scope that a device needs to get a notice, whether live, replayed or pushed. */
export function scopeOfNotice(notice: Pick<Notice, "category">): "interactions.respond" | "sessions.read" {
  return isAsk(notice) ? "interactions.respond" : "sessions.read";
}

/** The token to push `notice` to, if the device may get it. Omit `notice` for an alert that reveals nothing of DSH. */
export function alertToken(device: Recipient | undefined, notice?: Pick<Notice, "category">): PushToken | undefined {
  const token = device?.scopes.includes("notifications.register") ? device.tokens?.alert : undefined;
  if (!notice) return token;
  return device?.scopes.includes(scopeOfNotice(notice)) && !token?.muted?.includes(notice.category) ? token : undefined;
}

export function widgetToken(device: Recipient | undefined, now: number): PushToken | undefined {
  const token = hasWidgetScopes(device) ? device?.tokens?.widget : undefined;
  return token && now - token.registeredAt <= WIDGET_TOKEN_MS ? token : undefined;
}

export function activityToken(device: Recipient | undefined): ActivityToken | undefined {
  return hasWidgetScopes(device) ? device?.tokens?.liveActivity : undefined;
}

function hasWidgetScopes(device: Recipient | undefined): boolean {
  return WIDGET_SCOPES.every((scope) => device?.scopes.includes(scope));
}
