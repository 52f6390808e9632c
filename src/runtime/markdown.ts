// Parses a model's Markdown into tokens. The web app draws them and the bridge quotes them in notices, so both read a
// reply alike. The text is untrusted: its HTML is only text, and what would be slow to parse stays unparsed.
import { Hooks, Lexer, type Links, Marked, type MarkedToken, type Token, type TokenizerExtension } from "marked";
import cjkFriendly from "marked-cjk-friendly";
import { blockFormula, type Formula, inlineFormula, maskFormulas } from "./markdown_math.ts";

/** Past these, the parser could take seconds, so the paragraph or table is left as plain text. */
const MAX_PARAGRAPH_MARKS = 1000;
const MAX_TABLE_COLUMNS = 24;
/** Searching all the rest of the text from each paragraph would take quadratic time. */
const MAX_LOOKAHEAD = 4000;

interface Footnote {
  type: "footnote";
  raw: string;
  label: string;
  tokens: Token[];
}

/** It may have no footnote, as with the `[^a-z]` of a regular expression. Then it stands for its raw text. */
interface FootnoteMark {
  type: "footnoteMark";
  raw: string;
  label: string;
}

export type MarkdownToken = MarkedToken | Formula | Footnote | FootnoteMark;

/** Where in the first paragraph of `source` a line opens a formula or a footnote, which ends the paragraph. */
function interruption(source: string): number | undefined {
  const found = /\n(?:[\n#]| {0,3}(\$\$|\\\[|\[\^[^\s[\]]{1,99}\]:))/.exec(source.slice(0, MAX_LOOKAHEAD));
  return found?.[1] ? found.index : undefined;
}

// marked-footnote needs the whole text at once, and a streaming reply is parsed a few blocks at a time.
const footnote: TokenizerExtension = {
  name: "footnote",
  level: "block",
  tokenizer(source) {
    const [raw, label = "", text = ""] = /^ {0,3}\[\^([^\s[\]]{1,99})\]:(.*(?:\n+(?: {2}|\t).*)*)/.exec(source) ?? [];
    if (!raw) return undefined;
    const tokens = this.lexer.blockTokens(text.replace(/^(?: {1,4}|\t)/gm, ""), []);
    return { type: "footnote", raw, label: label.toLowerCase(), tokens } satisfies Footnote;
  },
  // marked ends a paragraph at the first start of any extension, so this one serves formulas too.
  start: interruption,
};

const footnoteMark: TokenizerExtension = {
  name: "footnoteMark",
  level: "inline",
  tokenizer(source) {
    const [raw, label = ""] = /^\[\^([^\s[\]]{1,99})\](?!\()/.exec(source) ?? [];
    return raw ? { type: "footnoteMark", raw, label: label.toLowerCase() } satisfies FootnoteMark : undefined;
  },
};

/**
 * A bare URL runs up to the next space, and Chinese has none. So here it also ends at Chinese punctuation, at a comma
 * or the like before a Chinese character, and at any such character in the host. A path may have Chinese words in it.
 */
const BARE_URL =
  /^(?:https?:\/\/|www\.)[\w.:@%[\]-]+(?:[/?#](?:[^\s<,;!\P{ASCII}]|[,;!](?!\P{ASCII})|[\p{L}\p{M}\p{N}])*)?/iu;

const bareUrl: TokenizerExtension = {
  name: "bareUrl",
  level: "inline",
  tokenizer(source) {
    const url = !this.lexer.state.inLink && BARE_URL.exec(source)?.[0];
    return url ? this.lexer.options.tokenizer?.url(url) : undefined;
  },
};

// In a tokenizer, undefined means that the text is no such thing, and false leaves it to the usual rule.
const { defaults } = new Marked(cjkFriendly(), {
  breaks: true,
  extensions: [blockFormula, inlineFormula, footnote, footnoteMark, bareUrl],
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    // A single tilde is how Chinese writes a range, as in 3~5天.
    del: (source) => source.startsWith("~~") ? false : undefined,
    // marked pads every row to the header's width, so a very wide table is slow.
    table: (source) => (source.split("\n", 2)[1] ?? "").split("|").length > MAX_TABLE_COLUMNS + 2 ? undefined : false,
    // A formula can have `=` alone on a line, which would make a heading of all that is above it.
    lheading(source) {
      const end = interruption(source);
      return end === undefined || this.rules.block.lheading.test(source.slice(0, end)) ? false : undefined;
    },
  },
});

class BoundedLexer extends Lexer {
  #inlineText = "";

  constructor(links: Links) {
    const hooks = new Hooks();
    super({ ...defaults, hooks });
    hooks.emStrongMask = (masked) => maskFormulas(this.#inlineText, masked);
    Object.assign(this.tokens.links, links);
  }

  override inlineTokens(text: string, tokens: Token[] = []): Token[] {
    this.#inlineText = text;
    if (text.split(/[*_[`~$]|\\\(/).length <= MAX_PARAGRAPH_MARKS) return super.inlineTokens(text, tokens);
    tokens.push({ type: "text", raw: text, text });
    return tokens;
  }
}

/** `known` are the link definitions in other parts of the same text. The result's `links` include them. */
export function parseMarkdown(text: string, known: Links = {}): { tokens: MarkdownToken[]; links: Links } {
  try {
    const tokens = new BoundedLexer(known).lex(text);
    return { tokens: tokens as MarkdownToken[], links: tokens.links };
  } catch {
    return { tokens: [{ type: "code", raw: text, text }], links: known }; // nested deeper than the stack goes
  }
}
