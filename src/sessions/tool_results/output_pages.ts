// Cuts a call's output into what phones are sent: its pages, and its last lines. Offsets count bytes, so that a page is
// one read of a file.
import { Buffer } from "node:buffer";
import { HostError } from "../../host/errors.ts";
import type { ToolDetail, ToolOutputPage } from "../../protocol/tool_results.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import type { Output } from "./output.ts";

const LAST_LINES = 12;
const LAST_BYTES = 2 * KIB;
/** The most bytes that follow the first byte of a character in UTF-8. */
const MAX_CONTINUATION = 3;

/** `maxBytes` bounds the text as JSON, in which a control character takes up to six bytes. */
export async function pageOf(output: Output, offset: number, maxBytes: number): Promise<ToolOutputPage> {
  const [total, { incomplete }] = [sizeOf(output), output];
  // A spill file can vanish between two pages. The phone is then told so by `incomplete`, and not by an error.
  if (offset > total && !incomplete) throw new HostError("invalid", "offset: Is past the end of the output");
  const bytes = await readRange(output, offset, offset + maxBytes + 1);
  for (let limit = maxBytes;;) {
    const length = bytes.length <= limit ? bytes.length : pageLength(bytes, limit);
    const text = bytes.toString("utf8", 0, length);
    const excess = jsonBytes(text) / maxBytes;
    const hasMore = length > 0 && offset + length < total;
    if (excess <= 1) {
      return { text, ...hasMore && { nextOffset: offset + length }, total, ...incomplete && { incomplete } };
    }
    limit = Math.floor(length / excess);
  }
}

export async function lastLinesOf(output: Output): Promise<ToolDetail["output"]> {
  const total = sizeOf(output);
  const bytes = await readRange(output, Math.max(0, total - LAST_BYTES), total);
  let text = bytes.toString();
  // The first line was cut, maybe inside a character or a colour code. It is kept only if there is no other.
  if (total > LAST_BYTES) text = text.replace(/^[^\r\n]*[\r\n]+(?=\s*\S)|^\ufffd+/, "");
  if (total <= LAST_BYTES && !text.trim()) return undefined;
  const content = text.trimEnd();
  const last = content.split("\n").slice(-LAST_LINES).join("\n") + text.slice(content.length);
  return { text: last, isWhole: total <= LAST_BYTES && last === text && !output.incomplete };
}

/** After the last line break within `limit`, or else after a progress line's last state, or else between characters. */
function pageLength(bytes: Buffer, limit: number): number {
  const afterBreak = bytes.lastIndexOf("\n", limit - 1) + 1 || bytes.lastIndexOf("\r", limit - 2) + 1;
  if (afterBreak > 0) return afterBreak;
  const isContinuation = (byte = 0) => (byte & 0xc0) === 0x80;
  for (let length = limit; length >= limit - MAX_CONTINUATION; length--) {
    if (!isContinuation(bytes[length])) return length;
  }
  return limit;
}

function sizeOf({ parts }: Output): number {
  return parts.reduce((sum, { size }) => sum + size, 0);
}

async function readRange({ parts }: Output, start: number, end: number): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let at = 0;
  for (const { size, read } of parts) {
    const [from, to] = [Math.max(0, start - at), Math.min(size, end - at)];
    if (from < to) pieces.push(await read(from, to));
    at += size;
  }
  return Buffer.concat(pieces);
}
