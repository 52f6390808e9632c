import { p256 } from "@noble/curves/nist.js";
import type { Proof } from "../../protocol/payloads.ts";
import { base64url } from "../../runtime/bytes.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

/** The text that a phone signs to log in. */
export function signedText(proof: Omit<Proof, "signature">): string {
  return [
    "deeppilot-auth-v2",
    `device-id:${base64url(proof.deviceId)}`,
    `nonce:${proof.nonce}`,
    `audience:${base64url(proof.audience)}`,
    `issued-at:${proof.issuedAt}`,
    `expires-at:${proof.expiresAt}`,
    `device-name:${base64url(proof.deviceName)}`,
    `app-version:${base64url(proof.appVersion)}`,
    `resume-cursor:${proof.resumeCursor ?? "-"}`,
  ].join("\n");
}

/** The bytes of an uncompressed P-256 point, or undefined. Web Crypto alone would take one that is off the curve. */
export function parsePublicKey(text: string): Uint8Array<ArrayBuffer> | undefined {
  try {
    const bytes = decode(text);
    return p256.utils.isValidPublicKey(bytes, false) ? bytes : undefined;
  } catch {
    return undefined;
  }
}

/** Web Crypto verifies, because it accepts the high-S signatures that phones make. Noble only unpacks the DER. */
export async function isSignedBy(publicKey: string, proof: Proof): Promise<boolean> {
  let signature;
  try {
    signature = new Uint8Array(p256.Signature.fromBytes(decode(proof.signature), "der").toBytes("compact"));
  } catch {
    return false;
  }
  const key = await crypto.subtle.importKey("raw", decode(publicKey), ALGORITHM, false, ["verify"]);
  return crypto.subtle.verify(ALGORITHM, key, signature, new TextEncoder().encode(signedText(proof)));
}

function decode(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.fromBase64(text, { alphabet: "base64url" });
}
