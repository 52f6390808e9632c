// From DSH 0.1.3 a streaming reply has no event, so a command can be logged under the seq that the reply's row has.
import assert from "node:assert/strict";
import { pageOf } from "../../src/host/remote_api/log.ts";
import { readHistory } from "../../src/sessions/history.ts";
import { commandDone, commandRun, reply, toolCall, turnEnd, user } from "../../testkit/dsh/log_events.ts";

const step = { type: "step/start", data: {} };

async function rowsOf(...events) {
  const records = events.map((event, seq) => ({ event: { ...event, seq, time: 1 } }));
  const host = { page: () => pageOf({ records, hasMore: false }) };
  const { messages } = await readHistory(host, { sessionId: "s", limit: 100 });
  return messages.map(({ seq, text, tool, operation }) =>
    [seq, operation?.state, operation?.line, operation?.state !== "started" && (text ?? tool.name)].filter((part) =>
      part === 0 || part
    ).join(" ")
  );
}

Deno.test("a command under a reply's seq has no first row, and its result says which command it was", async () => {
  const command = [commandRun("a", "/plan off"), commandDone("a", "Off")];
  for (const anchor of [step, user("Go")]) {
    assert.deepEqual((await rowsOf(anchor, ...command, reply("Hi"))).slice(-2), ["1 Hi", "2 ok /plan off Off"]);
    // The same holds while the reply still streams, or a phone would be sent two rows with one seq.
    assert.equal((await rowsOf(anchor, command[0])).some((row) => row.startsWith("1 ")), false);
  }
});

Deno.test("a command anywhere else has both its rows", async () => {
  const command = [commandRun("a", "/plan off"), commandDone("a", "Off")];
  const rewrite = { ...user("Summary"), surfaceOp: { op: "replace" } };
  for (const last of [reply("Hi"), toolCall("c", "ls"), turnEnd(), rewrite, { type: "request/header", data: {} }]) {
    assert.deepEqual((await rowsOf(step, last, ...command)).slice(-2), ["2 started /plan off", "3 ok Off"]);
  }
});

Deno.test("the line of a command without a first row goes to its own result, when commands overlap", async () => {
  const starts = [commandRun("a", "/slow"), step, commandRun("b", "/plan off")];
  assert.deepEqual(await rowsOf(...starts, commandDone("a", "Slow"), commandDone("b", "Off"), reply("Hi")), [
    "0 started /slow",
    "2 Hi",
    "3 ok Slow",
    "4 ok /plan off Off",
  ]);
});
