// A line of code or output is drawn as a list of spans, each with its own colour.

export interface Span {
  text: string;
  className?: string | undefined;
  style?: Record<string, string>;
}

/** From a start up to an end, which is not included. */
export type Range = [start: number, end: number];

/** What the page sends to the worker in lazy/highlight.ts. It answers with the spans of each line, or with null. */
export interface HighlightRequest {
  code: string;
  language: string;
}

/** `spans`, with `className` added to the characters in `ranges`. Those must be in order and apart. */
export function withRanges(spans: Span[], ranges: Range[], className: string): Span[] {
  const result: Span[] = [];
  let [position, next] = [0, 0];
  for (const span of spans) {
    for (let rest = span.text; rest;) {
      while (Number(ranges[next]?.[1]) <= position) next++;
      const [start, end] = ranges[next] ?? [Infinity, Infinity];
      const isInside = start <= position;
      const text = rest.slice(0, (isInside ? end : start) - position);
      result.push({ ...span, text, ...isInside && { className: `${span.className ?? ""} ${className}` } });
      [rest, position] = [rest.slice(text.length), position + text.length];
    }
  }
  return result;
}

/** `spans`, with what a search for `pattern` finds in them marked. It must have the flag `g`. */
export function withMatches(spans: Span[], pattern: RegExp | undefined): Span[] {
  if (!pattern) return spans;
  const matches = spans.map(({ text }) => text).join("").matchAll(pattern);
  return withRanges(spans, Array.from(matches, ({ index, 0: text }) => [index, index + text.length]), "found");
}
