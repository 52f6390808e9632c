// Computes the fingerprint of a TLS key, which is what apps pin: from a certificate, or by connecting to an address.
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP } from "node:net";
import { connect } from "node:tls";
import { sha256 } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";

const PROBE_TIMEOUT_MS = 3 * SECOND;

export function fingerprintOf(cert: string | Uint8Array): string {
  return `sha256:${sha256(new X509Certificate(cert).publicKey.export({ type: "spki", format: "der" }))}`;
}

/** The fingerprint of the key that an https address serves. Undefined if it cannot be reached. */
export async function servedFingerprint({ hostname, port }: URL, signal?: AbortSignal): Promise<string | undefined> {
  const host = hostname.replace(/^\[|\]$/g, "");
  // The certificate chain need not be valid: no data is sent, and only the key is compared.
  const socket = connect({
    host,
    port: Number(port || 443),
    rejectUnauthorized: false,
    ...!isIP(host) && { servername: host },
  });
  try {
    const timeout = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    await once(socket, "secureConnect", { signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
    return fingerprintOf(socket.getPeerCertificate().raw);
  } catch {
    return undefined;
  } finally {
    socket.on("error", () => {}).destroy();
  }
}
