// Makes `node:https` trust the CA in DENO_CERT, which Deno applies to `fetch` alone.
import { rootCertificates } from "node:tls";
import { readSmallFile } from "../files.ts";

/** To be spread into the options of a request. */
export async function trustDenoCert(): Promise<{ ca?: string[] }> {
  const path = Deno.env.get("DENO_CERT");
  return path ? { ca: [...rootCertificates, await readSmallFile(path, "DENO_CERT")] } : {};
}
