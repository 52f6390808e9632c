import assert from "node:assert/strict";
import * as fc from "fast-check";
import { answerable, normalizeAnswers } from "../../src/sessions/answers.ts";

const options = [{ label: "A" }, { label: "B" }];
const normalize = (multiSelect, ...answers) => normalizeAnswers([{ id: "q", multiSelect, options }], answers);

Deno.test("free text replaces a single choice and accompanies a multiple one", () => {
  const answer = { id: "q", selected: ["A"], custom: "mine" };
  assert.deepEqual(normalize(false, answer), [{ id: "q", selected: [], custom: "mine" }]);
  assert.deepEqual(normalize(true, answer), [answer]);
});

Deno.test("blank text and repeated labels are dropped, and an empty answer skips its question", () => {
  assert.deepEqual(normalize(false, { id: "q", selected: ["A", "A"], custom: "\u3000\n" }), [{
    id: "q",
    selected: ["A"],
  }]);
  assert.deepEqual(normalize(false, { id: "q", selected: [] }), [{ id: "q", selected: [] }]);
});

Deno.test("what would take a guess is refused, with the cause", () => {
  assert.throws(() => normalize(false), /has no answer/);
  assert.throws(() => normalize(false, { id: "other", selected: [] }), /was not asked/);
  assert.throws(() => normalize(false, { id: "q", selected: ["A", "B"] }), /takes one option/);
  assert.throws(() => normalize(true, { id: "q", selected: ["C"] }), /no such option/);
});

const questionWith = (labels) => ({ id: "q", multiSelect: true, options: labels.map((label) => ({ label })) });
const shownOf = (labels) => answerable([questionWith(labels)])[0].options.map(({ label }) => label);

Deno.test("a label that looks like an earlier one, or is blank, gets its option's number", () => {
  assert.deepEqual(shownOf(["A", "B", "A", "A ", " "]), ["A", "B", "A (3)", "A (4)", "(5)"]);
  assert.deepEqual(shownOf(["A", "A", "A (2)"]), ["A", "A (2) (2)", "A (2)"]);
  assert.deepEqual(shownOf(["\ud83d", "\udc00"]), ["\ufffd", "\ufffd (2)"]);
});

Deno.test("whatever the labels, those shown differ, and each stands for its own option", () => {
  const label = fc.constantFrom("A", "A ", "A (2)", "A (3)", "", "(1)", "\ud83d", "\ufffd");
  const property = fc.property(fc.array(label, { maxLength: 6 }), (labels) => {
    const shown = shownOf(labels);
    const chosen = (selected) => normalizeAnswers([questionWith(labels)], [{ id: "q", selected }])[0].selected;
    assert.equal(new Set(shown.map((label) => label.trim().toWellFormed())).size, labels.length);
    assert.deepEqual(shown.flatMap((label) => chosen([label])), labels);
    assert.deepEqual(chosen(shown), [...new Set(labels)]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
