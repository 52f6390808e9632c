import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { Root } from "../../src/project/files/root.ts";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { startDeno, tempDir } from "../../testkit/bridge/cli.ts";
import { pathsOf, startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";
import { git } from "../../testkit/system/git.ts";

const OUTSIDE = { code: "E_FORBIDDEN", message: PROJECT_REFUSALS.outside };
const CLOSED = { code: "E_FORBIDDEN", message: PROJECT_REFUSALS.unreadable };

async function assertRefused(it, paths, refusal, requests = ["list", "stat", "text", "open"]) {
  for (const path of paths) {
    for (const request of requests) {
      assert.deepEqual([path, request, await it[request](path)], [path, request, refusal]);
    }
  }
}

Deno.test("links that stay inside work, and those that lead out are neither listed nor followed", async () => {
  await using it = await startFileLab({
    "../project-other/x.txt": "outside",
    "x.txt": "inside",
    "x-relative": { link: "x.txt" },
    "x-around": { link: "../project/x.txt" },
    "x-file": { link: "../project-other/x.txt" },
    "x-folder": { link: "../project-other" },
    "x-chain": { link: "x-file" },
    "x-parent": { link: ".." },
    "x-dangling": { link: "gone" },
    "x-loop": { link: "x-loop" },
  });
  Deno.symlinkSync(join(it.folder, "x.txt"), join(it.folder, "x-absolute"));
  const inside = ["x-absolute", "x-around", "x-relative", "x.txt"];
  assert.deepEqual(pathsOf(await it.list()), inside);
  assert.deepEqual(pathsOf(await it.search("x")).sort(), inside);
  for (const path of inside) assert.equal((await it.text(path)).text, "inside");
  await assertRefused(it, ["x-file", "x-chain", "x-parent", "x-folder", "x-folder/x.txt", "x-folder/gone/x"], OUTSIDE);
  const missing = { code: "E_NOT_FOUND", message: PROJECT_REFUSALS.noFile };
  await assertRefused(it, ["x-dangling", "x-loop", "x.txt/a", "n".repeat(300)], missing);
});

Deno.test(".git and the bridge's data directory never show, by any spelling or link", async () => {
  await using it = await startFileLab({
    ".git/config": "",
    "sub/.git": "gitdir: ../.git",
    ".GIT/config": "",
    ".g\u200cit/config": "",
    ".github/config": "",
    "to-git": { link: ".git" },
    "to-config": { link: ".git/config" },
    "to-data": { link: "data" },
    "to-db": { link: "data/bridge.db" },
    "data2/bridge.db": "",
  }, { dataDir: "data" });
  const hidden = { hidden: true };
  assert.deepEqual(pathsOf(await it.list("", hidden)), [".github", "data2", "sub"]);
  assert.deepEqual(pathsOf(await it.list("sub", hidden)), []);
  assert.deepEqual(pathsOf(await it.search("config", hidden)), [".github/config"]);
  assert.deepEqual(pathsOf(await it.search("db", hidden)), ["data2/bridge.db"]);
  const git = [".git", ".git/config", ".git/gone", "sub/.git", ".GIT/config", ".g\u200cit/config", ".git. /x", "GIT~1"];
  await assertRefused(it, [...git, "to-git", "to-git/config", "to-config"], CLOSED);
  await assertRefused(it, ["data", "data/bridge.db", "to-data/bridge.db", "to-db"], CLOSED);
});

Deno.test("the folder that a .git file names is closed", async () => {
  await using it = await startFileLab({ ".bare/config": "", ".git": "gitdir: ./.bare\r\n" });
  await assertRefused(it, [".bare", ".bare/config"], CLOSED);
});

Deno.test("the folder that .git links to is closed too, and so is a session inside the data directory", async () => {
  await using it = await startFileLab({ "store/config": "", ".git": { link: "store" }, "sub/a": "" }, {
    dataDir: "sub",
  });
  await assertRefused(it, ["store", "store/config"], CLOSED);
  assert.deepEqual(await it.send("workspace.files.list", { sessionId: "s2" }), CLOSED);
  assert.deepEqual(pathsOf(await it.send("workspace.files.search", { sessionId: "s2", query: "a" })), []);
});

Deno.test("a FIFO or a socket is not listed, and is refused without waiting for it", async () => {
  await using it = await startFileLab({ "p-link": { link: "pipe" }, "p-folder": null });
  assert.equal(spawnSync("mkfifo", ["pipe", ".gitignore"], { cwd: it.folder }).status, 0);
  using _ = Deno.listen({ transport: "unix", path: join(it.folder, "p-socket") });
  assert.deepEqual(pathsOf(await it.list("", { hidden: true })), ["p-folder"]);
  assert.deepEqual(pathsOf(await it.search("p")), ["p-folder"]);
  const refusal = { code: "E_UNSUPPORTED", message: PROJECT_REFUSALS.notRegular };
  await assertRefused(it, ["pipe", "p-link", "p-socket", "p-folder"], refusal, ["stat", "text", "open"]);
  assert.equal((await it.list("pipe")).code, "E_UNSUPPORTED");
});

Deno.test("what was read through a folder that was a link for just that moment is discarded", async () => {
  using dir = tempDir();
  writeTree(dir.path, { "project/a/b/f": "inside", "project/link": { link: "../other" }, "other/b/f": "outside" });
  const at = (path) => join(dir.path, "project", path);
  const root = await Root.of(at(""), join(dir.path, "other"));
  const rename = (...pairs) => pairs.forEach(([from, to]) => Deno.renameSync(at(from), at(to)));
  const reads = [];
  const trusted = await root.lookSafely(["f"], () => {
    if (reads.length === 0) rename(["a", "aside"], ["link", "a"]);
    reads.push(Deno.readTextFileSync(at("a/b/f")));
    if (reads.length === 1) rename(["a", "link"], ["aside", "a"]);
    return { folder: at("a/b"), text: reads.at(-1) };
  });
  assert.deepEqual([reads[0], trusted.get("f").text], ["outside", "inside"]);
});

/** Keeps putting a link and a FIFO in the place of `file`, and a link in the place of `folder`. */
const SWAP = `
  const swap = (name, other) => {
    for (const [from, to] of [[name, "aside"], [other, name], [name, other], ["aside", name]]) Deno.renameSync(from, to);
  };
  console.log("started");
  for (;;) for (const pair of [["file", "file-link"], ["file", "pipe"], ["folder", "folder-link"]]) swap(...pair);
`;

Deno.test("nothing outside is served while another process swaps files and folders for links", async () => {
  await using it = await startFileLab({
    "../other/file": "outside",
    "../other/outside": "",
    "file": "inside",
    "file-link": { link: "../other/file" },
    "folder/file": "inside",
    "folder-link": { link: "../other" },
  });
  assert.equal(spawnSync("mkfifo", ["pipe"], { cwd: it.folder }).status, 0);
  const swapper = startDeno(["eval", "--no-config", SWAP], { cwd: it.folder });
  const answers = [];
  try {
    await swapper.printed(/started/);
    for (let i = 0; i < 300; i++) answers.push(await it.text("file"));
    // A request may wait for the folder to keep still, so they go side by side on several connections.
    await Promise.all(Array.from({ length: 24 }, async (_, i) => {
      const socket = await it.phone.connect();
      const [type, fields] = [
        ["file.text", { ref: it.ref("folder/file") }],
        ["workspace.files.list", { path: "folder" }],
        ["workspace.files.search", { query: "outside" }],
      ][i % 3];
      answers.push((await socket.request(`c2s.${type}`, { sessionId: "s1", ...fields })).payload);
    }));
  } finally {
    await swapper.stop();
  }
  const isLeak = ({ text, entries = [] }) => text === "outside" || entries.some(({ name }) => name === "outside");
  assert.deepEqual(answers.filter((answer) => isLeak(answer) || answer.code === "E_INTERNAL"), []);
});

Deno.test("git does not show the data directory either, where a repository holds it", async () => {
  await using it = await startFileLab({ "data/dsh.out": "token", "notes": "mine" }, { dataDir: "data" });
  git(it.folder, "init");
  assert.deepEqual((await it.send("git.status")).files.map(({ path }) => path), ["notes"]);
  assert.deepEqual(await it.send("git.diff", { path: "data/dsh.out" }), CLOSED);
});
