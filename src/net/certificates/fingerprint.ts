// Computes the fingerprint of a TLS key, which is what apps pin: from a certificate, or by connecting to an address.
import { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { sha256 } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { type DialOptions, dialTls } from "../dial.ts";

const PROBE_TIMEOUT_MS = 3 * SECOND;

export function fingerprintOf(cert: string | Uint8Array): string {
  return `sha256:${sha256(new X509Certificate(cert).publicKey.export({ type: "spki", format: "der" }))}`;
}

export function peerFingerprint(socket: TLSSocket): string {
  return fingerprintOf(socket.getPeerCertificate().raw);
}

/** Connects to an https address, looks at its certificate and hangs up. */
export async function servedKey(url: URL, options: DialOptions): Promise<{ fingerprint: string; isTrusted: boolean }> {
  const socket = await dialTls(url, options);
  try {
    return { fingerprint: peerFingerprint(socket), isTrusted: socket.authorized };
  } finally {
    socket.destroy();
  }
}

/** The fingerprint of the key that an https address serves. Undefined if it cannot be reached. */
export function servedFingerprint(url: URL, signal?: AbortSignal): Promise<string | undefined> {
  const timeout = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  return servedKey(url, { signal: signal ? AbortSignal.any([signal, timeout]) : timeout })
    .then(({ fingerprint }) => fingerprint, () => undefined);
}
