import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { chmodSync, rmSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { addSubmodule, gitLab, numbered } from "./git_lab.ts";

const EMPTY = { kind: "text", lines: [] };
const shape = ({ kind, lines }) => ({ kind, lines });

Deno.test("the list has all that differs from HEAD, and nothing else", async () => {
  using lab = gitLab();
  const repo = lab.repo({
    ".gitignore": "*.log\n",
    both: "1\n",
    gone: "a\nb\n",
    "image.png": "\0one",
    old: numbered(10),
    reverted: "same\n",
    "touched.png": "\0same",
    unstaged: "1\n",
  });
  repo.git("mv", "old", "new");
  repo.write({ both: "1\n2\n", reverted: "other\n", staged: "s\n", intended: "i\nj\n" });
  repo.git("add", "both", "reverted", "staged");
  repo.git("add", "--intent-to-add", "intended");
  repo.write({ both: "1\n2\n3\n", reverted: "same\n", unstaged: "2\n", new: numbered(11), "image.png": "\0two" });
  repo.write({ "deep/er/a": "x\ny", "deep/empty": "", "deep/b.bin": "\0", "a.log": "x\n", excluded: "x\n", mine: "" });
  repo.write({ ".git/info/exclude": "excluded\n", "../.config/git/ignore": "mine\n" });
  rmSync(repo.file("gone"));
  utimesSync(repo.file("touched.png"), 1, 1);
  assert.deepEqual(await repo.list(), [
    "modified both +2 -0",
    "untracked deep/b.bin +0 -0 binary",
    "untracked deep/empty +0 -0",
    "untracked deep/er/a +2 -0",
    "deleted gone +0 -2",
    "modified image.png +0 -0 binary",
    "added intended +2 -0",
    "renamed old → new +1 -0",
    "modified reverted +0 -0 only staged",
    "added staged +1 -0",
    "modified unstaged +1 -1",
  ]);
  assert.deepEqual(await repo.patch("new"), [" line 8", " line 9", " line 10", "+line 11"]);
  assert.deepEqual(await repo.patch("gone"), ["-a", "-b"]);
  assert.deepEqual(await repo.patch("deep/er/a"), ["+x", "+y"]);
  assert.deepEqual(shape(await repo.diff("image.png")), { kind: "binary", lines: [] });
  for (const path of ["touched.png", "a.log", "absent", "deep", "deep/empty", ".git/config"]) {
    assert.deepEqual([path, shape(await repo.diff(path))], [path, EMPTY]);
  }
});

Deno.test("a diff has line numbers, keeps CRs, marks a missing line break, and is not misled by its content", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: `-- a\r\n\n${numbered(10)}end` });
  repo.write({ a: `++ 你好\r\n\n${numbered(10)}Binary files differ\n@@ -1 +1 @@` });
  const { lines, version } = await repo.diff("a");
  assert.deepEqual(lines.slice(0, 4), [
    { kind: "header", text: "@@ -1,4 +1,4 @@" },
    { kind: "removed", text: "-- a\r", old: 1 },
    { kind: "added", text: "++ 你好\r", new: 1 },
    { kind: "context", text: "", old: 2, new: 2 },
  ]);
  assert.deepEqual(lines.slice(-4), [
    { kind: "context", text: "line 10", old: 12, new: 12 },
    { kind: "removed", text: "end", old: 13, noNewline: true },
    { kind: "added", text: "Binary files differ", new: 13 },
    { kind: "added", text: "@@ -1 +1 @@", new: 14, noNewline: true },
  ]);
  assert.equal((await repo.diff("a")).version, version);
  repo.write({ a: "other" });
  assert.notEqual((await repo.diff("a")).version, version);
});

Deno.test("odd names are literal paths, also in the repository's own path", async () => {
  using lab = gitLab();
  const names = ["-x", ":(top)b", "*", "[ab]", "a", "a b ", "q\"uo'te", "new\nline", "t\tab", "中文/说明", "\ufeffb"];
  const repo = lab.repo(Object.fromEntries(names.slice(0, 6).map((name) => [name, "old\n"])), '项目: "a"\nb');
  repo.write(Object.fromEntries(names.map((name, at) => [name, `${at}\n`])));
  const { files } = await repo.status();
  assert.deepEqual(files.map(({ path, added }) => [path, added]), names.toSorted().map((name) => [name, 1]));
  for (const [at, name] of names.entries()) {
    assert.deepEqual(await repo.patch(name), [...at < 6 ? ["-old"] : [], `+${at}`]);
  }
});

