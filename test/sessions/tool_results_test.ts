// Finding a call in logs that the real DSH does not write on cue, and cutting its output into pages.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { pageOf } from "../../src/sessions/tool_results/output_pages.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";
import { fetcherOf } from "../../testkit/dsh/tool_calls.ts";

const called = (name, fields) => ({
  type: "tool/call",
  data: { callId: "c", name, arguments: JSON.stringify(fields) },
});
const note = (type, data = {}) => ({ type, data });

async function labWithCalls() {
  const lab = await startLab();
  const socket = await lab.connect(["sessions.read"]);
  const reads = [];
  lab.dsh.faults.page = (request, usual) => {
    const page = usual(request);
    reads.push(page.events.length);
    return page;
  };
  /** Logs a reply, `call` and the events after it. */
  function log(call, ...events) {
    const seq = lab.dsh.logOf("s1").length + 1;
    lab.dsh.log("s1", reply(""), call, ...events);
    return fetcherOf(socket, { sessionId: "s1", seq, callId: call.data.callId });
  }
  return Object.assign(lab, { socket, reads, log });
}

Deno.test("an old call takes one small read for all its pages, and another once DSH has reconnected", async () => {
  await using lab = await labWithCalls();
  const chat = Array.from({ length: 500 }, () => user("hi"));
  const text = "一行 \x1b[1m\n".repeat(20_000);
  lab.dsh.log("s1", ...chat);
  const call = lab.log(toolCall("c", "ls"), toolResult("c", text), note("step/end"), note("step/start"), ...chat);
  const { text: joined, pages } = await call.output();
  assert.ok(joined === text && pages.every((page) => page.text.endsWith("\n")));
  const [first, ...later] = lab.socket.frames.filter(({ type }) => type === "s2c.session.toolOutput");
  assert.ok(first.bytes <= 16 * 1024 && later.every(({ bytes }) => bytes <= 64 * 1024));
  await call.detail();
  assert.deepEqual(lab.reads, [5]);
  assert.equal(await lab.socket.refusal("c2s.session.toolOutput", { ...call.address, offset: 1e9 }), "E_PROTOCOL");

  await lab.dshDown();
  lab.dsh.logOf("s1")[call.address.seq + 1].data = toolResult("c", "after a crash").data;
  await lab.dshUp();
  assert.equal((await call.output()).text, "after a crash");
});

Deno.test("a result is told from those of parallel calls, pruned copies and later calls with its id", async () => {
  await using lab = await labWithCalls();
  const others = Array.from({ length: 50 }, (_, i) => [toolCall(`o${i}`, "ls"), toolResult(`o${i}`, "other")]).flat();
  const pruned = { ...toolResult("c", "pruned"), surfaceOp: { op: "replace" } };
  const twin = { ...toolResult("c", "twin"), wire: { sourceEventSeqs: [2] } };
  const late = lab.log(toolCall("c", "a"), toolCall("c", "twin"), twin, pruned, ...others, toolResult("c", "late"));
  const cutShort = lab.log(toolCall("c", "b"), turnEnd({ kind: "aborted" }), turnStart());
  const running = lab.log(toolCall("c", "c"));
  assert.equal((await late.output()).text, "late");
  assert.equal((await running.output()).text, "");
  lab.dsh.log("s1", toolResult("c", "done"));
  assert.equal((await running.output()).text, "done");
  assert.deepEqual(await cutShort.detail(), { command: "b", arguments: [] });
});

Deno.test("a call's duration leaves out the wait for its own approvals", async () => {
  await using lab = await labWithCalls();
  // The fake DSH's events are a millisecond apart.
  const approval = (
    id,
    callId,
  ) => [note("approval/asked", { id, callId }), note("x"), note("approval/decided", { id })];
  const events = [...approval("1", "c"), ...approval("2", "c:ptc:1"), ...approval("3", "c2"), toolResult("c", "")];
  assert.equal((await lab.log(toolCall("c", "ls"), ...events).detail()).durationMs, 10 - 4);
});

Deno.test("a patch's diff names each file, and separates its hunks", async () => {
  await using lab = await labWithCalls();
  const input = [
    "*** Begin Patch\n*** Add File: 新.md\n+x\n*** Delete File: old",
    "*** Update File: a\n*** Move to: b\n@@ def f():\n k\n-y\n+z\n@@\n\n-q\n*** End of File\n*** End Patch\n",
  ].join("\n");
  const call = lab.log(called("apply_patch", { input }), toolResult("c", "Success."));
  assert.deepEqual(await call.diff(), ["@新.md", "+x", "@old", "@a → b", " k", "-y", "+z", "@⋯", " ", "-q"]);
});

Deno.test("a detail is made of a result's text where it has no meta, and is bounded", async () => {
  await using lab = await labWithCalls();
  const detailOf = (name, fields, text) => lab.log(called(name, fields), toolResult("c", text)).detail();
  const file =
    "<path>/a</path>\n<type>file</type>\n<content>\n2: <b>\n3: \n\n(Showing lines 2-3 of 9. Use.)\n</content>";
  assert.deepEqual((await detailOf("read", {}, file)).read, { firstLine: 2, lines: ["<b>", ""], totalLines: 9 });
  assert.deepEqual((await detailOf("grep", {}, "Found 1 match\n\na.ts\nLine 4: x")).search, {
    files: [{ path: "a.ts", matches: [{ line: 4, text: "x" }] }],
    total: 1,
  });
  const skill = '<skill_content name="a">\n\n<skill_instructions>\nDo.\n</skill_instructions>\n</skill_content>';
  assert.equal((await detailOf("skill", {}, skill)).output.text, "Do.");
  assert.partialDeepStrictEqual(await detailOf("mcp_tool", { filter: { tags: ["a"] } }, '{"count":2}'), {
    arguments: [{ name: "filter", value: "tags:\n  - a" }],
    output: { text: "count: 2" },
  });
  assert.equal((await detailOf("bash", {}, '{"goal":null}')).output.text, '{"goal":null}');
  const huge = await detailOf("bash", { command: "x".repeat(2e6) }, `${"字".repeat(9000)}end`);
  assert.deepEqual([huge.truncated, huge.output], [true, { text: `${"字".repeat(681)}end`, isWhole: false }]);
});

Deno.test("pages fit their size, never split a character, and join to the output", async () => {
  const piece = fc.constantFrom("a", "字", "😀", "\n", "\r", "\0", "\ufeff", '"', [0xff], [0x80], [0xe5, 0xad]);
  const part = fc.array(piece, { size: "large" }).map((pieces) => Buffer.concat(pieces.map((p) => Buffer.from(p))));
  const property = fc.asyncProperty(fc.array(part), fc.integer({ min: 40, max: 200 }), async (buffers, maxBytes) => {
    const parts = buffers.map((bytes) => ({ size: bytes.length, read: (from, to) => bytes.subarray(from, to) }));
    let joined = "";
    for (let offset = 0; offset !== undefined;) {
      const { text, nextOffset } = await pageOf({ parts }, offset, maxBytes);
      assert.ok(Buffer.byteLength(JSON.stringify(text)) <= maxBytes);
      if (nextOffset && text.includes("\n")) assert.ok(text.endsWith("\n"));
      [joined, offset] = [joined + text, nextOffset];
    }
    assert.equal(joined, Buffer.concat(buffers).toString());
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});
