// Builds the body of a Web Push request: the notification, encrypted so that only the one browser can read it (RFC
// 8291).
import { Buffer } from "node:buffer";
import { createCipheriv, createECDH, hkdfSync, randomBytes } from "node:crypto";
import { pairedDeviceIn } from "../protocol/pairing_notice.ts";
import { sha256 } from "../runtime/bytes.ts";
import { isAsk } from "../sessions/notices.ts";
import type { WebToken } from "../store/records.ts";
import type { Alert } from "./provider.ts";
import { subjectOf } from "./subject.ts";

/** The largest body that a push service must accept. A message is one encrypted record, so this is its size too. */
export const MAX_BODY_BYTES = 4096;
const LAST_RECORD = 2;

/** What a closed app cannot know by itself. */
export interface OpenAsks {
  /** Keeps the browser from closing the notifications of the session's asks when its turn ends. */
  hasOpenAsks?: boolean;
  /** How many asks are open in all sessions, for the badge on the app's icon. */
  waiting?: number;
}

/**
 * A declarative push message. Safari 18.4 and later read this form by themselves, and can show it even if the app's
 * service worker fails. Other browsers pass it to the worker as it is. The worker translates the text and adds the
 * computer's name, so without it Safari shows the English text alone. The form follows WebKit's source.
 */
export function payloadOf(alert: Alert, appUrl: string, options: OpenAsks & Pick<WebToken, "computerId">) {
  const { hasOpenAsks, waiting, computerId } = options;
  const { title, body, category, sessionId, notificationId, hostAudience, soundEnabled } = alert;
  const details = { category, notificationId, ...hasOpenAsks && { hasOpenAsks } };
  const computer = computerId ? `@${computerId}/` : "";
  const page = pairedDeviceIn(alert) ? "" : `s/${encodeURIComponent(sessionId.toWellFormed())}`;
  const notification = {
    title,
    body,
    navigate: new URL(`/#${computer}${page}`, appUrl).href,
    // This is the request's `Topic` too, which is at most 32 characters of base64url.
    tag: sha256(`${hostAudience}:${subjectOf(alert)}`).slice(0, 32),
    silent: soundEnabled === false,
    // Safari gives the worker only this notification, and not the rest of the message.
    data: { ...details, isAsk: isAsk(alert), waiting },
    // Safari runs the worker only for a mutable message. Its first versions look here, and the standard at the top.
    mutable: true,
  };
  return { web_push: 8030, notification, mutable: true, ...details, sessionId, hostAudience };
}

export function encrypt(text: string, keys: WebToken["keys"]): Uint8Array<ArrayBuffer> {
  const [theirs, auth] = [Buffer.from(keys.p256dh, "base64url"), Buffer.from(keys.auth, "base64url")];
  const ecdh = createECDH("prime256v1");
  const [ours, salt] = [ecdh.generateKeys(), randomBytes(16)];
  const keyInfo = Buffer.concat([Buffer.from("WebPush: info\0"), theirs, ours]);
  const material = Buffer.from(hkdfSync("sha256", ecdh.computeSecret(theirs), auth, keyInfo, 32));
  const derive = (name: string, length: number) =>
    Buffer.from(hkdfSync("sha256", material, salt, `Content-Encoding: ${name}\0`, length));
  const cipher = createCipheriv("aes-128-gcm", derive("aes128gcm", 16), derive("nonce", 12));
  const sizes = Buffer.alloc(5);
  sizes.writeUInt32BE(MAX_BODY_BYTES);
  sizes[4] = ours.length;
  const record = [cipher.update(text), cipher.update(Buffer.of(LAST_RECORD)), cipher.final(), cipher.getAuthTag()];
  return Buffer.concat([salt, sizes, ours, ...record]);
}
