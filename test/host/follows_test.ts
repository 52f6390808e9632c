import assert from "node:assert/strict";
import { HostError } from "../../src/host/errors.ts";
import { Follows } from "../../src/host/remote_api/follows.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { reply, turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";

/** Follows on a connection that began at time 100. `readers` has one entry for each stream that was opened. */
function startFollows() {
  const [readers, replies, clock] = [[], [], fakeClock()];
  const mux = { open: (_endpoint, _args, reader) => (readers.push(reader), () => {}) };
  const emit = ({ event }) => event?.type === "assistant/message" && replies.push(event.data.message.content[0].text);
  return { readers, replies, clock, follows: new Follows({ mux, clock, since: 100, emit, addressOf: () => ({}) }) };
}

/** One finished turn at each time, whose reply is that time. */
function snapshot(times, createdAt = 0) {
  const events = times.flatMap((time) =>
    [turnStart(), reply(String(time)), turnEnd()].map((event) => ({ ...event, time }))
  );
  const records = events.map((event, seq) => ({ type: "event", event: { ...event, seq } }));
  return { header: { createdAt }, cursor: records.length - 1, records, hasMore: false };
}

Deno.test("every turn that ran before the snapshot came is signalled, and none that is older or inherited", () => {
  for (const [createdAt, expected] of [[0, ["150", "250", "350"]], [200, ["250", "350"]]]) {
    const { follows, readers, replies } = startFollows();
    follows.status("s", true);
    readers[0].item(snapshot([50, 150, 250, 350], createdAt));
    assert.deepEqual(replies, expected);
  }
});

Deno.test("a follow that fails to begin is tried again, for as long as there is a turn to catch up on", () => {
  const { follows, readers, replies, clock } = startFollows();
  const fail = () => (readers.at(-1).end(new HostError("uncertain", "?")), clock.tick(1000));
  follows.status("s", true);
  fail();
  readers[1].item(snapshot([150]));
  assert.deepEqual(replies, ["150"]);

  follows.status("broken", true);
  follows.status("broken", false);
  fail();
  fail();
  assert.equal(readers.length, 4);
});

Deno.test("unknown items, events and records are passed over", () => {
  const { follows, readers, replies } = startFollows();
  follows.status("s", true);
  const first = snapshot([150]);
  readers[0].item({ ...first, novel: 1, records: [{ type: "novel" }, ...first.records] });
  const events = [{ type: "novel/event", data: {} }, reply("next")].map((event, i) => ({
    ...event,
    seq: 3 + i,
    time: 200,
  }));
  for (const item of [{ type: "novel" }, null, ...events.map((event) => ({ type: "event", event }))]) {
    readers[0].item(item);
  }
  assert.deepEqual(replies, ["150", "next"]);
});
