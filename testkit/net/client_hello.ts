// Makes the first bytes of a TLS connection for tests: a real client's, or a ClientHello with chosen parts.
import { Buffer } from "node:buffer";
import { once } from "node:events";
import { duplexPair } from "node:stream";
import { connect } from "node:tls";

/** What the runtime's own TLS client sends. */
export async function realClientHello(options) {
  const [near, far] = duplexPair();
  const client = connect({ socket: near, ...options }).on("error", () => {});
  const [bytes] = await once(far, "data");
  client.destroy();
  return Buffer.from(bytes);
}

function vector(lengthBytes, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const length = Buffer.alloc(lengthBytes);
  length.writeUIntBE(body.length, 0, lengthBytes);
  return Buffer.concat([length, body]);
}

/**
 * The name comes after a key share of `keyBytes`, by default the size of X25519MLKEM768's, and so falls into a later
 * packet. The message is cut into records of `recordBytes`.
 */
export function clientHello(name, { protocols = [], keyBytes = 1216, recordBytes = 16_384 } = {}) {
  const extensions = [
    [[0, 51], vector(2, vector(2, [0x11, 0xec], vector(2, Buffer.alloc(keyBytes, 7))))],
    name ? [[0, 0], vector(2, vector(2, [0], vector(2, name)))] : [],
    protocols.length > 0 ? [[0, 16], vector(2, vector(2, ...protocols.map((it) => vector(1, it))))] : [],
  ].flat();
  const fields = [[3, 3], Buffer.alloc(32, 1), vector(1), vector(2, [0x13, 1]), vector(1, [0])];
  const message = Buffer.concat([Buffer.of(1), vector(3, ...fields, vector(2, ...extensions))]);
  const records = [];
  for (let at = 0; at < message.length; at += recordBytes) {
    records.push(Buffer.of(0x16, 3, 1), vector(2, message.subarray(at, at + recordBytes)));
  }
  return Buffer.concat(records);
}
