import assert from "node:assert/strict";
import * as fc from "fast-check";
import { readHistory } from "../../src/sessions/history.ts";
import { pageOf, reply, toolCall, toolResult, turnEnd, turnStart, user } from "../../testkit/dsh/log_events.ts";

const Step = fc.record({
  text: fc.oneof({ weight: 8, arbitrary: fc.constantFrom("", "short") }, fc.constant("x".repeat(250_000))),
  chunks: fc.constantFrom(1, 3, 100),
  /** For each call: whether it succeeds. Calls of one step run side by side. */
  calls: fc.array(fc.boolean(), { maxLength: 3 }),
});
const Turn = fc.record({ steps: fc.array(Step, { maxLength: 3 }), injects: fc.boolean(), fails: fc.boolean() });

/** A log, and what each of its rows should be: seq, role, and the text's length or the tool's state. */
function build(turns) {
  const [log, rows] = [[], []];
  const add = (event) => log.push({ ...event, seq: log.length, time: 1 }) - 1;
  for (const { steps, injects, fails } of turns) {
    add(turnStart());
    rows.push([add(user("go")), "user", 2]);
    if (injects) rows.push([add(user("rules", { kind: "plugin" })), "system", 5]);
    for (const { text, chunks, calls } of steps) {
      const first = log.length;
      for (let i = 0; i < chunks; i++) add({ type: "assistant/chunk" });
      add({ ...reply(text), startedAfterSeq: first - 1 });
      if (text) rows.push([first, "assistant", text.length]);
      for (const [i, ok] of calls.entries()) rows.push([add(toolCall(`c${i}`, "ls")), "tool", ok ? "ok" : "error"]);
      for (const [i, ok] of [...calls.entries()].reverse()) add(toolResult(`c${i}`, "out", !ok));
    }
    add({ ...user("a summary for the model"), surfaceOp: { op: "replace" } });
    if (fails) rows.push([add(turnEnd({ kind: "error", error: { message: "bad" } })), "error", 3]);
    else add(turnEnd());
  }
  return { log, rows };
}

const brief = ({ seq, role, text, tool }) => [seq, role, tool?.state ?? text.length];

/** A sloppy host repeats events and includes the boundary, as the spec warns that one may. */
function hostOf(log, isSloppy) {
  return {
    page(request) {
      const { events, ...page } = pageOf(log, request);
      const boundary = log.filter(({ seq }) => seq === request.beforeSeq);
      return Promise.resolve({ events: isSloppy ? [...events, ...events.slice(-2), ...boundary] : events, ...page });
    },
  };
}

Deno.test("paging back from the tail gives every row once, within the limit and the budget", async () => {
  const limit = fc.constantFrom(1, 2, 5, 100);
  const property = fc.asyncProperty(
    fc.array(Turn, { maxLength: 5 }),
    limit,
    fc.boolean(),
    async (turns, limit, sloppy) => {
      const { log, rows } = build(turns);
      const got = [];
      for (let hasMore = true; hasMore;) {
        const page = await readHistory(hostOf(log, sloppy), { sessionId: "s", beforeSeq: got[0]?.seq, limit });
        assert(page.messages.length <= limit && JSON.stringify(page.messages).length <= 900 * 1024);
        assert(page.messages.length > 0 || rows.length === 0);
        got.unshift(...page.messages);
        hasMore = page.hasMore;
      }
      assert.deepEqual(got.map(brief), rows);
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 100 });
});

Deno.test("a page that ends at any seq holds finished rows, though their ends lie beyond it", async () => {
  const property = fc.asyncProperty(fc.array(Turn, { maxLength: 4 }), fc.nat(), async (turns, at) => {
    const { log, rows } = build(turns);
    const beforeSeq = at % (log.length + 3);
    const { messages, hasMore } = await readHistory(hostOf(log), { sessionId: "s", beforeSeq, limit: 3 });
    const older = rows.filter(([seq]) => seq < beforeSeq);
    assert.deepEqual([messages.map(brief), hasMore], [older.slice(-3), older.length > 3]);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

Deno.test("unknown and malformed events are skipped, and a call that is still running shows so", async () => {
  const events = [{ type: "novel/event" }, { type: "user/message", data: 5 }, user("go"), toolCall("c", "sleep 9")];
  const log = events.map((event, seq) => ({ ...event, seq, time: 1 }));
  const { messages } = await readHistory(hostOf(log), { sessionId: "s", limit: 10 });
  assert.deepEqual(messages.map(brief), [[2, "user", 2], [3, "tool", "running"]]);
});

Deno.test("a file in a prompt or in a result is a document, and a failed call passes on nothing", async () => {
  const file = { type: "file", attachment: { attachmentId: "sha256:1", name: "报告.pdf", bytes: 3 } };
  const events = [
    user("See"),
    toolCall("a", "ls"),
    toolResult("a", "ok"),
    toolCall("b", "ls"),
    toolResult("b", "", true),
  ];
  for (const { data } of events) (data.message ?? data).content?.push(file);
  const log = events.map((event, seq) => ({ ...event, seq, time: 1 }));
  const { messages } = await readHistory({ page: (request) => pageOf(log, request) }, { sessionId: "s", limit: 9 });
  const attachments = [{ kind: "document", mediaType: "application/octet-stream", name: "报告.pdf" }];
  assert.deepEqual(messages.map((row) => row.attachments), [attachments, attachments, undefined]);
});
