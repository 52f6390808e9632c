// Finds TeX formulas in Markdown, between `$$`, `$`, `\[ \]` or `\( \)`. Most of those marks have other uses, such as
// prices, shell variables and escaped brackets, so much of this is about what is not a formula.
import type { TokenizerExtension } from "marked";

export interface Formula {
  type: "formula";
  raw: string;
  text: string;
  /** Set on a line of its own, and not within the text. */
  isDisplay: boolean;
  /** False while a streaming reply has not yet reached its closing mark. */
  isClosed: boolean;
}

/** How far a closing mark is looked for. Without a bound, many opening marks would take quadratic time. */
const MAX_LENGTH = 4000;

const BLOCK = /^ {0,3}(?:\$\$(?!\$)((?:(?!\$\$|```)[^])+)\$\$|\\\[((?:[^\\`]|\\[^[\]])+)\\\])[ \t]*(?=\n|$)/;
const UNCLOSED_BLOCK = /^ {0,3}(?:\$\$|\\\[)[ \t]*\n((?:(?!\$\$|\\\]|```)[^])*)$/;

const OPENER = /^(?:\$|\\[([])/;
/** No formula has a backtick in it, so none can reach into inline code. */
const INLINE =
  /\$\$(?:[^$`\\]|\\[^])+\$\$|\$(?:[^$`\\\n]|\\.)+\$|\\\((?:[^`\\]|\\[^()])+\\\)|\\\[(?:[^`\\]|\\[^[\]])+\\\]/y;

export const blockFormula: TokenizerExtension = {
  name: "blockFormula",
  level: "block",
  tokenizer(source, before) {
    const closed = BLOCK.exec(source.slice(0, MAX_LENGTH));
    const [raw, dollars, brackets] = closed ?? (source.length < MAX_LENGTH && UNCLOSED_BLOCK.exec(source) || []);
    if (!raw) return undefined;
    // This `$$` may be the end of a formula that began in the middle of an earlier line.
    const last = before.at(-1);
    const isInText = last?.type === "paragraph" || last?.type === "text";
    if (isInText && last.raw.slice(-MAX_LENGTH).replace(/`[^`]*`/g, "").split("$$").length % 2 === 0) return undefined;
    const text = (dollars ?? brackets ?? "").trim();
    return { type: "formula", raw, text, isDisplay: true, isClosed: Boolean(closed) } satisfies Formula;
  },
};

export const inlineFormula: TokenizerExtension = {
  name: "inlineFormula",
  level: "inline",
  // marked's text stops at a backslash anyway.
  start: (source) => source.indexOf("$"),
  tokenizer: (source, before) => OPENER.test(source) ? formulaAt(source, before.at(-1)?.raw.at(-1)) : undefined,
};

/** Blanks the formulas of `text` in marked's copy of it, so that the `*` of `x^*` cannot end an emphasis. */
export function maskFormulas(text: string, masked: string): string {
  let [result, done] = ["", 0];
  for (const { index, 0: mark } of text.matchAll(/\\.|\$/g)) {
    // marked has already filled code and links with the letter a.
    const isFree = index >= done && OPENER.test(mark) && masked[index] !== "a";
    const length = isFree && formulaAt(text.slice(index), text[index - 1])?.raw.length;
    if (length) [result, done] = [`${result}${masked.slice(done, index)}[${"a".repeat(length - 2)}]`, index + length];
  }
  return result + masked.slice(done);
}

function formulaAt(source: string, previous = ""): Formula | undefined {
  INLINE.lastIndex = 0;
  const raw = INLINE.exec(source.slice(0, MAX_LENGTH))?.[0];
  if (!raw) return undefined;
  const mark = /^\$[^$]/.test(raw) ? "$" : raw.slice(0, 2);
  const inner = raw.slice(mark.length, -mark.length);
  const text = inner.trim();
  const isSurelyTex = /[\\^_=]|^[a-z]$/i.test(text);
  // `\[1\]` is how Markdown escapes brackets.
  if (!text || (mark === "\\[" && !isSurelyTex)) return undefined;
  if (mark === "$$" && inner !== text && !isSurelyTex && !inner.includes("\n")) return undefined;
  if (mark === "$") {
    // As in "5$ or 10$", "$5-$10" and "$HOME/$USER". An ordinal such as $n$th is a formula all the same.
    if (/[a-z\d$]/i.test(previous) || /^(?!th\b)[\w{]/.test(source.slice(raw.length))) return undefined;
    // As in "$5 or $ 10", "5 $ or 10 $" and "$5，另一个是10$".
    if (/^\s/.test(inner) !== /\s$/.test(inner)) return undefined;
    if (!isSurelyTex && (inner !== text || /[\u3000-\u9fff\uff00-\uffef]|^\d\S* [a-z]{2}/.test(text))) return undefined;
  }
  return {
    type: "formula",
    raw,
    text,
    isDisplay: mark === "\\[" || (mark === "$$" && raw.includes("\n")),
    isClosed: true,
  };
}
