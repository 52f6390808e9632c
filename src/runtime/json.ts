// JSON from and to peers. The size of what arrives does not bound its cost: `JSON.parse` makes gigabytes of 48 MiB of
// brackets, and takes many seconds over it. So the shape is measured first, in one pass that builds nothing.
import { Buffer } from "node:buffer";
import { KIB, MIB, parseJson } from "./bytes.ts";

/** Far below the depth at which `JSON.stringify` runs out of stack. */
const MAX_DEPTH = 256;
/** The largest request, 100 answers of 100 labels each, has 10,400. */
export const MAX_REQUEST_VALUES = 16_384;
/** Room for an envelope, with an id of 4,096 characters that are all escaped. */
const OUTLINE = { fields: 32, fieldBytes: 32 * KIB };
/** How far a text that is past a limit is still searched for those fields, not counting its strings. */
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
  /** Undefined if it is not JSON. Past a limit it has only the short, flat fields, by which a refusal finds its way. */
  value: unknown;
  /** Says which limit it is past. */
  excess?: string;
  /** As {@link weightOf} gives it. */
  weight: number;
}

/**
 * Half a surrogate pair becomes U+FFFD, since a model's API or another phone's parser would refuse all that has it.
 * A key `__proto__` is dropped, since a program further on might assign it.
 */
export function readJson(data: Buffer, limits: JsonLimits = { values: MAX_REQUEST_VALUES }): Parsed {
  const { values, depth, flatFields } = measure(data, limits);
  const excess = depth > MAX_DEPTH
    ? `Nested more than ${MAX_DEPTH} deep`
    : values > limits.values
    ? `More than ${limits.values} values`
    : data.length > (limits.bytes ?? Infinity) && `More than ${limits.bytes} bytes`;
  if (!excess) return { value: mend(parseJson(data.toString())), weight: weigh(data, values) };
  const outline = `{${flatFields.map(([from, to]) => data.toString("utf8", from, to)).join()}}`;
  return { value: mend(parseJson(outline)), excess, weight: outline.length };
}

/**
 * JSON for a peer. Half a surrogate pair, which a model or a file name can bring, becomes U+FFFD: Apple's parser refuses
 * the whole text over one, and the reference relay drops the link.
 */
export function writeJson(value: unknown): string {
  const json = JSON.stringify(value);
  // Such a half is the only `\ud…` that JSON.stringify writes, unless the backslash is itself an escaped one.
  return json.includes("\\ud") ? json.replace(/(\\\\)|\\ud.../g, (_, slash) => slash ?? "\ufffd") : json;
}

/** The memory that a parsed value takes, roughly. */
export function heapBytesOf(value: object): number {
  const data = Buffer.from(JSON.stringify(value));
  return weigh(data, measure(data, { values: Infinity }).values);
}

function weigh(data: Buffer, values: number): number {
  return data.length + values * VALUE_BYTES;
}

/** An empty list or object counts twice. Of a text that is not JSON, it counts no less than would be built. */
function measure(data: Buffer, limits: JsonLimits) {
  const flatFields: [from: number, to: number][] = [];
  let [values, depth, deepest] = [1, 0, 0];
  /** Where the present field of the outermost object began, for as long as it is flat. */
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
        if (flatFields.length < OUTLINE.fields && at - from <= OUTLINE.fieldBytes) flatFields.push([from, at]);
        from = at + 1;
      }
      if (byte === COMMA) values++;
      else depth--;
    }
  }
  return { values, depth: deepest, flatFields };
}

function endOfString(data: Buffer, start: number): number {
  // An image is megabytes without an escape, which the native search crosses far faster.
  let at = start + 1;
  for (const near = Math.min(data.length, at + KIB); at < near; at += data[at] === BACKSLASH ? 2 : 1) {
    if (data[at] === QUOTE) return at;
  }
  const quote = data.indexOf(QUOTE, at);
  if (quote < 0) return data.length;
  if (data[quote - 1] !== BACKSLASH) return quote;
  while (at < data.length && data[at] !== QUOTE) at += data[at] === BACKSLASH ? 2 : 1;
  return at;
}

function mend(value: unknown): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) {
    for (let at = 0; at < value.length; at++) value[at] = mend(value[at]);
    return value;
  }
  const fields = value as Record<string, unknown>;
  for (const key of Object.keys(fields)) {
    const field = fields[key];
    if (key === "__proto__" || !key.isWellFormed()) delete fields[key];
    if (key !== "__proto__") fields[key.toWellFormed()] = mend(field);
  }
  return fields;
}
