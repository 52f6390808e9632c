import assert from "node:assert/strict";
import { detailOf } from "../../src/sessions/tool_detail.ts";
import { ToolCall } from "../../src/sessions/tool_table.ts";

const rowFields = (name, call) => detailOf(new ToolCall(name, JSON.stringify(call)));
function detail(name, call) {
  const { kind: _, changes: __, ...rest } = rowFields(name, call);
  return rest;
}
const target = { kind: "path", value: "/a" };

Deno.test("each of DSH's ways to change a file gives an edit", () => {
  const cases = [
    ["edit", { file_path: "/a", old_string: "x", new_string: "" }, { operation: "replace", oldText: "x", newText: "" }],
    ["edit", { file_path: "/a", old_string: "", new_string: "y" }, { operation: "create", newText: "y" }],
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
  for (const json of ["{", "null", "[]", '{"command":7}']) {
    assert.deepEqual(detailOf(new ToolCall("constructor", json)), {});
  }
});

Deno.test("a target has the fields and the byte limits of the protocol's table", () => {
  const cases = [
    ["bash", { command: "cd a\n  ls", description: "Look" }, { kind: "command", value: "cd a ls", label: "Look" }],
    ["grep", { pattern: "a  b", path: "/src" }, { kind: "pattern", value: "a  b", scope: "/src" }],
    ["web_fetch", { url: "https://a.test/" }, { kind: "url", value: "https://a.test/" }],
    ["web_search", { queries: ["deno", "kv"] }, { kind: "text", value: "deno" }],
    ["subagent", { description: "Review", prompt: "…" }, { kind: "text", value: "Review" }],
    ["send_message", { subagent_id: "s1", message: "Hi" }, { kind: "text", value: "s1" }],
    ["send_message", { agent: "a", name: "b" }, { kind: "text", value: "a" }],
    ["interrupt_agent", { agent_id: "s1" }, { kind: "text", value: "s1" }],
    ["apply_patch", { input: "*** Begin Patch\r\n*** Update File: /a\r\n+x" }, { kind: "path", value: "/a" }],
    ["run_code", { code: "look()", description: "Look" }, { kind: "command", value: "look()", label: "Look" }],
    ["job_output", { job_id: "j1" }, { kind: "text", value: "j1" }],
    ["read", { file_path: `${"😀".repeat(300)}/a.ts` }, { kind: "path", value: `…${"😀".repeat(254)}/a.ts` }],
    ["bash", { command: "字".repeat(400), description: "😀".repeat(65) }, {
      kind: "command",
      value: `${"字".repeat(340)}…`,
      label: `${"😀".repeat(63)}…`,
    }],
  ];
  for (const [name, call, target] of cases) assert.deepEqual(detail(name, call), { target });
});

Deno.test("a row has its tool's kind, and the counts of the change that it asks for, however large", () => {
  const editor = (command, more) => ["str_replace_editor", { command, path: "/a", ...more }];
  const edit = (old_string, new_string) => ["edit", { file_path: "/a", old_string, new_string }];
  const input =
    "*** Begin Patch\r\n*** Add File: a\r\n+x\r\n*** Update File: b\r\n@@\r\n k\r\n-y\r\n+z\r\n*** End Patch";
  const cases = [
    ["run_code", { code: "1" }, "command"],
    ["todo_write", { todos: [] }, "todos"],
    ["read_image", { file_path: "/a" }, "image"],
    ["new_tool", { command: "ls" }, undefined],
    [...editor("constructor"), undefined],
    [...editor("view", { file_text: "ignored" }), "read"],
    [...editor("create", { file_text: "a\nb" }), "write", [2, 0]],
    [...editor("insert", { insert_line: 1, new_str: "a\n" }), "edit", [2, 0]],
    [...editor("str_replace", { old_str: "a\nb\n" }), "edit", [0, 2]],
    [...edit("a\r\nb\r\nc", "a\nB\nc"), "edit", [1, 1]],
    [...edit("a\n", "a\nb\n"), "edit", [1, 0]],
    [...edit("a", "a\n"), "edit", [1, 0]],
    ["write", { file_path: "/a", content: "" }, "write", [0, 0]],
    ["write", { file_path: "/a", content: "一行\n".repeat(10_000) }, "write", [10_000, 0]],
    ["apply_patch", { input }, "edit", [2, 1]],
  ];
  for (const [name, call, kind, counts] of cases) {
    const { kind: actual, changes } = rowFields(name, call);
    assert.deepEqual([actual, changes && [changes.added, changes.deleted]], [kind, counts], JSON.stringify(call));
  }
});
