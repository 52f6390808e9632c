// Reads the certificates from a PEM file that a flag names.
import { X509Certificate } from "node:crypto";
import { readSmallFile } from "../runtime/files.ts";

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
