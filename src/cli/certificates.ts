// Reads the certificates and keys in the PEM files that flags name, and notices when a server's files are renewed.
import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Certificate } from "../net/certificates/tls_server.ts";
import { type Cancel, every, SECOND, systemClock } from "../runtime/clock.ts";
import { readSmallFile } from "../runtime/files.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";

/** The files are read again rather than watched, since certbot and Kubernetes renew them by swapping links. */
const RELOAD_MS = 2 * SECOND;

type TlsPaths = Record<keyof Certificate, string>;

/** The certificates in a PEM file, without whatever else it holds. `what` describes the file in error messages. */
export async function readCertificates(path: string, what: string): Promise<string> {
  const text = await readSmallFile(path, what);
  const blocks = text.match(/-----BEGIN CERTIFICATE-----[^-]*(-----END CERTIFICATE-----)?/g) ?? [""];
  try {
    return blocks.map((block) => new X509Certificate(block.split(/\s*[\r\n]\s*/).join("\n")).toString()).join("\n");
  } catch {
    throw new Error(`${path} is not a certificate in PEM, which starts with "-----BEGIN CERTIFICATE-----"`);
  }
}

export async function readTlsFiles(paths: TlsPaths): Promise<Certificate> {
  const cert = await readCertificates(paths.cert, "the certificate");
  const pem = await readSmallFile(paths.key, "the key");
  let key;
  try {
    key = createPrivateKey(pem);
  } catch {
    throw new Error(`${paths.key} is not a private key in PEM without a passphrase`);
  }
  if (!new X509Certificate(cert).checkPrivateKey(key)) {
    throw new Error(`${paths.key} is not the key of the first certificate in ${paths.cert}`);
  }
  return { cert, key: key.export({ type: "pkcs8", format: "pem" }).toString() };
}

/** Files that cannot be used, as while only one of the two has been replaced, leave the last good ones in use. */
export function watchTlsFiles(
  paths: TlsPaths,
  { loaded, onChange, log }: { loaded: Certificate; onChange(certificate: Certificate): void; log: Log },
): Cancel {
  let lastFault = "";
  return every(systemClock, RELOAD_MS, async () => {
    try {
      const found = await readTlsFiles(paths);
      lastFault = "";
      if (found.cert === loaded.cert) return;
      onChange(found);
      loaded = found;
      log.info(`Serving the new certificate in ${paths.cert}`);
    } catch (error) {
      if (messageOf(error) !== lastFault) log.warn(`Keeping the certificate that is in use: ${messageOf(error)}`);
      lastFault = messageOf(error);
    }
  });
}
