import assert from "node:assert/strict";
import { subagentsByRow } from "../../src/web/state/subagents.ts";
import { commandIn, mentionOf, menuQueryIn } from "../../src/web/state/typed_text.ts";

Deno.test("a command is known however a phone's keyboard has typed it, and a path is none", () => {
  for (const typed of ["/compact", " /Compact \n", "、compact", "/compact. ", "/compact。", "／ｃｏｍｐａｃｔ　"]) {
    assert.equal(commandIn(typed).line, "/compact");
  }
  assert.deepEqual(commandIn("/goal　发布 ，\nOK "), {
    name: "goal",
    argument: "发布 ，\nOK",
    line: "/goal 发布 ，\nOK",
  });
  assert.equal(commandIn("/压缩").name, "压缩");
  for (const text of ["/usr/bin is gone", "/a.txt", "/", "/ a", "see /compact", ""]) {
    assert.equal(commandIn(text), undefined, text);
  }
});

Deno.test("a menu opens for a slash at the start, and for an @ that is in no e-mail address", () => {
  const cases = {
    "/": ["commands", "", 0],
    "、Co": ["commands", "co", 0],
    "/plan ": undefined,
    "a /pl": undefined,
    "see @src/m": ["mentions", "src/m", 4],
    "看看＠说明": ["mentions", "说明", 2],
    '@"my dir/a b': ["mentions", "my dir/a b", 0],
    '@"a b.md" ': undefined,
    "me@example": undefined,
    "@a b": undefined,
  };
  for (const [text, expected] of Object.entries(cases)) {
    const found = menuQueryIn(text);
    assert.deepEqual(found && [found.menu, found.query, found.start], expected, text);
  }
  assert.equal(mentionOf({ path: "a b.md", kind: "file" }), '@"a b.md" ');
  assert.equal(menuQueryIn(mentionOf({ path: "my dir", kind: "directory" })).query, "my dir/");
});

Deno.test("each subagent goes to the call that started it, even among calls with one label", () => {
  const call = (seq, summary = "") => ({
    seq,
    ts: seq,
    tool: { name: "subagent", summary, target: { value: "Same" } },
  });
  const rows = [
    call(10, "It failed to start"),
    { seq: 20, ts: 20 },
    call(30),
    call(31),
    call(32, "started subagent c-1"),
  ];
  const subagents = [["c-1", 35], ["c-2", 34], ["c-3", 33]].map(([id, startedAt]) => ({
    id,
    startedAt,
    label: "Same",
  }));
  const found = [...subagentsByRow(rows, subagents)].map(([seq, { id }]) => [seq, id]);
  assert.deepEqual(found, [[30, "c-3"], [31, "c-2"], [32, "c-1"]]);
});
