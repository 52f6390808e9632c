// The output of one job, as current DSH keeps it: the newest chunks, each at a byte offset that never changes.
import { Buffer } from "node:buffer";

const RETAINED_BYTES = 256 * 1024;
const FRAME_BYTES = 64 * 1024;

const endOf = ({ at, text }) => at + Buffer.byteLength(text);

export class JobOutput {
  total = 0;
  #chunks = [];

  get earliest() {
    return this.#chunks[0]?.at ?? this.total;
  }

  append(text, channel) {
    if (!text) return;
    const bytes = Buffer.from(text);
    // Of a chunk that is too large by itself, the end is kept, from the start of a character.
    let cut = Math.max(0, bytes.length - RETAINED_BYTES);
    while (bytes[cut] >> 6 === 0b10) cut++;
    const kept = { at: this.total + cut, text: bytes.toString("utf8", cut), channel };
    this.#chunks.push(cut ? { ...kept, gapBefore: true } : kept);
    this.total += bytes.length;
    this.#chunks = this.#chunks.filter(({ at }) => this.total - at <= RETAINED_BYTES);
  }

  /** The `output` frames from an offset on. Chunks are never split, so the first can start before `from`. */
  framesFrom(from) {
    const batches = [];
    for (const chunk of this.#chunks.filter((chunk) => endOf(chunk) > from)) {
      const batch = batches.at(-1);
      if (batch && chunk.at - batch[0].at < FRAME_BYTES) batch.push(chunk);
      else batches.push([chunk]);
    }
    const frames = batches.map((chunks) => ({ type: "output", chunks, next: endOf(chunks.at(-1)) }));
    if (from < this.earliest) frames[0].lossy = true;
    return frames;
  }
}
