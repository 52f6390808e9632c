import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { JsonItems } from "../../src/runtime/json_items.ts";

Deno.test("the items and the rest of a JSON text are the same wherever it is cut into pieces", () => {
  const text = fc.string({ unit: fc.constantFrom(...'"\\[]{},a汉😀') });
  const values = fc.array(fc.oneof(text, fc.dictionary(text, fc.array(text)), fc.jsonValue({ maxDepth: 3 })));
  const property = fc.property(text, values, values, fc.integer({ min: 1, max: 40 }), (id, list, later, size) => {
    const whole = (list) => JSON.stringify({ id, top: [id], value: { near: { a: 1, b: id }, list, later } });
    const bytes = Buffer.from(whole(list));
    const [reader, items] = [new JsonItems(2), []];
    for (let at = 0; at < bytes.length; at += size) items.push(...reader.push(bytes.subarray(at, at + size)));
    assert.deepEqual(items.map(String), list.map((item) => JSON.stringify(item)));
    assert.equal(reader.rest, whole([]));
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
