// Small helpers for bytes: size units, base64url, SHA-256, random tokens, and JSON parsing that does not throw.
import { Buffer } from "node:buffer";
import { hash, randomBytes } from "node:crypto";

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** Unpadded base64url of bytes, or of a string's UTF-8. */
export function base64url(data: string | Uint8Array): string {
  return Buffer.from(data).toString("base64url");
}

/** SHA-256 as unpadded base64url. */
export function sha256(data: string | Uint8Array): string {
  return hash("sha256", data, "base64url");
}

export function sha256Hex(data: string): string {
  return hash("sha256", data, "hex");
}

export function randomHex(bytes: number): string {
  return randomBytes(bytes).toString("hex");
}

export function randomToken(bytes: number): string {
  return base64url(randomBytes(bytes));
}

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

/** The value that `text` holds, or undefined if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
