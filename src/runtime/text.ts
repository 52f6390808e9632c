/** At most `length` UTF-16 units of `text`, never half of a surrogate pair. */
export function cut(text: string, length: number): string {
  if (text.length <= length) return text;
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? length - 1 : length);
}

/**
 * `text` as one line that is safe to show, in a terminal too: no control characters, and no
 * direction overrides that would make it read differently from what it is.
 */
export function oneLine(text: string, length = Infinity): string {
  const line = text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, " ").trim().toWellFormed();
  return line.length <= length ? line : `${cut(line, length - 1)}…`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For text that may hold a URL that `dsh web` printed. */
export function withoutTokens(text: string): string {
  return text.replace(/token=[^\s'"&)]+/gi, "token=…");
}
