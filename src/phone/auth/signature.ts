// Verifies the ECDSA signature in a phone's login proof.
import { p256 } from "@noble/curves/nist.js";
import { signedText } from "../../protocol/login.ts";
import type { Proof } from "../../protocol/payloads.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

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
