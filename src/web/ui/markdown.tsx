// Draws a model's Markdown, also while it streams. The text is untrusted, so its HTML is shown as text, its images
// become links, and the result is sanitised.
import DOMPurify from "dompurify";
import { Lexer, Marked, type Token } from "marked";
import { useLayoutEffect, useRef } from "preact/hooks";
import { t } from "../text/text.ts";

const COPIED_MS = 1500;
/** Past these, the parser could take seconds, so the paragraph or table is shown as plain text. */
const MAX_PARAGRAPH_MARKS = 1000;
const MAX_TABLE_COLUMNS = 24;

const SANITIZE_OPTIONS = {
  ALLOWED_TAGS: "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul"
    .split(" "),
  ALLOWED_ATTR: ["href", "class", "align", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  ALLOW_DATA_ATTR: false,
  ALLOW_ARIA_ATTR: false,
  RETURN_DOM_FRAGMENT: true as const,
};

const marked: Marked = new Marked({
  breaks: true,
  tokenizer: {
    // Without these two, HTML is ordinary text, and is escaped like any other.
    html: () => undefined,
    tag: () => undefined,
    // marked pads every row to the header's width, so a very wide table is slow. Returning undefined makes it plain
    // text, and false lets marked parse it as usual.
    table: (source) => (source.split("\n", 2)[1] ?? "").split("|").length > MAX_TABLE_COLUMNS + 2 ? undefined : false,
  },
  renderer: {
    image({ href, text, raw }) {
      return this.link({ type: "link", raw, href, text, tokens: [{ type: "text", raw, text: text || href }] });
    },
    checkbox: ({ checked }) => checked ? "☑ " : "☐ ",
  },
});

class BoundedLexer extends Lexer {
  override inlineTokens(text: string, tokens: Token[] = []): Token[] {
    if (text.split(/[*_[`~]/).length <= MAX_PARAGRAPH_MARKS) return super.inlineTokens(text, tokens);
    tokens.push({ type: "text", raw: text, text });
    return tokens;
  }
}

interface Block {
  raw: string;
  definitions: string | undefined;
  nodes: ChildNode[];
}

export function Markdown({ text, isStreaming }: { text: string; isStreaming: boolean }) {
  const [element, drawn] = [useRef<HTMLDivElement>(null), useRef<Block[]>([])];
  const latest = useRef({ text, frame: 0, nextDrawAt: 0 });
  useLayoutEffect(() => {
    const draw = () => {
      latest.current.frame = 0;
      const start = performance.now();
      if (element.current) drawn.current = redraw(element.current, drawn.current, latest.current.text);
      // A long table or list is one block, and is redrawn whole. Waiting in proportion keeps the page responsive.
      latest.current.nextDrawAt = start + (performance.now() - start) * 8;
    };
    const drawSoon = () => {
      latest.current.frame = requestAnimationFrame(performance.now() < latest.current.nextDrawAt ? drawSoon : draw);
    };
    latest.current.text = text;
    if (!isStreaming) draw();
    else if (!latest.current.frame) drawSoon();
  }, [text, isStreaming]);
  return <div ref={element} class="markdown" />;
}

/** More text can change only the last blocks, so the earlier ones are neither parsed nor drawn again. */
function redraw(element: HTMLElement, drawn: Block[], whole: string): Block[] {
  const text = whole.replace(/\r\n?/g, "\n");
  let kept = drawn.slice(0, -3);
  let done = kept.map(({ raw }) => raw).join("");
  // The definition of a link can change any block.
  const definitions = text.match(/^[ >*+\d.-]*\[[^\]\n]+\]:.*/gm)?.join();
  if (definitions || !text.startsWith(done)) [kept, done] = [[], ""];
  const old = drawn.slice(kept.length);
  const tokens = tokensOf(text.slice(done.length));
  while (tokens[0] && tokens[0].raw === old[0]?.raw && old[0].definitions === definitions) {
    kept.push(old.shift() as Block);
    tokens.shift();
  }
  for (const { nodes } of old) for (const node of nodes) node.remove();
  const added = tokens.map((token) => ({ raw: token.raw, definitions, nodes: nodesOf(token) }));
  for (const { nodes } of added) element.append(...nodes);
  return [...kept, ...added];
}

function tokensOf(text: string): Token[] {
  try {
    return new BoundedLexer(marked.defaults).lex(text);
  } catch {
    return [{ type: "code", raw: text, text }]; // nested deeper than the stack goes
  }
}

function nodesOf(token: Token): ChildNode[] {
  if (token.type === "space") return [];
  const fragment = DOMPurify.sanitize(marked.parser([token]), SANITIZE_OPTIONS) as DocumentFragment;
  for (const link of fragment.querySelectorAll("a")) {
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  }
  for (const wide of fragment.querySelectorAll<HTMLElement>("pre, table")) wide.tabIndex = 0;
  for (const pre of fragment.querySelectorAll("pre")) addCopyButton(pre);
  return [...fragment.childNodes];
}

function addCopyButton(pre: HTMLElement): void {
  const make = (tag: string, fields: object) => Object.assign(document.createElement(tag), fields);
  const [frame, bar] = [make("div", { className: "code" }), make("div", {})];
  const button = make("button", { type: "button", textContent: t.copy });
  button.onclick = async () => {
    await navigator.clipboard.writeText(pre.textContent.replace(/\n$/, ""));
    button.textContent = t.copied;
    setTimeout(() => button.textContent = t.copy, COPIED_MS);
  };
  bar.append(make("span", { textContent: pre.firstElementChild?.className.replace("language-", "") }), button);
  pre.replaceWith(frame);
  frame.append(bar, pre);
}
