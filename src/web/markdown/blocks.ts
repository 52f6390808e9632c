// Keeps a Markdown text as a list of drawn blocks. More text can change only the last ones, so the earlier ones are not
// parsed again, and Preact skips them because their elements are the same objects as before.
import type { Links } from "marked";
import { Fragment, h, type VNode } from "preact";
import { type MarkdownToken, parseMarkdown } from "../../runtime/markdown.ts";
import { elementsOf } from "./elements.tsx";
import type { FoundFootnotes } from "./footnotes.tsx";

/** The last block, the blank lines before it, and the block that it may yet turn out to continue. */
const OPEN_BLOCKS = 3;

interface Block extends FoundFootnotes {
  raw: string;
  element: VNode;
}

export interface Parsed {
  text: string;
  isStreaming: boolean;
  blocks: Block[];
  /** The lines that define links, and what was read from them. */
  definitions: string | undefined;
  links: Links;
}

export function reparse(given: string, isStreaming: boolean, before?: Parsed): Parsed {
  const text = given.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  if (text === before?.text && isStreaming === before.isStreaming) return before;
  const definitions = text.match(/^[ >*+\d.-]*\[(?!\^)[^\]\n]+\]:\s*.*/gm)?.join();
  // The definition of a link can change any block.
  const { blocks: old = [], links: known = {} } = before?.definitions === definitions && before || {};
  // A formula with blank lines in it can join blocks that seemed closed, so a finished text is parsed whole once more.
  const closed = isStreaming ? old.slice(0, -OPEN_BLOCKS) : [];
  const start = closed.map(({ raw }) => raw).join("");
  const kept = text.startsWith(start) ? closed : [];
  const { tokens, links } = parseMarkdown(kept.length > 0 ? text.slice(start.length) : text, known);
  const added = tokens.map((token, at) => {
    const block = old[kept.length + at];
    return block?.raw === token.raw ? block : blockOf(token, kept.length + at);
  });
  return { text, isStreaming, blocks: [...kept, ...added], definitions, links };
}

function blockOf(token: MarkdownToken, key: number): Block {
  const found: FoundFootnotes = { marks: [], notes: [] };
  return { raw: token.raw, element: h(Fragment, { key }, elementsOf([token], { found, depth: 0 })), ...found };
}
