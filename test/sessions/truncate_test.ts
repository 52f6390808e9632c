import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { parseEvent } from "../../src/sessions/log_events.ts";
import { firstPage, pages } from "../../src/sessions/truncate.ts";
import { Turn } from "../../src/sessions/turn.ts";

const [ROW, PAGE] = [256 * 1024, 900 * 1024];
const bytes = (value) => Buffer.byteLength(JSON.stringify(value));

function liveRow(type, data) {
  const event = { type, seq: 1, time: 1, data };
  return new Turn().accept(parseEvent(event), event)[0].data;
}

/** Text on either side of the row budget, in characters that JSON spells with one to six bytes. */
const text = fc.tuple(fc.constantFrom("a", '"', "中", "😀", "\u0001", "a😀\n"), fc.nat(300_000))
  .map(([unit, count]) => unit.repeat(count / unit.length));

Deno.test("a row fits 256 KB, loses only the end of its text, and no more than it must", () => {
  const property = fc.property(text.filter(Boolean), text, (said, thought) => {
    const content = [{ type: "reasoning", text: thought }, { type: "text", text: said }];
    const row = liveRow("assistant/message", { message: { content } });
    const { text, thinking = "", truncated = false } = row;
    assert(bytes(row) <= ROW);
    assert(said.startsWith(text) && thought.startsWith(thinking) && text.isWellFormed() && thinking.isWellFormed());
    assert.equal(truncated, text !== said || thinking !== thought);
    assert(!truncated || bytes(row) > ROW - 16);
  });
  fc.assert(property, { seed: 3, numRuns: 40 });
});

Deno.test("a delta fits 256 KB, and says when it was truncated", () => {
  const property = fc.property(text.filter(Boolean), (text) => {
    const turn = new Turn();
    turn.stream({ type: "start", startedAfterSeq: 0 });
    const [, data] = turn.stream({ type: "chunk", time: 1, chunk: { type: "text-delta", text } });
    assert(bytes(data) <= ROW && text.startsWith(data.text));
    assert.equal(data.truncated ?? false, data.text !== text);
  });
  fc.assert(property, { seed: 4, numRuns: 40 });
});

Deno.test("a row with thousands of attachments fits, and those that it keeps can still be fetched", () => {
  const attachment = { attachmentId: `sha256:${"a".repeat(64)}`, mediaType: "image/png", name: "名".repeat(4000) };
  const data = { source: { kind: "user" }, content: Array(3000).fill({ type: "image", attachment }) };
  const row = liveRow("user/message", data);
  assert(row.truncated && bytes(row) <= ROW);
  assert.deepEqual(
    new Set(row.attachments.map(({ attachmentId }) => attachmentId)),
    new Set([attachment.attachmentId]),
  );
});

Deno.test("pages hold every item once and in order, each as full as 900 KB allows", () => {
  const property = fc.property(fc.array(fc.nat(ROW - 2), { maxLength: 30, size: "max" }), (lengths) => {
    const items = lengths.map((length) => "x".repeat(length));
    const all = [...pages(items)];
    assert.deepEqual(all.flat().map(({ length }) => length), lengths);
    for (const [i, page] of all.entries()) {
      assert(bytes(page) <= PAGE);
      assert(i === all.length - 1 || bytes([...page, all[i + 1][0]]) > PAGE);
    }
  });
  fc.assert(property, { seed: 5, numRuns: 40 });
  assert.deepEqual([PAGE - 4, PAGE - 3].map((length) => firstPage(["x".repeat(length)]).length), [1, 0]);
});
