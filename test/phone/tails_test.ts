import assert from "node:assert/strict";
import * as fc from "fast-check";
import { SentTails } from "../../src/phone/handlers/sent_tails.ts";
import { readHistory } from "../../src/sessions/history.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { pageOf, reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";

const seqs = ({ messages }) => messages.map(({ seq }) => seq);

Deno.test("an increment has the new rows and an older call that has finished since, once", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", turnStart(), user("Go"), toolCall("a", "sleep 9"), toolCall("b", "ls"));
  assert.deepEqual(seqs(await socket.open("s1", 60)), [1, 2, 3]);
  assert.deepEqual(seqs(await socket.open("s1", 60, 3)), []);

  lab.dsh.log("s1", toolResult("a", "Slept"), toolResult("b", "x"), reply("Done"), turnEnd());
  const increment = await socket.open("s1", 60, 3);
  assert.deepEqual([increment.incremental, increment.sinceSeq, seqs(increment)], [true, 3, [2, 3, 6]]);
  assert.equal(increment.messages[0].tool.state, "ok");
  assert.deepEqual(seqs(await socket.open("s1", 60, 6)), []);
});

Deno.test("a last row that ended after its own seq is not sent again", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", user("Go"), { type: "assistant/chunk", data: {} }, { ...reply("Hi"), startedAfterSeq: 0 });
  lab.dsh.log("s2", user("Go"), toolCall("a", "ls"), toolResult("a", "x"), turnEnd());
  for (const id of ["s1", "s2"]) {
    assert.deepEqual(seqs(await socket.open(id, 60)), [0, 1]);
    for (const _ of "twice") assert.deepEqual(seqs(await socket.open(id, 60, 1)), []);
  }
});

Deno.test("the tail is whole when the phone is too far behind, ahead, or may hold rows that a crash undid", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  lab.dsh.log("s1", ...[..."abcdef"].map((text) => user(text)));
  lab.dsh.log("s2", user("Go"), turnEnd({ kind: "interrupted" }), user("Again"));
  for (const [id, sinceSeq, rows] of [["s1", 1, [3, 4, 5]], ["s1", 6, [3, 4, 5]], ["s2", 2, [0, 1, 2]]]) {
    const tail = await socket.open(id, 3, sinceSeq);
    assert.deepEqual([tail.incremental, tail.sinceSeq, seqs(tail)], [undefined, undefined, rows]);
  }
  assert.equal((await socket.open("s2", 3, 2)).incremental, true);
  assert.equal(await socket.refusal("c2s.session.open", { sessionId: "s1", sinceSeq: -1 }), "E_PROTOCOL");
});

Deno.test("a tail is read from DSH once, and again after any sign that the log has grown", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  let [reads, during] = [0, () => {}];
  lab.dsh.faults.page = (request, usual) => [usual(request), reads++, during()][0];
  const didRead = async (tailCount = 2) => {
    reads = 0;
    await socket.open("s1", tailCount);
    return reads > 0;
  };
  const project = (asOfSeq) =>
    lab.dsh.emit({ type: "projection", sessionId: "s1", projections: { asOfSeq, values: {} } });
  lab.dsh.log("s1", user("a"), user("b"), user("c"));
  assert.deepEqual([await didRead(), await didRead(), await didRead(1), await didRead(3)], [true, false, false, true]);
  project(2);
  assert.equal(await didRead(), false);
  const signs = [
    () => lab.dsh.log("s1", user("d")),
    () => project(9),
    () => lab.dsh.emit({ type: "status", sessionId: "s1", running: true }),
    () => lab.dshDown().then(lab.dshUp),
  ];
  for (const sign of signs) {
    await sign();
    assert.deepEqual([await didRead(), await didRead()], [true, false]);
  }
  project(9);
  during = () => lab.dsh.log("s1", user("e"));
  assert.deepEqual([await didRead(), await didRead()], [true, true]);
});

