// Keeps what is sent to phones within the size limits of a frame: truncates a value that is too large, and splits a
// long list into pages.
import { jsonBytes, KIB } from "../runtime/bytes.ts";
import { truncateText } from "../runtime/text.ts";

/** The most JSON that one row, delta, summary or card may take. */
export const ROW_BYTES = 256 * KIB;
/** The most JSON that a list of them may take. It leaves room for an envelope within 1 MiB. */
export const PAGE_BYTES = 900 * KIB;

/** No string is truncated below this length. Ids, kinds and media types are shorter, and so stay whole. */
const MIN_STRING_LENGTH = 128;

/**
 * `value` itself if its JSON takes at most `bytes`. Otherwise a copy marked `truncated`, in which the
 * longest strings and lists have lost as little as it takes to fit.
 */
export function truncateJson<T extends object>(value: T, bytes = ROW_BYTES): T & { truncated?: boolean } {
  if (jsonBytes(value) <= bytes) return value;
  const capped = (length: number) => ({ ...cap(value, length) as T, truncated: true });
  let [fits, tooLong] = [0, bytes];
  while (tooLong - fits > 1) {
    const length = (fits + tooLong) >> 1;
    if (jsonBytes(capped(length)) <= bytes) fits = length;
    else tooLong = length;
  }
  return capped(fits);
}

function cap(value: unknown, length: number): unknown {
  if (typeof value === "string") return truncateText(value, Math.max(length, MIN_STRING_LENGTH));
  if (Array.isArray(value)) return value.slice(0, length).map((item) => cap(item, length));
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, cap(item, length)]));
}

/** The first items of `items` whose JSON array stays within `budget`. The very first only has to fit a page. */
export function firstPage<T>(items: Iterable<T>, budget = PAGE_BYTES): T[] {
  const page: T[] = [];
  let bytes = 1;
  for (const item of items) {
    bytes += jsonBytes(item) + 1;
    if (bytes > (page.length > 0 ? budget : PAGE_BYTES)) break;
    page.push(item);
  }
  return page;
}

/** All of `items`, in pages. Each item must fit a page by itself. */
export function* pages<T>(items: T[]): Generator<T[]> {
  for (let rest = items; rest.length > 0;) {
    const page = firstPage(rest);
    yield page;
    rest = rest.slice(Math.max(1, page.length));
  }
}
