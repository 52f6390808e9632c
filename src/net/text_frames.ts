// Encodes a burst of WebSocket text frames into one buffer. Sending through `ws` takes two writes to the stream for
// each frame, which is most of the cost of streaming a model's tokens.
import { Buffer } from "node:buffer";

/** The most that a frame's two-byte length field can hold. A longer text is not worth copying into a batch. */
export const MAX_BATCHED_BYTES = 0xffff;

const FINAL_TEXT = 0x81;
const TWO_BYTE_LENGTH = 126;

/** The last result is cached, since phones that watch the same session get the same burst, one after the other. */
let last: { texts: Uint8Array[]; frames: Buffer } | undefined;

/** One frame for each of `texts`. The frames are not masked, so only a server may send them. */
export function textFrames(texts: Uint8Array[]): Buffer {
  if (last?.texts.length === texts.length && last.texts.every((text, at) => text === texts[at])) return last.frames;
  const frames = Buffer.allocUnsafe(
    texts.reduce((sum, { length }) => sum + length + (length < TWO_BYTE_LENGTH ? 2 : 4), 0),
  );
  let at = 0;
  for (const text of texts) {
    frames[at++] = FINAL_TEXT;
    frames[at++] = Math.min(text.length, TWO_BYTE_LENGTH);
    if (text.length >= TWO_BYTE_LENGTH) at = frames.writeUInt16BE(text.length, at);
    frames.set(text, at);
    at += text.length;
  }
  last = { texts, frames };
  return frames;
}
