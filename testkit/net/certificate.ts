// Makes throwaway TLS certificates for the servers that tests start.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadTlsIdentity } from "../../src/net/certificates/identity.ts";

/** A self-signed certificate for localhost and 127.0.0.1, and its key, that no store keeps. */
export const newTlsIdentity = () => loadTlsIdentity({ get() {}, commit() {} }, Date.now());

/** Writes a new one, and returns the paths of its two parts. */
export async function writeCertificate(dir, name = "server") {
  const identity = await newTlsIdentity();
  const paths = { cert: join(dir, `${name}.crt`), key: join(dir, `${name}.key`) };
  for (const [part, path] of Object.entries(paths)) writeFileSync(path, identity[part]);
  return paths;
}
