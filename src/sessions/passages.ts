// Finds the words of a search in a text, and cuts out the passage around them. A word matches anywhere, since Chinese has
// no spaces between words. Case does not count, nor whether a letter, digit or sign is in its full-width form, nor
// whether an accent is a character of its own.
import type { SearchHit } from "../protocol/search.ts";
import { oneLine } from "../runtime/text.ts";

/** Little comes before the match, so that it shows on a phone's first two lines, in Chinese too. */
const CONTEXT = { before: 24, after: 100 };
const FULL_WIDTH_OFFSET = 0xfee0;

type Passage = Pick<SearchHit, "before" | "match" | "after">;

/** The function that it returns gives no passage unless the text has every word. */
export function passageFinder(query: string): (text: string) => Passage | undefined {
  const sources = query.normalize().split(/\s+/).filter(Boolean).map((word) => Array.from(word, eitherWidth).join(""));
  const words = sources.map((source) => new RegExp(source, "iu"));
  const phrase = new RegExp(sources.join("\\s+"), "iu");
  return (written) => {
    const text = written.normalize();
    if (!words.every((word) => word.test(text))) return undefined;
    const found = phrase.exec(text) ?? words[0]?.exec(text);
    if (!found) return undefined;
    const [start, end] = [found.index, found.index + found[0].length];
    const from = Math.max(0, start - CONTEXT.before);
    const before = flatten(text.slice(from, start)).replace(/^[\s\ufffd]+/, "");
    const after = flatten(text.slice(end, end + CONTEXT.after)).replace(/[\s\ufffd]+$/, "");
    return {
      before: from > 0 ? `…${before}` : before,
      match: oneLine(found[0]),
      after: end + CONTEXT.after < text.length ? `${after}…` : after,
    };
  };
}

function eitherWidth(character: string): string {
  const code = Number(character.codePointAt(0));
  const narrow = /[！-～]/.test(character) ? code - FULL_WIDTH_OFFSET : code;
  const forms = narrow > 0x20 && narrow < 0x7f ? [narrow, narrow + FULL_WIDTH_OFFSET] : [code];
  return `[${forms.map((form) => `\\u{${form.toString(16)}}`).join("")}]`;
}

/** Like `oneLine`, but keeps a space at either end, where the text meets the match. */
function flatten(text: string): string {
  return oneLine(`.${text}.`).slice(1, -1);
}
