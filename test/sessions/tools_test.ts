import assert from "node:assert/strict";
import { describeCall, riskOf } from "../../src/sessions/tools.ts";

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
  assert.equal(describe({ description: "Harmless", command: "echo a\nrm b\u202e" }), "echo a ⏎ rm b");
  assert.equal(describe({ content: "text", file_path: "/a/b" }), "/a/b");
  assert.equal(describe({ count: 1 }), '{"count":1}');
  assert.equal(describe({ command: "😀".repeat(9) }, 6), "😀😀…");
});
