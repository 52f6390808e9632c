import assert from "node:assert/strict";
import { ReconnectLoop } from "../../src/runtime/reconnect.ts";
import { fakeClock } from "../../testkit/clock.ts";

function startLoop() {
  const [clock, attempts] = [fakeClock(), []];
  const connect = (signal) => attempts.push(signal);
  const loop = new ReconnectLoop({ connect, backoff: { firstMs: 100, maxMs: 400 }, clock });
  loop.connect();
  return { loop, clock, attempts };
}

Deno.test("the wait doubles up to its limit, less a fifth at most, and is the shortest again after a success", () => {
  const { loop, clock, attempts } = startLoop();
  function failsAndWaits(ms) {
    const count = attempts.length;
    loop.retry();
    assert(attempts.at(-1).aborted);
    clock.tick(ms * 0.8 - 1);
    assert.equal(attempts.length, count);
    clock.tick(ms * 0.2 + 1);
    assert.equal(attempts.length, count + 1);
  }
  [100, 200, 400, 400].forEach(failsAndWaits);
  loop.resetBackoff();
  failsAndWaits(100);
});

Deno.test("only one attempt or wait is ever alive, and none after a stop", () => {
  const { loop, clock, attempts } = startLoop();
  loop.retry();
  loop.connect();
  loop.connect();
  clock.tick(1000);
  assert.deepEqual(attempts.map(({ aborted }) => aborted), [true, true, false]);
  loop.retry();
  loop.stop();
  clock.tick(1000);
  assert.deepEqual(attempts.map(({ aborted }) => aborted), [true, true, true]);
});
