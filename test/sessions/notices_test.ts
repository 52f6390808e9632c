import assert from "node:assert/strict";
import { askNotice, completionNotice } from "../../src/sessions/notices.ts";

const subject = { sessionId: "s", title: "Fix\nlogin", ts: 1 };
const bodyOf = (reply) => completionNotice(subject, reply).body;

Deno.test("a finished turn quotes the last paragraph of its reply as one line of plain text", () => {
  const cases = {
    "First.\n\n## Done\n\nSee [the **log**](https://a.example) & `a<b`.\n": "See the log & a<b.",
    "Changes:\r\n\r\n- one\r\n- *two*\r\n": "one; two",
    "Run:\n\n```sh\nmake\nmake test\n```": "make make test",
    "> 全部\n> 通过\n\n---": "全部 通过",
    "keep snake_case_names and 2 * 3": "keep snake_case_names and 2 * 3",
    "": "The turn is complete.",
  };
  for (const [reply, body] of Object.entries(cases)) assert.equal(bodyOf(reply), body);
  assert.equal(completionNotice(subject, "").title, "Finished: Fix login");
});

Deno.test("a body reads as the reply does in the app, with Chinese, formulas and footnotes", () => {
  const cases = {
    "**注意：**工期3~5天，费用100~200元": "注意：工期3~5天，费用100~200元",
    "所以\\(x_1 * y_1 \\le \\pi\\)，即 $O(n \\log n)$": "所以x_1 * y_1 ≤ π，即 O(n log n)",
    "So:\n\n$$\n\\frac{a+b}{2} \\times \\text{速度} \\oplus 1\n$$": "(a+b)/2 × 速度 \\oplus 1",
    "It costs $5 and $10": "It costs $5 and $10",
    "Done[^1], with [^a-z].\n\n[^1]: A source.\n[^2]: Another.": "Done, with [^a-z].",
  };
  for (const [reply, body] of Object.entries(cases)) assert.equal(bodyOf(reply), body);
});

Deno.test("a body is at most 120 characters, however long the reply", () => {
  assert.equal(bodyOf(`Intro\n\n${"长".repeat(1e6)}`), `${"长".repeat(119)}…`);
  assert.equal(bodyOf(`${"word ".repeat(1e5)}\n\nThe end`), "The end");
});

Deno.test("a reply that nests Markdown without end still gives a notice", () => {
  for (const unit of ["> ", ">", "- ", "[", "*a **b "]) {
    assert(bodyOf(`${unit.repeat(4000 / unit.length)}x`).length > 0);
  }
});

Deno.test("a command is quoted as it is, not as Markdown", () => {
  const card = { requestId: "r", sessionId: "s", toolName: "bash", summary: "rm *.o *.a" };
  assert.partialDeepStrictEqual(askNotice(card, 1), { body: "bash: rm *.o *.a", detail: "rm *.o *.a" });
});
