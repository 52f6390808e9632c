import { generateKeyPairSync, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP } from "node:net";
import { connect } from "node:tls";
import { sha256 } from "../../runtime/bytes.ts";
import { DAY, SECOND } from "../../runtime/clock.ts";
import type { Store } from "../../store/store.ts";

const RENEW_EARLY_MS = 30 * DAY;
const PROBE_TIMEOUT_MS = 3 * SECOND;

export interface TlsIdentity {
  key: string;
  cert: string;
  /** What phones pin. It depends on the key alone, so it outlives any certificate. */
  fingerprint: string;
}

/** Makes the key on the first start and keeps it for good. The certificate is renewed on that same key. */
export async function loadTlsIdentity(store: Store, now: number): Promise<TlsIdentity> {
  let tls = await store.get("tls");
  if (!tls || needsRenewal(tls.cert, now)) {
    const key = tls?.key ??
      String(generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" }));
    // Its library takes longer to load than all else in a start.
    const { selfSign } = await import("./self_sign.ts");
    tls = { key, cert: await selfSign(key, now) };
    await store.commit({ kind: "tls", value: tls, isVital: true });
  }
  return { ...tls, fingerprint: fingerprintOf(tls.cert) };
}

export function fingerprintOf(cert: string | Uint8Array): string {
  return `sha256:${sha256(new X509Certificate(cert).publicKey.export({ type: "spki", format: "der" }))}`;
}

/** The fingerprint of the key that an https address serves. Undefined if it cannot be reached. */
export async function servedFingerprint({ hostname, port }: URL, signal?: AbortSignal): Promise<string | undefined> {
  const host = hostname.replace(/^\[|\]$/g, "");
  // The chain is beside the point: nothing is sent, and only the key is compared.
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

function needsRenewal(cert: string, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  return now < Date.parse(validFrom) || now > Date.parse(validTo) - RENEW_EARLY_MS;
}
