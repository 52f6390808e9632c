// Makes untrusted text safe to show or log: truncates it, removes or marks invisible characters, and hides tokens.

/** A run of what shows as nothing: spaces, controls, zero-width characters, and accents past the fourth on a letter. */
const INVISIBLE_RUN = /(?:[\s\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}\u2800\u{1d159}]|(?<=\p{M}{4})\p{M})+/gu;
/** A run that is kept, because emoji and some scripts are spelt with one or two joiners or variation selectors. */
const JOINERS = /^[\u200c\u200d\p{Variation_Selector}]{1,2} ?$/u;
const PART_LENGTH = 4096;

/** At most `length` UTF-16 units of `text`, never half of a surrogate pair. */
export function truncateText(text: string, length: number): string {
  if (text.length <= length) return text;
  const splitsPair = (text.codePointAt(length - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? length - 1 : length);
}

/**
 * `text` as one line that is safe to show, in a terminal too: no control characters, no direction overrides that would
 * make it read differently from what it is, and no invisible padding that would push its end past `length`.
 */
export function oneLine(text: string, length = Infinity): string {
  let [line, isSpaced] = ["", true];
  // In parts, because a peer can send megabytes where one line is wanted.
  for (let at = 0; at < text.length && line.length <= length + 1; at += PART_LENGTH) {
    const part = text.slice(at, at + PART_LENGTH).replace(INVISIBLE_RUN, (run) => JOINERS.test(run) ? run : " ");
    line += isSpaced ? part.trimStart() : part;
    isSpaced = part.endsWith(" ");
  }
  line = line.trimEnd().toWellFormed();
  return line.length <= length ? line : `${truncateText(line, length - 1)}…`;
}

/**
 * Puts U+FFFD in place of each run of invisible characters. To a shell only spaces, tabs and line breaks separate
 * words, so `a<U+200B># ; b` would read as a comment if the run were shown as a space, and would run `b` all the same.
 */
export function markInvisible(text: string): string {
  const mark = (part = "") => part && !JOINERS.test(part) ? "\ufffd" : part;
  return text.replace(INVISIBLE_RUN, (run) => {
    const [first, ...rest] = run.split(/[ \t\r\n]+/);
    return rest.length > 0 ? `${mark(first)}${/[\r\n]/.test(run) ? "\n" : " "}${mark(rest.at(-1))}` : mark(first);
  });
}

export function localTime(ms: number): string {
  return new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Hides the token in any URL that `dsh web` printed, and in any join link. */
export function withoutTokens(text: string): string {
  return text.replace(/token=[^\s'"&)]+/gi, "token=…").replace(/\/join(#|%23)[\w.-]+/gi, "/join#…");
}
