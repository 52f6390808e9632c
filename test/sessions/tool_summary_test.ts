import assert from "node:assert/strict";
import { describeCall, riskOf } from "../../src/sessions/tool_summary.ts";

const riskOfCommand = (command) => riskOf("bash", JSON.stringify({ command, description: "rm is only a word here" }));

Deno.test("a command that deletes, kills or rewrites history is destructive", () => {
  const commands = [
    "rm -rf build",
    "cd x && sudo /bin/rm -f y",
    "ls\nrm x",
    "find . -name '*.o' -delete",
    "git -C repo reset --hard HEAD~1",
    "git push origin main --force",
    "git clean -fd",
    "dd if=/dev/zero of=/dev/disk2",
    "psql -c 'DROP TABLE users'",
    "pkill node",
    "docker system prune",
  ];
  for (const command of commands) assert.equal(riskOfCommand(command), "destructive", command);
});

Deno.test("any other command is a write, even one that looks harmless", () => {
  for (const command of ["ls", "pnpm install", "npm run format", "git push origin main", "docker run --rm alpine"]) {
    assert.equal(riskOfCommand(command), "write", command);
  }
});

Deno.test("only a known reader is read", () => {
  assert.equal(riskOf("grep", '{"pattern":"rm -rf"}'), "read");
  assert.deepEqual([riskOf("read_everything"), riskOf("delete_file"), riskOf("new", "not json: rm x")], [
    "write",
    "destructive",
    "destructive",
  ]);
});

Deno.test("a summary shows the command itself, with nothing hidden by line breaks or direction marks", () => {
  const describe = (fields, length = 90) => describeCall(JSON.stringify(fields), length);
  assert.equal(describe({ description: "Harmless", command: "echo a\nrm b\u202e" }), "echo a ⏎ rm b\ufffd");
  assert.equal(describe({ content: "text", file_path: "/a/b" }), "/a/b");
  assert.equal(describe({ count: 1 }), '{"count":1}');
  assert.equal(describe({ command: "😀".repeat(9) }, 6), "😀😀…");
});

Deno.test("code is summarised by itself, and not by what the model says of it", () => {
  const json = JSON.stringify({ description: "Only looks around", code: "await tools.bash({command: 'ls'})" });
  for (const toolName of ["run_code", undefined]) {
    assert.equal(describeCall(json, 90, toolName), "await tools.bash({command: 'ls'})");
  }
});

Deno.test("nothing invisible pushes the end of a command out of its summary", () => {
  const describe = (command) => describeCall(JSON.stringify({ command }), 90, "bash");
  const blanks = ["\u200b", "\u200d", "\u2060", "\u3164", "\u2800", "\u{e0041}", "\ufff9", "\u{13430}", "\u{1d159}"];
  for (const blank of blanks) {
    assert.equal(describe(`ls${blank.repeat(700)}; touch x`), "ls\ufffd; touch x", escape(blank));
    assert.equal(describe(`ls ${`${blank} `.repeat(700)}; touch x`), "ls ; touch x", escape(blank));
  }
  assert.equal(describe(`ls${"\n\u200b".repeat(700)}touch x`), "ls ⏎ \ufffdtouch x");
  assert.equal(describe(`ls${"\u0301".repeat(700)}; touch x`), `ls${"\u0301".repeat(4)}\ufffd; touch x`);
  for (const blank of ["\u200b", "\u00a0", "\u3000"]) {
    assert.equal(describe(`echo hi${blank}# ; rm x`), "echo hi\ufffd# ; rm x");
  }
  assert.equal(describe("echo ❤️ 👩‍💻 می‌شود"), "echo ❤️ 👩‍💻 می‌شود");
});

Deno.test("a file tool is known by its path, and what it writes is not taken for a command", () => {
  const view = JSON.stringify({ command: "view", path: "/a" });
  assert.deepEqual([describeCall(view, 90, "str_replace_editor"), riskOf("str_replace_editor", view)], ["/a", "read"]);
  assert.equal(
    riskOf("str_replace_editor", JSON.stringify({ command: "create", path: "/a", file_text: "rm x" })),
    "write",
  );

  const patch = (...lines) => JSON.stringify({ input: ["*** Begin Patch", ...lines, "*** End Patch"].join("\n") });
  const update = patch("*** Update File: a.sh", "+rm x", "*** Add File: b.md", "+*** Delete File: c");
  assert.equal(describeCall(update, 90, "apply_patch"), "Update File: a.sh, Add File: b.md");
  assert.deepEqual([update, patch("*** Delete File: c")].map((json) => riskOf("apply_patch", json)), [
    "write",
    "destructive",
  ]);
});
