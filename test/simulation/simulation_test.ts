// TEST_SEED and TEST_RUNS choose another seed and a longer search.
//
// The clock and the `Host` are fakes, so that a run is quick and can be shrunk. There is no relay, and crashes come
// only around the journal's writes. The soak covers the rest.
import * as fc from "fast-check";
import assert from "node:assert/strict";
import { play } from "./play.ts";
import { Run } from "./stories.ts";

const USUAL_RUNS = 20;
const seed = Number(Deno.env.get("TEST_SEED") ?? 1);
const numRuns = Number(Deno.env.get("TEST_RUNS") ?? USUAL_RUNS);
const MUST_MEET = [
  ...["accepted", "rejected", "unknown", "expired"],
  ...["s2c.resync", "s2c.resume.done", "incremental tail", "rows compared", "drafts compared"],
  ...["cards compared", "answer taken", "forbidden"],
  ...["command run", "command replayed", "command in doubt", "command in mid-reply"],
  ...["goal change accepted", "goals compared", "goal notice", "finished"],
];

Deno.test("the four promises hold through cuts, restarts, faults and clock jumps", async () => {
  const met = new Map();
  const tally = (situation) => met.set(situation, (met.get(situation) ?? 0) + 1);
  const property = fc.asyncProperty(Run, (run) => {
    run.steps.forEach(() => tally("steps"));
    return play(run, tally);
  });
  await fc.assert(property, { seed, numRuns });
  console.log([...met].sort().map(([situation, count]) => `${situation}: ${count}`).join(", "));
  // A search that never gets this far would pass with any bridge.
  if (numRuns >= USUAL_RUNS) assert.deepEqual(MUST_MEET.filter((situation) => !met.has(situation)), []);
});
