import { Buffer } from "node:buffer";

/** The longest that a two-byte length can say. Anything longer is not worth copying. */
export const MAX_BATCHED_BYTES = 0xffff;

const FINAL_TEXT = 0x81;
const TWO_BYTE_LENGTH = 126;

/** Phones that watch the same session get the same burst, one after the other. */
let last: { texts: Uint8Array[]; frames: Buffer } | undefined;

/**
 * A server's WebSocket text frames, one for each of `texts`, in one buffer. Going through `ws` takes two writes to the
 * stream for each frame, which is most of what a token costs.
 */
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
