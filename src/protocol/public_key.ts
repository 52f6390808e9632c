// Reads the P-256 public keys that phones send, for pairing and for Web Push.
import { p256 } from "@noble/curves/nist.js";

/** The bytes of an uncompressed P-256 point, or undefined. Web Crypto alone would take one that is off the curve. */
export function parsePublicKey(text: string): Uint8Array<ArrayBuffer> | undefined {
  try {
    const bytes = Uint8Array.fromBase64(text, { alphabet: "base64url" });
    return p256.utils.isValidPublicKey(bytes, false) ? bytes : undefined;
  } catch {
    return undefined;
  }
}
