import assert from "node:assert/strict";
import { join } from "node:path";
import { commands, LOOPBACK, NO_DSH, tempDir } from "../../testkit/bridge/cli.ts";
import { fileClient, pathsOf, writeTree } from "../../testkit/bridge/file_lab.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { standInComputer } from "../../testkit/system/service.ts";
import { canReadUnits } from "../../testkit/system/service_files.ts";

const WAYS = [[["--no-files"], {}], [[], { BRIDGE_NO_FILES: "1" }]];
const bitsOf = ({ welcome: { capabilities } }) =>
  ["git", "workspaceFiles", "fileDeliverables", "toolOutput"].filter((name) => capabilities[name]);

Deno.test("serve offers the files of a real session's folder, and BRIDGE_NO_FILES=0 changes nothing", async () => {
  await using stack = await startStack({ bridgeEnv: { BRIDGE_NO_FILES: "0" } });
  assert.deepEqual(bitsOf(stack.socket), ["git", "workspaceFiles", "fileDeliverables", "toolOutput"]);
  writeTree(stack.dsh.project, {
    "notes/你好.md": "Hello\n",
    "notes/你好.log": "",
    "notes/out": { link: stack.cli.dataDir },
    ".gitignore": "*.log",
  });
  const sessionId = await stack.session();
  await stack.socket.summary(sessionId);
  const it = await fileClient(stack.socket, sessionId);
  assert.deepEqual(pathsOf(await it.list("notes")), ["notes/你好.log", "notes/你好.md"]);
  assert.deepEqual(pathsOf(await it.search("你好")), ["notes/你好.md"]);
  assert.equal((await it.text("notes/你好.md")).text, "Hello");
  assert.equal((await it.open("notes/你好.md")).bytes, 6);
  assert.equal((await it.stat("notes/out/bridge.db")).code, "E_FORBIDDEN");
});

Deno.test("--no-files and its variable turn git and files off", async () => {
  for (const [flags, env] of WAYS) {
    using dir = tempDir();
    const cli = commands(join(dir.path, "data"));
    await using _ = await cli.serveWith(["--dsh-url", NO_DSH, ...flags], env);
    await using phone = await cli.pairPhone();
    const socket = await phone.connect();
    assert.deepEqual(bitsOf(socket), ["toolOutput"]);
    const ref = { kind: "workspace", rootRef: "r", path: "a" };
    const payload = { sessionId: "s", path: "a", query: "a", ref, transferId: "t", offset: 1 };
    const files = ["stat", "text", "open", "read", "close"].map((name) => `file.${name}`);
    for (const type of ["git.status", "git.diff", "workspace.files.list", "workspace.files.search", ...files]) {
      assert.equal(await socket.refusal(`c2s.${type}`, payload), "E_UNSUPPORTED", type);
    }
  }
});

Deno.test("service install records --no-files, however it was given", { ignore: !canReadUnits }, async () => {
  await using pc = standInComputer({ os: "linux" });
  for (const [flags, env] of WAYS) {
    const args = ["install", "--print", ...LOOPBACK, "--data-dir", "~/data", "--dsh-url", NO_DSH, ...flags];
    const { stdout, stderr } = await pc.service(args, { env });
    assert(pc.read(stdout).argv.includes("--no-files"), stdout + stderr);
  }
});
