// Makes the self-signed certificate that the bridge serves to apps which pin its key, and the request for a trusted
// one. Import it on demand: the X.509 library takes longer to load than all the rest of a start.
import "reflect-metadata";
import * as x509 from "@peculiar/x509";
import { createPrivateKey, createPublicKey } from "node:crypto";
import { base64url } from "../../runtime/bytes.ts";
import { DAY } from "../../runtime/clock.ts";

/** The name, key and extensions match the DeepPilot plugin's certificate, since the iOS app's checks are unknown. */
const NAME = "dsh-deeppilot";
const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const LIFETIME_MS = 3650 * DAY;

/** Returns a certificate for the private `key`. Both are in PEM. */
export async function selfSign(key: string, now: number): Promise<string> {
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${NAME}`,
    // A day of slack for a phone whose clock is behind.
    notBefore: new Date(now - DAY),
    notAfter: new Date(now + LIFETIME_MS),
    signingAlgorithm: ALGORITHM,
    keys: await keyPairOf(key),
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

/** A request for a certificate for `name` and the private `key`, as ACME takes it: in DER, in base64url. */
export async function signingRequest(key: string, name: string): Promise<string> {
  const request = await x509.Pkcs10CertificateRequestGenerator.create({
    signingAlgorithm: ALGORITHM,
    keys: await keyPairOf(key),
    extensions: [new x509.SubjectAlternativeNameExtension([{ type: "dns", value: name }], true)],
  });
  return base64url(new Uint8Array(request.rawData));
}

async function keyPairOf(key: string): Promise<CryptoKeyPair> {
  const pkcs8 = new Uint8Array(createPrivateKey(key).export({ type: "pkcs8", format: "der" }));
  const spki = new Uint8Array(createPublicKey(key).export({ type: "spki", format: "der" }));
  return {
    privateKey: await crypto.subtle.importKey("pkcs8", pkcs8, ALGORITHM, false, ["sign"]),
    publicKey: await crypto.subtle.importKey("spki", spki, ALGORITHM, true, ["verify"]),
  };
}
