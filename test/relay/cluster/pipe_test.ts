import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Pipe } from "../../../src/relay/cluster/pipe.ts";

const line = fc.tuple(fc.constantFrom("a", "é", "字\t", "🙂"), fc.oneof(fc.nat(20), fc.nat(100_000)))
  .map(([letter, count]) => letter.repeat(count));
const side = fc.constantFrom(0, 1);
const step = fc.oneof(fc.record({ side, line }), fc.record({ side, deliver: fc.nat(4) }));

/** Runs the steps, and then lets the pipe finish. Chunk number `lose`, counting both sides together, is lost. */
async function run(steps, lose) {
  let posted = 0;
  const ends = [0, 1].map(() => {
    const end = { sent: [], got: [], posted: [], sawGap: false };
    const post = (chunk) => posted++ === lose || end.posted.push({ ...chunk, text: chunk.text.toWellFormed() });
    return Object.assign(end, { pipe: new Pipe({ post, onLine: (line) => end.got.push(line) }) });
  });
  function deliver(from, count) {
    const to = ends[1 - from];
    assert(ends[from].posted.reduce((sum, { text }) => sum + text.length, 0) <= 320 * 1024);
    for (const chunk of ends[from].posted.splice(0, count)) to.sawGap ||= !to.pipe.accept(chunk);
  }
  for (const { side, line, deliver: count } of steps) {
    if (line === undefined) await Promise.resolve().then(() => deliver(side, count));
    else ends[side].pipe.send(line), ends[side].sent.push(line);
  }
  await Promise.resolve();
  while (ends.some(({ posted }) => posted.length > 0)) for (const side of [0, 1]) deliver(side, Infinity);
  const wasLost = lose < posted;
  lose = undefined;
  for (const side of [0, 1]) ends[side].pipe.probe(), deliver(side, Infinity);
  return { ends, wasLost };
}

Deno.test("a pipe delivers every line in order within its window, or stops at a loss and reports it", async () => {
  const property = fc.asyncProperty(fc.array(step, { size: "medium", maxLength: 30 }), fc.nat(60), async (...input) => {
    const { ends, wasLost } = await run(...input);
    assert.equal(ends.some(({ sawGap }) => sawGap), wasLost);
    for (const [side, { sent }] of ends.entries()) {
      const { got } = ends[1 - side];
      assert(got.every((line, at) => line === sent[at]));
      if (!wasLost) assert.equal(got.length, sent.length);
    }
  });
  await fc.assert(property, { seed: 6, numRuns: 150 });
});