Deno.test("modes, types and links are shown as git stores them, and a FIFO is never opened", async () => {
  using lab = gitLab();
  const repo = lab.repo({ script: "run\n", "to-link": "text\n", "to-fifo": "f\n", "to-dir": "d\n", "dir/f": "1\n" });
  repo.write({ "../secret": "secret\n" });
  chmodSync(repo.file("script"), 0o755);
  for (const name of ["to-link", "to-fifo", "to-dir", "dir"]) rmSync(repo.file(name), { recursive: true });
  for (const name of ["link", "to-link"]) symlinkSync("../secret", repo.file(name));
  for (const name of ["fifo", "to-fifo"]) repo.fifo(name);
  repo.write({ "to-dir/f": "in\n", dir: "file\nnow\n" });
  assert.deepEqual(await repo.list(), [
    "untracked dir +2 -0",
    "deleted dir/f +0 -1",
    "untracked link +1 -0",
    "modified script +0 -0",
    "deleted to-dir +0 -1",
    "untracked to-dir/f +1 -0",
    "modified to-fifo +0 -0 uncounted",
    "modified to-link +1 -1",
  ]);
  assert.deepEqual((await repo.diff("script")).lines, [{ kind: "header", text: "mode 100644 → 100755" }]);
  assert.deepEqual(await repo.patch("link"), ["+../secret"]);
  assert.deepEqual(await repo.patch("to-link"), ["-text", "+../secret"]);
  assert.deepEqual(shape(await repo.diff("fifo")), EMPTY);
  await assert.rejects(repo.diff("to-fifo"), { code: "E_UNSUPPORTED", message: PROJECT_REFUSALS.notRegular });
});

Deno.test("a file that is taken out of the index is listed once", async () => {
  using lab = gitLab();
  const repo = lab.repo({ kept: "1\n", "now.log": "a\nb\n" });
  repo.git("rm", "--cached", "kept", "now.log");
  repo.write({ kept: "1\n2\n", ".git/info/exclude": "*.log", "now.log": "private\n" });
  assert.deepEqual(await repo.list(), ["untracked kept +1 -0", "deleted now.log +0 -2"]);
  assert.deepEqual(await repo.patch("now.log"), ["-a", "-b"]);
});

Deno.test("conflicts are listed, also where the file is as in HEAD", async () => {
  using lab = gitLab();
  const repo = lab.repo({ text: "base\n", ours: "1\n", theirs: "2\n" });
  repo.git("switch", "-c", "other");
  repo.git("rm", "ours");
  repo.commit({ text: "theirs\n", theirs: "changed\n" });
  repo.git("switch", "main");
  repo.git("rm", "theirs");
  repo.commit({ text: "ours\n", ours: "3\n" });
  assert.throws(() => repo.git("merge", "other"), /CONFLICT/);
  assert.deepEqual(await repo.list(), ["conflicted ours +0 -0", "conflicted text +4 -0", "conflicted theirs +1 -0"]);
  assert.deepEqual(await repo.patch("text"), ["+<<<<<<< HEAD", " ours", "+=======", "+theirs", "+>>>>>>> other"]);
  assert.deepEqual(shape(await repo.diff("ours")), EMPTY);
});

Deno.test("a submodule shows its commit and its own changes, and a nested repository is one entry", async () => {
  using lab = gitLab();
  const repo = lab.repo({});
  const library = lab.repo({ f: "1\n" }, "library");
  for (const path of ["lib/one", "unused"]) addSubmodule(repo, library, path);
  repo.git("submodule", "deinit", "unused");
  assert.deepEqual(await repo.list(), []);
  const inner = lab.at("repo/lib/one");
  inner.commit();
  inner.write({ f: "2\n", g: "new\n" });
  lab.repo({ x: "x\n" }, "repo/nested");
  assert.deepEqual(await repo.list(), [
    "modified lib/one +1 -1",
    "modified lib/one/f +1 -1",
    "untracked lib/one/g +1 -0",
    "untracked nested +0 -0 uncounted",
  ]);
  const commits = [library, inner].map((it) => `Subproject commit ${it.git("rev-parse", "HEAD")}`);
  assert.deepEqual(await repo.patch("lib/one"), [`-${commits[0]}`, `+${commits[1]}`]);
  assert.deepEqual(await repo.patch("lib/one/f"), ["-1", "+2"]);
  assert.deepEqual(await inner.list(), ["modified f +1 -1", "untracked g +1 -0"]);
});

Deno.test("the settings and attributes that decide what is a change are honoured", async () => {
  using lab = gitLab();
  const repo = lab.repo({ crlf: "a\nb\n", edited: "a\nb\n", script: "x\n", lock: "1\n" });
  repo.write({ "../.gitconfig": "[core]\nautocrlf\nexcludesFile = ~/ignore\n", "../ignore": "junk\n" });
  repo.git("config", "core.fileMode", "false");
  repo.write({ crlf: "a\r\nb\r\n", edited: "a\r\nc\r\n", junk: "", lock: "2\n", ".git/info/attributes": "lock -diff" });
  chmodSync(repo.file("script"), 0o755);
  assert.deepEqual(await repo.list(), ["modified edited +1 -1", "modified lock +0 -0 binary"]);
});

