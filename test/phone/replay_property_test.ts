import assert from "node:assert/strict";
import * as fc from "fast-check";
import { EventLog } from "../../src/phone/events/event_log.ts";
import { EventHub } from "../../src/phone/events/hub.ts";
import { ReplayBuffer } from "../../src/phone/events/replay_buffer.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { fakeClock } from "../../testkit/clock.ts";

const Step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ do: fc.constant("token"), sessionId: fc.constantFrom("open", "other") }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("clear") }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("deliver"), count: fc.nat(4) }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("cut"), noticed: fc.boolean() }) },
  { weight: 2, arbitrary: fc.record({ do: fc.constant("connect") }) },
);

Deno.test("through any cuts, a phone gets every frame once and in order, or is told that it did not", async () => {
  const outcomes = new Set();
  const bufferLimits = fc.record({
    frames: fc.integer({ min: 1, max: 30 }),
    bytes: fc.integer({ min: 100, max: 4000 }),
  });
  const steps = fc.array(Step, { maxLength: 80, size: "max" });
  const property = fc.asyncProperty(bufferLimits, steps, async (limits, steps) => {
    const clock = fakeClock();
    const store = { get() {}, list: () => new Map(), commit: () => Promise.resolve() };
    let emit;
    const sessions = { subscribe: (listener) => emit = listener, replySoFar: () => [], setOpen() {} };
    const eventLog = await EventLog.load({ store, clock });
    const hub = new EventHub({ sessions, eventLog, buffer: new ReplayBuffer(limits), audience: "a", clock });
    emit({ type: "link", up: true });

    // What the phone is owed since it last started afresh, and what it has had.
    let [owed, had, inFlight] = [[], [], []];
    let subscriber, cursor;
    async function connect() {
      const wire = inFlight = [];
      const send = (frame) => wire.push(JSON.parse(new TextDecoder().decode(frame)));
      function welcome(resumed) {
        if (cursor !== undefined) outcomes.add(resumed);
        if (!resumed) [owed, had, cursor] = [[], [], hub.cursor];
      }
      subscriber = hub.join(
        { deviceId: "d", scopes: SCOPES, sender: { send }, welcome, resumeDone() {}, resync() {} },
        cursor,
      );
      await hub.watches.open(subscriber, "open", () => Promise.resolve([]));
    }
    function deliver(count) {
      for (const { seq, payload } of inFlight.splice(0, count)) {
        assert(seq > cursor);
        cursor = seq;
        had.push(payload.requestId ?? payload.data.text);
      }
    }

    await connect();
    for (const [index, step] of steps.entries()) {
      const text = String(index);
      if (step.do === "token") {
        if (step.sessionId === "open") owed.push(text);
        emit({
          type: "event",
          sessionId: step.sessionId,
          event: { streamId: "a", rowSeq: 1, kind: "message.delta", text },
        });
      } else if (step.do === "clear") {
        owed.push(text);
        emit({ type: "settled", requestId: text });
      } else if (step.do === "deliver" && subscriber) deliver(step.count);
      else if (step.do === "cut" && subscriber) {
        if (step.noticed) hub.leave(subscriber);
        subscriber = undefined;
      } else if (step.do === "connect" && !subscriber) await connect();
      assert.deepEqual(had, owed.slice(0, had.length));
    }
    if (!subscriber) await connect();
    deliver(Infinity);
    assert.deepEqual(had, owed);
  });
  await fc.assert(property, { seed: 2, numRuns: 400 });
  assert.deepEqual(outcomes, new Set([true, false]));
});
