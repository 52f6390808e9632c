// Reads untrusted JSON within limits, and writes JSON that every peer can parse. A limit on size alone does not bound
// the cost: `JSON.parse` turns 48 MiB of brackets into gigabytes, and takes many seconds. So depth and values are
// counted first, in one pass that builds nothing.
import { Buffer } from "node:buffer";
import { KIB, MIB, parseJson } from "./bytes.ts";

/** Far below the depth at which `JSON.stringify` runs out of stack. */
const MAX_DEPTH = 256;
/** The largest valid request, 100 answers of 100 labels each, has 10,400 values. */
export const MAX_REQUEST_VALUES = 16_384;
/**
 * A text that exceeds a limit still needs an error reply, with the request's id. So its envelope is parsed: the
 * top-level fields that hold no list or object, up to these limits. They fit an id of 4,096 characters that are all
 * escaped.
 */
const ENVELOPE = { fields: 32, fieldBytes: 32 * KIB };
/** How many more bytes are searched for envelope fields once a limit is exceeded, not counting those in strings. */
const SEARCHED_BYTES = MIB;
/** About what the heap spends on a value, besides its text. */
const VALUE_BYTES = 64;

const [QUOTE, COMMA, BACKSLASH] = [0x22, 0x2c, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

export interface JsonLimits {
  values: number;
  bytes?: number;
}

interface Parsed {
  /** Undefined if the text is not JSON. If a limit is exceeded, only the envelope fields: see {@link ENVELOPE}. */
  value: unknown;
  /** Says which limit is exceeded, if any. */
  excess?: string;
  /** Roughly how many bytes of heap `value` takes. */
  heapBytes: number;
}

/**
 * Parses untrusted JSON. A lone surrogate becomes U+FFFD, since a model's API or another phone's parser would refuse
 * any text that holds one. A key `__proto__` is dropped, since a program further on might assign it.
 */
export function readJson(data: Buffer, limits: JsonLimits = { values: MAX_REQUEST_VALUES }): Parsed {
  const { values, depth, flatFields } = measure(data, limits);
  const excess = depth > MAX_DEPTH
    ? `Nested more than ${MAX_DEPTH} deep`
    : values > limits.values
    ? `More than ${limits.values} values`
    : data.length > (limits.bytes ?? Infinity) && `More than ${limits.bytes} bytes`;
  if (!excess) return { value: sanitize(parseJson(data.toString())), heapBytes: estimateHeapBytes(data, values) };
  const envelope = `{${flatFields.map(([from, to]) => data.toString("utf8", from, to)).join()}}`;
  return { value: sanitize(parseJson(envelope)), excess, heapBytes: envelope.length };
}

/**
 * JSON for a peer. A lone surrogate, which can come from a model or a file name, becomes U+FFFD. Otherwise Apple's
 * parser refuses the whole text, and the reference relay drops the link.
 */
export function writeJson(value: unknown): string {
  const json = JSON.stringify(value);
  // JSON.stringify writes `\ud…` only for a lone surrogate, unless the backslash is the end of an escaped backslash.
  return json.includes("\\ud") ? json.replace(/(\\\\)|\\ud.../g, (_, slash) => slash ?? "\ufffd") : json;
}

/** The memory that a parsed value takes, roughly. */
export function heapBytesOf(value: object): number {
  const data = Buffer.from(JSON.stringify(value));
  return estimateHeapBytes(data, measure(data, { values: Infinity }).values);
}

function estimateHeapBytes(data: Buffer, values: number): number {
  return data.length + values * VALUE_BYTES;
}

/**
 * Counts values and depth, and finds the envelope fields, without parsing. An empty list or object counts as two
 * values. For a text that is not JSON, the count is at least what `JSON.parse` would build before it fails.
 */
function measure(data: Buffer, limits: JsonLimits) {
  const flatFields: [from: number, to: number][] = [];
  let [values, depth, deepest] = [1, 0, 0];
  /** Where the current top-level field began, or -Infinity once the field is seen to hold a list or an object. */
  let from = -Infinity;
  const isTooLong = data.length > (limits.bytes ?? Infinity);
  for (let at = 0, left = SEARCHED_BYTES; at < data.length && left > 0; at++) {
    if (isTooLong || values > limits.values || deepest > MAX_DEPTH) left--;
    const byte = data[at];
    if (byte === QUOTE) at = endOfString(data, at);
    else if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
      values++;
      if (++depth > deepest) deepest = depth;
      from = depth === 1 ? at + 1 : -Infinity;
    } else if (byte === COMMA || byte === CLOSE_LIST || byte === CLOSE_OBJECT) {
      if (depth === 1) {
        if (flatFields.length < ENVELOPE.fields && at - from <= ENVELOPE.fieldBytes) flatFields.push([from, at]);
        from = at + 1;
      }
      if (byte === COMMA) values++;
      else depth--;
    }
  }
  return { values, depth: deepest, flatFields };
}

function endOfString(data: Buffer, start: number): number {
  // The first KiB is scanned by hand. The rest may be an image, megabytes without an escape, which `indexOf` crosses
  // far faster.
  let at = start + 1;
  for (const scanEnd = Math.min(data.length, at + KIB); at < scanEnd; at += data[at] === BACKSLASH ? 2 : 1) {
    if (data[at] === QUOTE) return at;
  }
  const quote = data.indexOf(QUOTE, at);
  if (quote < 0) return data.length;
  if (data[quote - 1] !== BACKSLASH) return quote;
  while (at < data.length && data[at] !== QUOTE) at += data[at] === BACKSLASH ? 2 : 1;
  return at;
}

/** Replaces lone surrogates and drops `__proto__` keys, in place. */
function sanitize(value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) value[at] = sanitize(value[at]);
    return value;
  }
  const fields = value as Record<string, unknown>;
  for (const key of Object.keys(fields)) {
    const field = fields[key];
    if (key === "__proto__" || !key.isWellFormed()) delete fields[key];
    if (key !== "__proto__") fields[key.toWellFormed()] = sanitize(field);
  }
  return fields;
}
