// Builds the body of a Web Push request: the notification, encrypted so that only the one browser can read it (RFC
// 8291).
import { Buffer } from "node:buffer";
import { createCipheriv, createECDH, hkdfSync, randomBytes } from "node:crypto";
import type { WebToken } from "../store/records.ts";
import type { Alert } from "./provider.ts";

/** The largest body that a push service must accept. A message is one encrypted record, so this is its size too. */
export const MAX_BODY_BYTES = 4096;
const LAST_RECORD = 2;

/** Safari 18.4 and later show a payload of this form by themselves. Elsewhere the app's service worker shows it. */
export function payloadOf({ title, body, category, sessionId, notificationId, hostAudience }: Alert, appUrl: string) {
  const navigate = new URL(`/#s/${encodeURIComponent(sessionId.toWellFormed())}`, appUrl).href;
  return { web_push: 8030, notification: { title, body, navigate }, category, sessionId, notificationId, hostAudience };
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
