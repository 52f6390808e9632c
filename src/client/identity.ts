import { base64url } from "../protocol/base64url.ts";
import type { Challenge } from "../protocol/frames.ts";

export const APP_VERSION = "web";
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** This browser's pairing. It is stored as it is, so fields may be added but not changed. */
export interface Identity {
  /** The private key cannot be read, even by this page. */
  keys: CryptoKeyPair;
  deviceId: string;
  deviceName: string;
  audience: string;
  isSelfSigned: boolean;
  /** Prompts to offer in an empty session. */
  examples: string[];
}

export function newKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, false, ["sign"]);
}

export function deviceName(): string {
  const first = (names: Record<string, RegExp>) =>
    Object.entries(names).find(([, it]) => it.test(navigator.userAgent))?.[0];
  const browser = first({ Edge: /Edg/, Firefox: /Firefox|FxiOS/, Chrome: /Chrome|CriOS/, Safari: /Safari/ });
  const system = first({
    iPhone: /iPhone/,
    iPad: /iPad/,
    Android: /Android/,
    Mac: /Mac/,
    Windows: /Win/,
    Linux: /Linux/,
  });
  const isInstalled = matchMedia("(display-mode: standalone)").matches;
  return [!isInstalled && browser || "Web app", system].filter(Boolean).join(" on ");
}

export async function prove(identity: Identity, challenge: Challenge, resumeCursor: number | undefined) {
  const { keys, deviceId, deviceName } = identity;
  const { nonce, audience, issuedAt, expiresAt } = challenge;
  const fields = {
    "device-id": base64url(deviceId),
    "nonce": nonce,
    "audience": base64url(audience),
    "issued-at": issuedAt,
    "expires-at": expiresAt,
    "device-name": base64url(deviceName),
    "app-version": base64url(APP_VERSION),
    "resume-cursor": resumeCursor ?? "-",
  };
  const text = ["deeppilot-auth-v2", ...Object.entries(fields).map((field) => field.join(":"))].join("\n");
  const raw = new Uint8Array(await crypto.subtle.sign(ALGORITHM, keys.privateKey, new TextEncoder().encode(text)));
  return {
    ...challenge,
    deviceId,
    deviceName,
    appVersion: APP_VERSION,
    resumeCursor,
    signature: base64url(toDer(raw)),
  };
}

/** Web Crypto gives r and s as 32 bytes each. DER wants each as short as it can be while staying positive. */
export function toDer(raw: Uint8Array): Uint8Array {
  const body = [raw.subarray(0, 32), raw.subarray(32)].flatMap((half) => {
    const digits = [...half.subarray(half.findIndex(Boolean))];
    if ((digits[0] ?? 0) >= 0x80) digits.unshift(0);
    return [0x02, digits.length, ...digits];
  });
  return Uint8Array.of(0x30, body.length, ...body);
}
