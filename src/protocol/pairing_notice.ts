// Our extension: the notice that tells the other devices that a new one has paired. DeepPilot's apps and its push relay
// know a fixed set of categories and need a session id, so it is an error in a session that does not exist.
import type { Notice } from "./objects.ts";

/** Each device has its own id, since a phone shows only the newest notification of a session and a category. */
const SESSION_PREFIX = "device-paired:";
export const PAIRING_TITLE = "New device paired";
/** The iOS app may replace the title by its own word for an error, so the body has to say it all. */
export const PAIRING_BODY = "A new device was paired with this computer";

export function pairingNotice(device: { deviceId: string; deviceName: string; pairedAt: number }): Notice {
  return {
    notificationId: `n-${crypto.randomUUID()}`,
    category: "session.error",
    sessionId: SESSION_PREFIX + device.deviceId,
    title: PAIRING_TITLE,
    body: `${PAIRING_BODY}: ${device.deviceName}`,
    ts: device.pairedAt,
  };
}

/** The id of the device that a pairing notice is about. Undefined for any other notice. */
export function pairedDeviceIn({ sessionId }: Pick<Notice, "sessionId">): string | undefined {
  return sessionId.startsWith(SESSION_PREFIX) ? sessionId.slice(SESSION_PREFIX.length) : undefined;
}
