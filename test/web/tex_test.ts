import assert from "node:assert/strict";
import { mathmlOf } from "../../src/web/markdown/tex.ts";

const nested = (wrap, times) => times ? wrap(nested(wrap, times - 1)) : "x";

Deno.test("a formula that would take Temml minutes or gigabytes is refused", () => {
  const bombs = [
    `\\def\\a#1{\\a{${"#1".repeat(500)}}}\\a x`,
    `\\newcommand\\a[1]{\\a{${"#1".repeat(500)}}}\\a x`,
    "\\begin{alignat}{99999999}a&b\\end{alignat}",
    "\\begin {alignedat} {1e9}a&b\\end{alignedat}",
    `\\begin{matrix}${"&".repeat(1900)}${"\\\\".repeat(1000)}\\end{matrix}`,
    nested((inner) => `\\cancelto{0}{${inner}}`, 30),
    nested((inner) => `\\mathllap{${inner}}`, 30),
    nested((inner) => `{${inner}}`, 3000),
  ];
  for (const tex of bombs) assert.equal(mathmlOf(tex, true), undefined, tex.slice(0, 40));
});

Deno.test("the ordinary uses of the same commands are typeset", () => {
  const formulas = [
    "\\begin{alignat}{2}a&=b&c&=d\\end{alignat}",
    "\\begin{align*}a&=\\left(b\\right)\\end{align*}",
    `\\begin{pmatrix}${Array(12).fill(Array(12).fill("0").join("&")).join("\\\\")}\\end{pmatrix}`,
    "\\cancelto{0}{x} + \\deg y",
  ];
  for (const tex of formulas) assert.match(mathmlOf(tex, true), /^<math/, tex);
  assert.match(mathmlOf("\\rule{999em}{999em}", false), /width="10em" height="10em"/);
});
