// A paired device's key, and the proof that it signs with that key to log in.
import { base64url } from "../protocol/base64url.ts";
import { type Challenge, signedText } from "../protocol/login.ts";
import type { Proof } from "../protocol/payloads.ts";

export const APP_VERSION = "web";
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** A pairing with one bridge. Browsers store this object as it is, so fields may be added but not changed. */
export interface Identity {
  /** The private key cannot be read, even by the code that holds it. */
  keys: CryptoKeyPair;
  deviceId: string;
  deviceName: string;
  audience: string;
  isSelfSigned: boolean;
  /** The bridge's address is at a relay that it has joined. */
  isRelayed?: boolean;
  /** Prompts to offer in an empty session. */
  examples: string[];
}

export function newKeys(): Promise<CryptoKeyPair> {
  return crypto.subtle.generateKey(ALGORITHM, false, ["sign"]);
}

export async function prove(
  { keys, deviceId, deviceName }: Identity,
  challenge: Challenge,
  resumeCursor: number | undefined,
): Promise<Proof> {
  const claims = { ...challenge, deviceId, deviceName, appVersion: APP_VERSION, resumeCursor };
  const signature = await crypto.subtle.sign(ALGORITHM, keys.privateKey, new TextEncoder().encode(signedText(claims)));
  return { ...claims, signature: base64url(toDer(new Uint8Array(signature))) };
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
