// Computes the fingerprint of a TLS key, which is what apps pin: from a certificate, or by connecting to an address.
import { X509Certificate } from "node:crypto";
import type { TLSSocket } from "node:tls";
import { sha256 } from "../../runtime/bytes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { type Proxy, proxyFor } from "../../runtime/proxy/settings.ts";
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

/**
 * The key that an https address of this computer serves, and the proxy by which it was reached. The direct way comes
 * first, since that is a phone's, and a proxy cannot reach a tailnet. Without a fingerprint, the address cannot be
 * reached, and `proxy` is the last way that was tried. Throws if it needs the proxy and that setting is unusable.
 */
export async function findServedKey(
  url: URL,
  { signal, isDirectOnly }: { signal?: AbortSignal | undefined; isDirectOnly?: boolean | undefined } = {},
): Promise<{ fingerprint: string | undefined; proxy: Proxy | undefined }> {
  function look(proxy?: Proxy) {
    const timeout = AbortSignal.timeout(PROBE_TIMEOUT_MS);
    return servedKey(url, { proxy, signal: signal ? AbortSignal.any([signal, timeout]) : timeout })
      .then(({ fingerprint }) => fingerprint, () => undefined);
  }
  const direct = await look();
  const proxy = direct || isDirectOnly ? undefined : proxyFor(url);
  return { fingerprint: proxy ? await look(proxy) : direct, proxy };
}
