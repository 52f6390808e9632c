// Turns Markdown tokens into elements. The text is untrusted, and never passes through HTML: it can only become the
// elements that are named here. Its images become links, so that showing a reply fetches nothing.
import type { Token, Tokens } from "marked";
import { type ComponentChild, h } from "preact";
import type { MarkdownToken } from "../../runtime/markdown.ts";
import { CodeBlock } from "./code_block.tsx";
import { FootnoteLink, type FoundFootnotes } from "./footnotes.tsx";
import { Formula } from "./formula.tsx";
import { linkedCode, linkedText, linkTo } from "./links.tsx";

/** Drawing is recursive, so what is nested deeper is shown as it was typed. */
const MAX_DEPTH = 32;
/** A table cell of up to this many letters stays on one line. A Chinese character counts as two. */
const MAX_SHORT_CELL = 18;

interface Place {
  /** Collects the footnotes that are met, since they are drawn after the last block. */
  found: FoundFootnotes;
  depth: number;
  isInLink?: boolean;
}

export function elementsOf(tokens: Token[], place: Place): ComponentChild[] {
  return tokens.map((token) => place.depth > MAX_DEPTH ? token.raw : elementOf(token as MarkdownToken, place));
}

function elementOf(token: MarkdownToken, place: Place): ComponentChild {
  const inside = (tokens: Token[], isInLink = place.isInLink ?? false) =>
    elementsOf(tokens, { ...place, depth: place.depth + 1, isInLink });
  switch (token.type) {
    case "paragraph":
      return <p>{inside(token.tokens)}</p>;
    case "heading":
      return h(`h${token.depth}`, null, inside(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, inside(token.tokens));
    case "br":
    case "hr":
      return h(token.type, null);
    case "list":
      return token.ordered
        ? <ol start={Number(token.start)}>{inside(token.items)}</ol>
        : <ul>{inside(token.items)}</ul>;
    case "list_item":
      return <li>{inside(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return tableOf(token, inside);
    case "code": {
      const language = token.lang?.split(/\s/, 1)[0] ?? "";
      if (language !== "math") return <CodeBlock code={token.text} language={language} />;
      return <Formula tex={token.text} isDisplay isClosed={/(```|~~~)\s*$/.test(token.raw)} />;
    }
    case "codespan":
      return <code>{place.isInLink ? token.text : linkedCode(token.text)}</code>;
    case "formula":
      return <Formula tex={token.text} isDisplay={token.isDisplay} isClosed={token.isClosed} />;
    case "link":
      // In a bare URL, `&copy;` is a part of the address.
      if (token.autolink) return linkTo(token.href, token.text);
      return linkTo(decoded(token.href), inside(token.tokens, true));
    case "image": {
      const name = decoded(token.text || token.href);
      return place.isInLink ? name : linkTo(decoded(token.href), name);
    }
    case "footnote":
      place.found.notes.push({ label: token.label, content: inside(token.tokens) });
      return null;
    case "footnoteMark":
      if (place.isInLink) return token.raw;
      place.found.marks.push(token.label);
      return <FootnoteLink label={token.label} raw={token.raw} />;
    case "text":
      if (token.tokens) return inside(token.tokens);
      return place.isInLink ? decoded(token.text) : linkedText(decoded(token.text));
    case "escape":
      return token.text;
    default:
      return null;
  }
}

function tableOf({ header, rows }: Tokens.Table, inside: (tokens: Token[]) => ComponentChild): ComponentChild {
  const cells = (tag: string, row: Tokens.TableCell[]) =>
    row.map(({ align, text, tokens }) => {
      const isLong = text.replace(/\P{ASCII}/gu, "  ").length > MAX_SHORT_CELL;
      return h(tag, { ...align && { align }, class: isLong ? "long-cell" : undefined }, inside(tokens));
    });
  return (
    <div class="table" tabIndex={0}>
      <table>
        <thead>
          <tr>{cells("th", header)}</tr>
        </thead>
        <tbody>{rows.map((row, at) => <tr key={at}>{cells("td", row)}</tr>)}</tbody>
      </table>
    </div>
  );
}

const entityReader = document.createElement("textarea");

/** marked leaves references such as `&amp;` to the browser. Only those are given to it, and never the text around. */
function decoded(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => Object.assign(entityReader, { innerHTML: entity }).value);
}
