// The bridge's own TLS key and self-signed certificate. Apps pin the key when they pair, so it must never change.
import { generateKeyPairSync, X509Certificate } from "node:crypto";
import { DAY } from "../../runtime/clock.ts";
import type { Store } from "../../store/store.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { Certificate } from "./tls_server.ts";

const RENEW_EARLY_MS = 30 * DAY;

export interface TlsIdentity extends Certificate {
  /** What phones pin. It depends on the key alone, so it outlives any certificate. */
  fingerprint: string;
}

/** Makes the key on the first start and keeps it for good. The certificate is renewed on that same key. */
export async function loadTlsIdentity(store: Store, now: number): Promise<TlsIdentity> {
  let tls = await store.get("tls");
  if (!tls || needsRenewal(tls.cert, now)) {
    tls = await selfSigned(now, tls?.key);
    await store.commit({ kind: "tls", value: tls, isCritical: true });
  }
  return { ...tls, fingerprint: fingerprintOf(tls.cert) };
}

/** A certificate for `key`, or for a new key. */
export async function selfSigned(now: number, key?: string): Promise<Certificate> {
  key ??= String(
    generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" }),
  );
  return { key, cert: await (await import("./x509.ts")).selfSign(key, now) };
}

function needsRenewal(cert: string, now: number): boolean {
  const { validFrom, validTo } = new X509Certificate(cert);
  return now < Date.parse(validFrom) || now > Date.parse(validTo) - RENEW_EARLY_MS;
}
