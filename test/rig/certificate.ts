import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { loadTlsIdentity } from "../../src/net/tls_identity.ts";

/** Writes a new self-signed certificate for localhost and 127.0.0.1, and its key. Returns their paths. */
export async function writeCertificate(dir, name = "server") {
  const identity = await loadTlsIdentity({ get() {}, commit() {} }, Date.now());
  const paths = { cert: join(dir, `${name}.crt`), key: join(dir, `${name}.key`) };
  for (const [part, path] of Object.entries(paths)) writeFileSync(path, identity[part]);
  return paths;
}
