import assert from "node:assert/strict";
import { detailOf } from "../../src/sessions/tool_detail.ts";

const detail = (name, call) => detailOf(name, JSON.stringify(call));
const target = { kind: "path", value: "/a" };

Deno.test("each of DSH's ways to change a file gives an edit", () => {
  const cases = [
    ["edit", { file_path: "/a", old_string: "x", new_string: "" }, { operation: "replace", oldText: "x", newText: "" }],
    ["write", { file_path: "/a", content: "y" }, { operation: "create", newText: "y" }],
    ["write", { file_path: "/a", content: "字".repeat(6000) }, { operation: "create", truncated: true }],
    ["str_replace_editor", { command: "create", path: "/a", file_text: "y" }, { operation: "create", newText: "y" }],
    ["str_replace_editor", { command: "str_replace", path: "/a", old_str: "x" }, {
      operation: "replace",
      oldText: "x",
      newText: "",
    }],
    ["str_replace_editor", { command: "insert", path: "/a", insert_line: 2, new_str: "y" }, {
      operation: "insert",
      insertLine: 2,
      newText: "y",
    }],
  ];
  for (const [name, call, edit] of cases) {
    assert.deepEqual(detail(name, call), { target, edit: { path: "/a", ...edit } });
  }
});

Deno.test("any other call has at most a target", () => {
  assert.deepEqual(detail("str_replace_editor", { command: "view", path: "/a" }), { target });
  assert.deepEqual(detail("ask_user_question", { questions: [{ question: "Why?" }] }).target, {
    kind: "text",
    value: "Why?",
  });
  assert.match(detail("bash", { command: "x".repeat(3000) }).target.value, /^x{1999}…$/);
  for (const json of ["{", "null", "[]", '{"command":7}']) assert.deepEqual(detailOf("constructor", json), {});
});
