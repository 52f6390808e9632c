import assert from "node:assert/strict";
import * as fc from "fast-check";
import { passageFinder } from "../../src/sessions/passages.ts";

function marked(query, text) {
  const passage = passageFinder(query)(text);
  return passage && `${passage.before}«${passage.match}»${passage.after}`;
}

Deno.test("words are found in any case, width and order, and inside Chinese sentences", () => {
  const cases = [
    ["世界", "你好世界朋友", "你好«世界»朋友"],
    ["PINE", "A pineapple", "A «pine»apple"],
    ["ａｐｉ２", "The API2", "The «API2»"],
    ["好,a", "你好，Ａ", "你«好，Ａ»"],
    ["σ", "ΟΔΟΣ", "ΟΔΟ«Σ»"],
    ["red\u3000fox", "Red hen, red\n\tfox", "Red hen, «red fox»"],
    [" fox red ", "red hen, old fox", "red hen, old «fox»"],
    ["red wolf", "red fox", undefined],
    ["😀", "a😀b", "a«😀»b"],
    ["😀", "😁", undefined],
  ];
  for (const [query, text, passage] of cases) assert.equal(marked(query, text), passage);
});

Deno.test("an accent is found whether it is part of its letter or follows it, as in a Mac's file names", () => {
  for (const query of ["caf\u00e9", "cafe\u0301"]) {
    for (const text of ["caf\u00e9", "cafe\u0301"]) assert.equal(marked(query, `a ${text}.txt`), "a «café».txt");
  }
});

Deno.test("signs mean themselves", () => {
  for (const query of ["a.c", "(a", "[^a]", "\\d", "a|b", "$&", "a{2}", "\\", "]", "-"]) {
    assert.equal(marked(query, `x ${query} y`), `x «${query}» y`);
    assert.equal(marked(query, "abc aa 1"), undefined);
  }
});

Deno.test("a passage is one short line that shows where it was cut, and never splits a character", () => {
  assert.equal(marked("b", "\n a\r\n\u202e\0b\n\nc \n"), "a «b» c");
  assert.equal(marked("b", `${"a".repeat(24)}b${"c".repeat(100)}`), `${"a".repeat(24)}«b»${"c".repeat(100)}`);
  assert.equal(marked("b", `${"😀".repeat(99)}.b.${"😀".repeat(99)}`), `…${"😀".repeat(11)}.«b».${"😀".repeat(49)}…`);

  const text = fc.string({
    unit: fc.constantFrom("a", "😀", "世", " ", "\n", "\0", "\ud800", "\u200d"),
    size: "large",
  });
  const property = fc.property(text, text, (before, after) => {
    const passage = marked("needle", `${before}NEEDLE${after}`);
    assert.match(passage, /^[^\n\0]{0,25}«NEEDLE»[^\n\0]{0,101}$/);
    assert(passage.isWellFormed());
  });
  fc.assert(property, { seed: 1 });
});
