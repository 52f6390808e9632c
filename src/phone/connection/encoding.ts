// Encodes a v2 frame for the wire, in one of three forms: JSON text, deflated JSON, or JSON followed by raw bytes.
import { Buffer } from "node:buffer";
import { deflateRawSync } from "node:zlib";
import { BINARY_FORMAT, PROTOCOL_VERSION } from "../../protocol/constants.ts";
import { KIB } from "../../runtime/bytes.ts";
import { writeJson } from "../../runtime/json.ts";

const DEFLATE_ABOVE_BYTES = 8 * KIB;

/** A cache, so that an event frame is deflated once for all phones. */
const deflated = new WeakMap<Uint8Array, Uint8Array>();

interface OutgoingEnvelope {
  type: string;
  id?: string | undefined;
  seq?: number;
  ts: number;
  payload: object;
}

export function encodeFrame(envelope: OutgoingEnvelope): Uint8Array {
  return Buffer.from(writeJson({ v: PROTOCOL_VERSION, ...envelope }));
}

export function encodeWithBody(envelope: OutgoingEnvelope, body: Uint8Array): Uint8Array {
  const header = encodeFrame(envelope);
  const prefix = Buffer.of(BINARY_FORMAT.body, 0, 0, 0, 0);
  prefix.writeUInt32BE(header.length, 1);
  return Buffer.concat([prefix, header, body]);
}

/** The frame for a phone that accepts `deflate-raw`. */
export function compress(frame: Uint8Array): Uint8Array {
  if (frame.length <= DEFLATE_ABOVE_BYTES || isBinary(frame)) return frame;
  return deflated.getOrInsertComputed(
    frame,
    () => Buffer.concat([Buffer.of(BINARY_FORMAT.deflated), deflateRawSync(frame)]),
  );
}

/** JSON never begins with a format byte. */
export function isBinary(frame: Uint8Array): boolean {
  return frame[0] === BINARY_FORMAT.body || frame[0] === BINARY_FORMAT.deflated;
}
