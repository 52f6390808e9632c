import assert from "node:assert/strict";
import { normalizeAnswers } from "../../src/sessions/answers.ts";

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
