import assert from "node:assert/strict";
import * as fc from "fast-check";
import { FrameSender } from "../../src/phone/connection/frame_sender.ts";
import { EventLog } from "../../src/phone/events/event_log.ts";
import { EventHub } from "../../src/phone/events/hub.ts";
import { ReplayBuffer } from "../../src/phone/events/replay_buffer.ts";
import { SCOPES } from "../../src/protocol/constants.ts";
import { fakeClock } from "../../testkit/clock.ts";

const OPEN = ["a", "b", "c"];
/** Long enough for a few frames to fill the link. */
const PADDING = " ".repeat(1500);

const step = (weight, name, fields) => ({ weight, arbitrary: fc.record({ do: fc.constant(name), ...fields }) });
const Step = fc.oneof(
  step(10, "tokens", { sessionIds: fc.array(fc.constantFrom(...OPEN, "other"), { minLength: 1, maxLength: 6 }) }),
  step(2, "row", { sessionId: fc.constantFrom(...OPEN) }),
  step(2, "ask"),
  step(1, "clear"),
  step(3, "wait"),
  step(6, "deliver", { count: fc.nat(12) }),
  step(1, "reopen", { sessionId: fc.constantFrom(...OPEN) }),
  step(2, "tail"),
  step(1, "cut", { noticed: fc.boolean() }),
  step(4, "connect"),
);

/** A socket whose frames and pings stay on `wire` until the test delivers them. */
function socketOn(wire) {
  let pings = 0;
  const socket = {
    closing: new AbortController().signal,
    setQueuedBytes() {},
    sendUnmasked: (frame) => wire.push(JSON.parse(new TextDecoder().decode(frame))),
    ping() {
      const ping = ++pings;
      wire.push({ pong: () => socket.onPong(ping) });
      return ping;
    },
  };
  return socket;
}

Deno.test("through any cuts of a slow link, a phone gets everything once and in order, or is told that it did not", async () => {
  const seen = new Set();
  const bufferLimits = fc.constantFrom({ frames: 20, bytes: Infinity }, { frames: 99, bytes: 50_000 }, undefined);
  const steps = fc.array(Step, { maxLength: 80, size: "max" });
  const property = fc.asyncProperty(bufferLimits, steps, async (limits, steps) => {
    const clock = fakeClock();
    const store = { get() {}, list: () => new Map(), commit: () => Promise.resolve() };
    let emit;
    const sessions = { subscribe: (listener) => emit = listener, replySoFar: () => [], setOpen() {} };
    const eventLog = await EventLog.load({ store, clock });
    const buffer = new ReplayBuffer(limits);
    const hub = new EventHub({ sessions, eventLog, buffer, audience: "a", clock });
    emit({ type: "link", up: true });

    // What the phone is owed since it last started afresh, and what it has had. Only the order within a session, among
    // the asks and among their clearings is kept.
    let [owed, had, wire, tails] = [{}, {}, [], []];
    const note = (texts, subject, text) => texts[subject] = (texts[subject] ?? "") + text.replaceAll(" ", "");
    let subscriber, cursor;
    async function connect() {
      function welcome(resumed) {
        const copies = resumed ? buffer.after(cursor).filter(({ firstCopySeq }) => firstCopySeq <= cursor) : [];
        if (cursor !== undefined) seen.add(copies.length > 0 ? "resumed among copies" : resumed ? "resumed" : "resync");
        if (!resumed) [owed, had, cursor] = [{}, {}, hub.cursor];
      }
      const sender = new FrameSender(socketOn(wire = []), clock, { roundTripMs: 0, deflates: false });
      subscriber = hub.join({ deviceId: "d", scopes: SCOPES, sender, welcome, resumeDone() {}, resync() {} }, cursor);
      for (const id of OPEN) await hub.watches.open(subscriber, id, () => Promise.resolve([]));
    }
    function deliver(count) {
      for (; count > 0 && wire.length > 0; count--) {
        const { pong, type, seq, payload } = wire.shift();
        if (pong) pong();
        else {
          assert(seq > cursor);
          cursor = seq;
          note(had, payload.data ? payload.sessionId : type, payload.requestId ?? payload.data.text);
        }
      }
    }
    function happen(sessionId, text, event) {
      if (OPEN.includes(sessionId)) note(owed, sessionId, text);
      emit({ type: "event", sessionId, event });
    }
    const sendTails = () => Promise.all(tails.splice(0).map((send) => send()));

    await connect();
    for (const [index, step] of steps.entries()) {
      const name = `${index},`;
      const text = name + PADDING;
      if (step.do === "tokens") {
        for (const id of step.sessionIds) happen(id, text, { streamId: id, rowSeq: 1, kind: "message.delta", text });
      } else if (step.do === "row") {
        happen(step.sessionId, text, { kind: "message.final", seq: 2, data: { text: text + PADDING.repeat(8) } });
      } else if (step.do === "ask") {
        note(owed, "s2c.pending.approval", name);
        emit({ type: "ask", card: { requestId: name } });
      } else if (step.do === "clear") {
        note(owed, "s2c.pending.cleared", name);
        emit({ type: "settled", requestId: name });
      } else if (step.do === "wait") clock.tick(100);
      else if (step.do === "tail") await sendTails();
      else if (!subscriber) step.do === "connect" && await connect();
      else if (step.do === "deliver") deliver(step.count);
      else if (step.do === "reopen") {
        const tail = Promise.withResolvers();
        const opened = hub.watches.open(subscriber, step.sessionId, () => tail.promise);
        tails.push(() => (tail.resolve([]), opened));
      } else if (step.do === "cut") {
        if (step.noticed) hub.leave(subscriber);
        subscriber = undefined;
      }
      await Promise.resolve();
      for (const [subject, text] of Object.entries(had)) assert.equal(text, owed[subject]?.slice(0, text.length));
    }
    if (!subscriber) await connect();
    await sendTails();
    do deliver(Infinity); while (await Promise.resolve(), wire.length > 0);
    assert.deepEqual(had, owed);
  });
  await fc.assert(property, { seed: 2, numRuns: 300 });
  assert.deepEqual(seen, new Set(["resumed", "resumed among copies", "resync"]));
});
