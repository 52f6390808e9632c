// A fake Web Push service, together with the browser that has subscribed to it. It verifies each request's signature,
// and decrypts the body with another implementation than the bridge's.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { createECDH, createPublicKey, randomBytes, verify } from "node:crypto";
import ece from "http_ece";
import { startFakeHttpsServer } from "./https_server.ts";

/** Each recorded call also has the `claims` of its JWT, and its decrypted `payload`. */
export async function startWebPushService() {
  const browser = createECDH("prime256v1");
  const keys = { p256dh: browser.generateKeys("base64url"), auth: randomBytes(16).toString("base64url") };
  const server = await startFakeHttpsServer({ http2: false }, (call) => {
    if (!call.headers.authorization) return { status: 401 };
    const [, signed, signature, key] = /^vapid t=(\S+)\.([\w-]+), k=([\w-]+)$/.exec(call.headers.authorization);
    const point = Buffer.from(key, "base64url");
    const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((half) => half.toString("base64url"));
    const publicKey = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
    assert(
      verify(
        "sha256",
        Buffer.from(signed),
        { key: publicKey, dsaEncoding: "ieee-p1363" },
        Buffer.from(signature, "base64url"),
      ),
    );
    assert(call.bytes.length <= 4096);
    call.key = key;
    call.claims = JSON.parse(Buffer.from(signed.split(".")[1], "base64url"));
    call.payload = JSON.parse(
      ece.decrypt(call.bytes, { version: "aes128gcm", privateKey: browser, authSecret: keys.auth }),
    );
    return { status: 200 };
  });
  return {
    ...server,
    subscription: { endpoint: `${server.url}/send/secret-id?x=1`, keys },
    [Symbol.dispose]: server.close,
  };
}
