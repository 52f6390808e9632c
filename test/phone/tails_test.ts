import assert from "node:assert/strict";
import * as fc from "fast-check";
import { Tails } from "../../src/phone/tails.ts";
import { readHistory } from "../../src/sessions/history.ts";
import { pageOf, reply, toolCall, toolResult, turnEnd, turnStart, user } from "../rig/events.ts";
import { startLab } from "../rig/lab.ts";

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
  const Step = fc.constantFrom("user", "reply", "call", "result", "end", "open", "open", "lost", "restart");
  let increments = 0;
  const property = fc.asyncProperty(
    fc.array(Step, { size: "max", maxLength: 40 }),
    fc.integer({ min: 2, max: 12 }),
    async (steps, limit) => {
      const [log, running, tails] = [[], [], new Tails()];
      const add = (event) => log.push({ ...event, seq: log.length, time: 1 });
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
        if (step === "restart") tails.clear();
        if (step !== "open" && step !== "lost") continue;
        const stretch = await readHistory({ page: (request) => pageOf(log, request) }, { sessionId: "s", limit });
        const copy = { deviceId: "d", sessionId: "s", sinceSeq };
        const changed = tails.increment(copy, stretch);
        tails.sending(copy, stretch);
        if (step === "lost") continue;
        if (changed) increments++;
        else held = new Map();
        for (const row of changed ?? stretch.messages) held.set(row.seq, row);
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