Deno.test("whichever tails are lost, a phone that merges as the Android app does ends up with the host's rows", async () => {
  const Step = fc.constantFrom("user", "reply", "call", "result", "end", "open", "open", "lost", "restart", "replace");
  let increments = 0;
  const property = fc.asyncProperty(
    fc.array(Step, { size: "max", maxLength: 40 }),
    fc.integer({ min: 2, max: 12 }),
    async (steps, limit) => {
      const [log, running, tails] = [[], [], new SentTails()];
      let time = 0;
      const add = (event) => log.push({ ...event, seq: log.length, time });
      let [held, sinceSeq] = [new Map(), undefined];
      for (const step of [...steps, "open"]) {
        if (step === "user" && running.length === 0) add(user("Go"));
        if (step === "reply" && running.length === 0) {
          add({ type: "assistant/chunk", data: {} });
          add({ ...reply("Hi"), startedAfterSeq: log.length - 2 });
        }
        if (step === "call") add(toolCall(running[running.length] = String(log.length), "ls"));
        if (step === "result" && running.length > 0) add(toolResult(running.shift(), "x"));
        if (step === "end") add(turnEnd(), running.length = 0);
        if (step === "replace") {
          // Other rows under the same seqs.
          time++;
          log.splice(0).forEach(add);
        }
        if (step === "restart" || step === "replace") tails.clear();
        if (step !== "open" && step !== "lost") continue;
        const tail = await readHistory({ page: (request) => pageOf(log, request) }, { sessionId: "s", limit });
        const copy = { deviceId: "d", sessionId: "s", sinceSeq, connectionId: Symbol() };
        const changed = tails.increment(copy, tail);
        await tails.record(copy, tail, () => Promise.resolve(step === "open"));
        if (step === "lost") continue;
        if (changed) increments++;
        else held = new Map();
        for (const row of changed ?? tail.messages) held.set(row.seq, row);
        sinceSeq = held.size > 0 ? Math.max(...held.keys()) : undefined;
        const whole = await readHistory({ page: (request) => pageOf(log, request) }, { sessionId: "s", limit: 99 });
        assert.deepEqual([...held.values()], whole.messages.slice(whole.messages.length - held.size));
      }
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 500 });
  assert(increments > 500);
});

Deno.test("a tab that holds a call as running gets its result, whatever another tab was sent", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [one, other] = [await phone.connect(), await phone.connect()];
  lab.dsh.log("s1", user("Go"), toolCall("a", "ls"));
  await one.open("s1");
  lab.dsh.log("s1", toolResult("a", "x"));
  await other.open("s1");
  assert.deepEqual(seqs(await one.open("s1", 60, 1)), [1]);
});

Deno.test("after DSH was lost a copy gets whole tails until one has arrived, and then increments again", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  lab.dsh.log("s1", user("Left"));
  await (await phone.connect()).open("s1");
  await lab.dshDown();
  lab.dsh.logOf("s1").length = 0;
  lab.dsh.log("s1", user("Right"));
  await lab.dshUp();
  async function reopen(socketOptions) {
    const socket = await phone.connect({}, socketOptions);
    const { incremental, messages } = await socket.open("s1", 60, 0);
    // The first brings the ping that follows the tail, and the second follows the pong.
    for (const _ of "12") await socket.sync();
    await socket.drop();
    return [incremental, messages.map(({ text }) => text)];
  }
  // Without a pong the bridge cannot know that the tail arrived.
  assert.deepEqual(await reopen({ autoPong: false }), [undefined, ["Right"]]);
  assert.deepEqual(await reopen(), [undefined, ["Right"]]);
  assert.deepEqual(await reopen(), [true, []]);
});

Deno.test("a session with long replies is read in small parts, but only while somebody watches a reply", async () => {
  await using lab = await startLab();
  const chunks = Array(4000).fill({ type: "assistant/chunk" });
  lab.dsh.logOf("s1").push(
    ...Array(5).fill([user("Go"), ...chunks, reply("Long")]).flat().map((event, seq) => ({ ...event, seq, time: 1 })),
  );
  lab.dsh.project("s1", { sessionStats: { steps: 5 } });
  const asked = [];
  lab.dsh.faults.page = (request, usual) => (asked.push(request.maxMessages), usual(request));
  const socket = await lab.connect();
  async function mostAskedFor() {
    asked.length = 0;
    const request = { sessionId: "s1", beforeSeq: 99_999, limit: 20 };
    assert.equal((await socket.ask("c2s.session.history", request, "s2c.history.page")).messages.length, 10);
    return Math.max(...asked);
  }
  assert.equal(await mostAskedFor(), 21);
  await socket.open("s2");
  lab.dsh.log("s2", turnStart());
  assert.equal(await mostAskedFor(), 4);
});
