import assert from "node:assert/strict";
import * as fc from "fast-check";
import { countChanges, diffHunks } from "../../src/sessions/line_diff.ts";

/** Checks that the diff leads from one side to the other and agrees with the counts, which it returns. */
function check(before, after) {
  const hunks = [{ path: "a", before, after }];
  const lines = [...diffHunks(hunks)].flatMap(([, lines]) => [...lines]);
  const without = (kind) => lines.filter((line) => line.kind !== kind).map(({ text }) => text);
  assert.deepEqual([without("added"), without("removed")], [before, after]);
  const counts = countChanges(hunks);
  assert.deepEqual(counts, { added: lines.length - before.length, deleted: lines.length - after.length });
  return counts;
}

function longestCommon(before, after) {
  let row = Array(after.length + 1).fill(0);
  for (const line of before) {
    const next = [0];
    after.forEach((other, i) => next.push(line === other ? row[i] + 1 : Math.max(row[i + 1], next[i])));
    row = next;
  }
  return row.at(-1);
}

Deno.test("a diff has the fewest changes", () => {
  const lines = fc.array(fc.constantFrom(..."abcdefg", ""), { maxLength: 20 });
  const property = fc.property(lines, lines, (before, after) => {
    assert.equal(check(before, after).added, after.length - longestCommon(before, after));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

Deno.test("a large file with thousands of changes has exact counts, and a reversed one is all changed", () => {
  const before = Array.from({ length: 9000 }, (_, i) => i % 3 === 2 ? "}" : `line ${i}`);
  assert.deepEqual(check(before, before.map((line, i) => i % 3 ? line : `${line}!`)), { added: 3000, deleted: 3000 });
  assert.deepEqual(check(before, before.toReversed()), { added: 9000, deleted: 9000 });
});
