import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { readJson } from "../../src/runtime/json.ts";
import { oneLine, truncateText } from "../../src/runtime/text.ts";
import { forAll, nested, zeros } from "./generate.ts";

const read = (text, limits) => readJson(Buffer.from(text), limits);
/** Runs that are long enough to end on either side of the point where a search changes its way. */
const textOf = (...units) =>
  fc.array(fc.tuple(fc.constantFrom(...units), fc.constantFrom(1, 2, 3, 511, 1023, 1024, 4095)), { maxLength: 5 })
    .map((runs) => runs.map(([unit, count]) => unit.repeat(count)).join(""));

Deno.test("JSON is read up to 256 levels and 16,384 values, and no further", () => {
  for (const text of [nested(256), zeros(16_383)]) assert.deepEqual(read(text).value, JSON.parse(text));
  assert.equal(read(nested(257)).excess, "Nested more than 256 deep");
  assert.equal(read(zeros(16_384)).excess, "More than 16384 values");
});

Deno.test("nothing in a string is counted, and nothing after one is missed", () =>
  forAll(fc.array(textOf(...'\\"[{,a中'), { minLength: 1, maxLength: 4 }), 300, (texts) => {
    const text = JSON.stringify(texts);
    assert.deepEqual(read(text, { values: texts.length + 1 }).value, texts);
    assert(read(text, { values: texts.length }).excess);
  }));

Deno.test("past a limit, the short flat fields are still read, before the excess and after it", () => {
  const text = `{"v":2,"payload":{"id":"inner","a":${nested(300)}},"long":"${"x".repeat(40_000)}","id":"a,\\"}"}`;
  assert.deepEqual(read(text).value, { v: 2, id: 'a,"}' });
});

Deno.test("halves of pairs are mended and __proto__ is dropped, however they are spelt", () => {
  const { value } = read('{"a":["\\uD800",{"\\u005f_proto__":{"b":1},"\\udc00":"\\ud83d\\ude00"}]}');
  assert.equal(JSON.stringify(value), '{"a":["\ufffd",{"\ufffd":"😀"}]}');
});

Deno.test("a line that is made in parts is the one that the whole text would give", () =>
  forAll(fc.tuple(textOf(..." \n\u202ea😀", "\ud800"), fc.constantFrom(5, 4096, Infinity)), 300, ([text, length]) => {
    const whole = text.split(/[ \n\u202e]+/).filter(Boolean).join(" ").toWellFormed();
    assert.equal(oneLine(text, length), whole.length > length ? `${truncateText(whole, length - 1)}…` : whole);
  }));