Deno.test("an edit in the same instant as the index was written is seen", async () => {
  using lab = gitLab();
  const repo = lab.repo();
  repo.git("config", "core.trustctime", "false");
  repo.write({ a: "1\n" });
  utimesSync(repo.file("a"), 1000, 1000);
  repo.commit();
  repo.write({ a: "2\n" });
  for (const name of ["a", ".git/index"]) utimesSync(repo.file(name), 1000, 1000);
  assert.deepEqual(await repo.list(), ["modified a +1 -1"]);
});

Deno.test("a file of Git LFS is compared with its pointer", async () => {
  using lab = gitLab();
  const pointer = (text) =>
    `version https://git-lfs.github.com/spec/v1\noid sha256:${createHash("sha256").update(text).digest("hex")}\n` +
    `size ${text.length}\n`;
  const repo = lab.repo({ same: pointer("one"), edited: pointer("two"), plain: "x".repeat(130) });
  repo.write({ same: "one", edited: "TWO", plain: "y" });
  assert.deepEqual(await repo.list(), ["modified edited +0 -0 binary", "modified plain +1 -1"]);
  assert.deepEqual([(await repo.diff("edited")).kind, shape(await repo.diff("same"))], ["binary", EMPTY]);
});

Deno.test("files past the limits of size are uncounted or oversized, and a long diff is truncated", async () => {
  using lab = gitLab();
  const repo = lab.repo({ shrunk: "x".repeat(8 * 2 ** 20 + 1) });
  const large = Array.from({ length: 8 }, (_, at) => `large${at}`);
  repo.write({ shrunk: "x\n", long: "x\n".repeat(100_000), ...Object.fromEntries(large.map((name) => [name, ""])) });
  for (const name of large) truncateSync(repo.file(name), 8 * 2 ** 20);
  assert.deepEqual((await repo.list()).slice(6), [
    "untracked large6 +0 -0 binary",
    "untracked large7 +0 -0 uncounted",
    "untracked long +100000 -0",
    "modified shrunk +0 -0 uncounted",
  ]);
  assert.deepEqual(shape(await repo.diff("shrunk")), { kind: "oversized", lines: [] });
  const { lines, truncated } = await repo.diff("long");
  assert.deepEqual([lines.length, lines.at(-1).new, truncated], [100_000, 99_999, true]);
});

Deno.test("past 2,000 files, untracked ones are omitted first, and still have a diff", async () => {
  using lab = gitLab();
  const repo = lab.repo({ z: "1\n" });
  repo.write({ z: "2\n", ...Object.fromEntries(Array.from({ length: 2010 }, (_, at) => [`f${1000 + at}`, "x\n"])) });
  const { files, omitted } = await repo.status();
  assert.deepEqual([files.length, omitted, files.at(-1).path], [2000, 11, "z"]);
  assert.deepEqual(await repo.patch("f3009"), ["+x"]);
});

Deno.test("a change that is staged, and then undone in the file, is listed with what is staged", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: "1\n", b: "1\n" });
  repo.write({ a: "2\n", b: "2\n", new: "new\n" });
  repo.git("add", "--all");
  repo.write({ a: "1\n", b: "3\n" });
  Deno.removeSync(repo.file("new"));
  const expected = ["modified a +0 -0 only staged", "modified b +1 -1", "added new +0 -0 only staged"];
  assert.deepEqual(await repo.list(), expected);
  assert.deepEqual(await Promise.all(["a", "b", "new"].map((it) => repo.patch(it))), [["-1", "+2"], ["-1", "+3"], [
    "+new",
  ]]);
});

Deno.test("a repository that was committed without .gitmodules is looked into, or counted if it cannot be", async () => {
  using lab = gitLab();
  const repo = lab.repo({});
  const inner = lab.repo({ a: "1\n" }, "repo/inner");
  repo.commit();
  inner.write({ a: "2\n" });
  assert.deepEqual([await repo.list(), (await repo.status()).skippedSubmodules], [
    ["modified inner/a +1 -1"],
    undefined,
  ]);
  inner.write({ ".git/index": "broken" });
  assert.deepEqual([await repo.list(), (await repo.status()).skippedSubmodules], [[], 1]);
});

Deno.test("a folder that the repository ignores says so, unless it has tracked files", async () => {
  using lab = gitLab();
  const repo = lab.repo({ "kept/a": "" });
  repo.commit({ ".gitignore": "kept/\n项目*/\n", "项目 [1]/a": "" });
  await assert.rejects(lab.at("repo/项目 [1]").status(), { message: /ignores it/ });
  assert.deepEqual(await lab.at("repo/kept").list(), []);
});

Deno.test(
  "names in GBK are listed or counted, and say why they have no diff",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    using lab = gitLab();
    const repo = lab.repo({});
    new Deno.Command("sh", { args: ["-c", String.raw`touch $(printf '\304\343 \316\322')`], cwd: repo.path })
      .outputSync();
    const { files, omitted } = await repo.status();
    assert.deepEqual([files.length, omitted], [1, 1]);
    await assert.rejects(repo.diff(files[0].path), { message: /name is not UTF-8/ });
  },
);
