import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { createPrivateKey, createPublicKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import { once } from "node:events";
import { isIP } from "node:net";
import { connect } from "node:tls";
import { sha256 } from "../runtime/bytes.ts";
import { DAY, SECOND } from "../runtime/clock.ts";
import type { Store } from "../store/store.ts";

/** The name, key and extensions match the DeepPilot plugin's certificate, since the iOS app's checks are unknown. */
const NAME = "dsh-deeppilot";
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const LIFETIME_MS = 3650 * DAY;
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
    tls = { key, cert: await selfSign(key, now) };
    await store.commit({ kind: "tls", value: tls });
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
  const { notBefore, notAfter } = new x509.X509Certificate(cert);
  return now < notBefore.getTime() || now > notAfter.getTime() - RENEW_EARLY_MS;
}

async function selfSign(key: string, now: number): Promise<string> {
  const pkcs8 = new Uint8Array(createPrivateKey(key).export({ type: "pkcs8", format: "der" }));
  const spki = new Uint8Array(createPublicKey(key).export({ type: "spki", format: "der" }));
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${NAME}`,
    // A day of slack for a phone whose clock is behind.
    notBefore: new Date(now - DAY),
    notAfter: new Date(now + LIFETIME_MS),
    signingAlgorithm: ALGORITHM,
    keys: {
      privateKey: await crypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, false, ["sign"]),
      publicKey: await crypto.subtle.importKey("spki", spki, ALGORITHM, true, ["verify"]),
    },
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature | x509.KeyUsageFlags.keyAgreement, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension([
        { type: "dns", value: NAME },
        { type: "dns", value: "localhost" },
        { type: "ip", value: "127.0.0.1" },
      ]),
    ],
  });
  return cert.toString("pem");
}
