import assert from "node:assert/strict";
import { parseMarkdown } from "../../src/runtime/markdown.ts";

/** The tokens as text, with each that is more than text as `type⟨content⟩`. */
function outline(tokens) {
  return tokens.map((token) => {
    const children = token.items ?? token.tokens;
    const content = children ? outline(children) : token.label ?? token.text ?? "";
    if (["text", "escape", "paragraph", "space", "br"].includes(token.type)) return content;
    return `${token.isDisplay ? "display" : token.type}⟨${content}⟩`;
  }).join("");
}

function check(cases) {
  for (const [text, expected = text] of cases) {
    const { tokens } = parseMarkdown(text);
    assert.equal(outline(tokens), expected, text);
    // A streaming reply is parsed on from where its finished blocks end, which is counted in raw text.
    assert.equal(tokens.map(({ raw }) => raw).join(""), text);
  }
}

Deno.test("emphasis works next to Chinese punctuation, and only two tildes strike out", () =>
  check([
    ["**注意：**请先备份", "strong⟨注意：⟩请先备份"],
    ["这是**“重点”**内容，*（斜体）*也行", "这是strong⟨“重点”⟩内容，em⟨（斜体）⟩也行"],
    ["3~5天，费用100~200元"],
    ["~/a and ~b~"],
    ["~~旧的。~~新的3~5天", "del⟨旧的。⟩新的3~5天"],
    ["~~3~5天~~", "del⟨3~5天⟩"],
  ]));

Deno.test("a bare URL ends where Chinese text goes on", () =>
  check([
    ["见https://a.example/x。然后", "见link⟨https://a.example/x⟩。然后"],
    ["（https://a.example/x?q=1,2）和 www.b.example、", "（link⟨https://a.example/x?q=1,2⟩）和 link⟨www.b.example⟩、"],
    ["打开http://localhost:3000查看", "打开link⟨http://localhost:3000⟩查看"],
    ["“https://a.example/x,然后”", "“link⟨https://a.example/x⟩,然后”"],
    ["https://a.example/wiki/中文，好", "link⟨https://a.example/wiki/中文⟩，好"],
    ["(see https://a.example/a_(b)).", "(see link⟨https://a.example/a_(b)⟩)."],
  ]));

Deno.test("formulas are found between all four kinds of marks", () =>
  check([
    ["$$E=mc^2$$", "display⟨E=mc^2⟩"],
    ["\\[a_1 * b_2\\]", "display⟨a_1 * b_2⟩"],
    ["设\\(x_1\\)和$y_2$为$$z$$", "设formula⟨x_1⟩和formula⟨y_2⟩为formula⟨z⟩"],
    ["the $n$th of $ a^2 $, $2x + 1$", "the formula⟨n⟩th of formula⟨a^2⟩, formula⟨2x + 1⟩"],
    ["So:\n$$\na\n=\nb\n- c\n\n+ d\n$$\nDone", "So:display⟨a\n=\nb\n- c\n\n+ d⟩Done"],
    ["- So:\n  \\[\n  a \\\\[2pt]\n  =\n  \\]", "list⟨list_item⟨So:display⟨a \\\\[2pt]\n=⟩⟩⟩"],
    ["So: $$\na\n$$\n\n**b**", "So: display⟨a⟩strong⟨b⟩"],
    ["*best \\(x^*\\) and $y^*$*", "em⟨best formula⟨x^*⟩ and formula⟨y^*⟩⟩"],
    ["$$\na +", "display⟨a +⟩"],
  ]));

Deno.test("prices, variables, escaped brackets and code are no formulas", () =>
  check([
    ["$5 and $10"],
    ["$5-$10, or $20/$30"],
    ["5$ or 10$, US$5 or US$ 6"],
    ["5 $ or 10 $"],
    ["价格$5，另一个是10$。"],
    ["$HOME/$USER, ${a}${b} and $A_B:$C"],
    ["$$ is the shell's id, so kill $$ ends it"],
    ["\\[1\\] costs \\$x\\$", "[1] costs $x$"],
    ["$5 for `a$` or `$x$` or `\\(y\\)`", "$5 for codespan⟨a$⟩ or codespan⟨$x$⟩ or codespan⟨\\(y\\)⟩"],
    ["```\n$$x$$\n```", "code⟨$$x$$⟩"],
  ]));

Deno.test("a footnote is no link definition, and can have several paragraphs", () =>
  check([
    ["a[^N]\n[^n]: one\n[^2]: *two*\n\n    more\n\nb", "afootnoteMark⟨n⟩footnote⟨one⟩footnote⟨em⟨two⟩more⟩b"],
  ]));
