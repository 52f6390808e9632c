import assert from "node:assert/strict";
import { chmodSync, mkdirSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { eventually } from "../../testkit/inbox.ts";
import { gitLab, numbered } from "./git_lab.ts";

const unsupported = (name) => ({ code: "E_UNSUPPORTED", message: PROJECT_REFUSALS[name] });
const NO_BASE = { code: "E_NOT_FOUND", message: PROJECT_REFUSALS.noBase };

/** Makes a shell script the only git on the lab's PATH. */
function replaceGit(lab, script) {
  lab.at("bin").write({ git: `#!/bin/sh\nPATH='${Deno.env.get("PATH")}'\n${script}\n` });
  chmodSync(join(lab.root, "bin/git"), 0o755);
  lab.env.PATH = join(lab.root, "bin");
}

Deno.test("an unborn branch, a detached HEAD and a linked worktree each name their branch", async () => {
  using lab = gitLab();
  const repo = lab.repo(undefined, "repo", "--initial-branch=功能/一");
  repo.write({ a: "1\n", b: "2\n" });
  assert.deepEqual(await repo.list(), ["untracked a +1 -0", "untracked b +1 -0"]);
  repo.git("add", "a");
  assert.deepEqual([(await repo.status()).branch, await repo.list()], ["功能/一", [
    "added a +1 -0",
    "untracked b +1 -0",
  ]]);
  await assert.rejects(repo.status("base"), NO_BASE);
  repo.commit();
  repo.git("worktree", "add", "-b", "side", "../linked");
  repo.git("switch", "--detach");
  const linked = lab.at("linked");
  linked.write({ a: "3\n", junk: "", "../repo/.git/info/exclude": "junk" });
  assert.deepEqual(await repo.status(), { branch: repo.git("rev-parse", "--short=7", "HEAD"), files: [] });
  assert.deepEqual([(await linked.status()).branch, await linked.list()], ["side", ["modified a +1 -1"]]);
});

Deno.test("SHA-256, a separate git directory and reftable work", async () => {
  using lab = gitLab();
  const flags = ["--object-format=sha256", `--separate-git-dir=${lab.root}/apart.git`];
  if (Number(lab.at(".").git("--version").split(".")[1]) >= 45) flags.push("--ref-format=reftable");
  for (const [at, flag] of flags.entries()) {
    const repo = lab.repo({ a: "1\n" }, `repo${at}`, flag);
    repo.write({ a: "2\n", b: "new\n" });
    assert.deepEqual([flag, await repo.list()], [flag, ["modified a +1 -1", "untracked b +1 -0"]]);
  }
});

Deno.test("a session in a subfolder sees only that, also of files that were moved in or out", async () => {
  using lab = gitLab();
  const repo = lab.repo({
    "应用/[a]/f": "1\n",
    "应用/[a]/out": numbered(9),
    "应用/a/f": "1\n",
    in: numbered(9, "secret"),
  });
  repo.git("mv", "in", "应用/[a]/in");
  repo.git("mv", "应用/[a]/out", "out");
  repo.write({
    "应用/[a]/in": numbered(8, "secret"),
    "应用/[a]/f": "2\n",
    "应用/a/f": "2\n",
    "应用/[a]/u": "u\n",
    u: "",
  });
  const folder = lab.at("repo/应用/[a]");
  assert.equal((await folder.status()).subfolder, "应用/[a]");
  assert.deepEqual(await folder.list(), [
    "modified f +1 -1",
    "added in +8 -0",
    "deleted out +0 -9",
    "untracked u +1 -0",
  ]);
  assert.equal((await folder.patch("in")).at(-1), "+secret 8");
  assert.deepEqual(await folder.patch("f"), ["-1", "+2"]);
});

Deno.test("the base is where the branch left the default branch, however far that has gone on", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: "1\n" }, "repo", "--initial-branch=master");
  await assert.rejects(repo.diff("a", "base"), NO_BASE);
  repo.git("switch", "-c", "feature");
  assert.deepEqual(await repo.status("base"), { branch: "feature", files: [] });
  repo.commit({ a: "1\n2\n" });
  repo.git("switch", "master");
  repo.commit({ later: "x\n" });
  repo.git("switch", "feature");
  repo.write({ a: "1\n2\n3\n", u: "u\n" });
  assert.equal((await repo.status()).base, "master");
  assert.deepEqual(await repo.list("base"), ["modified a +2 -0", "untracked u +1 -0"]);
  assert.deepEqual(await repo.patch("a", "base"), [" 1", "+2", "+3"]);
  repo.git("checkout", "--orphan", "unrelated");
  repo.commit();
  await assert.rejects(repo.status("base"), NO_BASE);
});

Deno.test("in a shallow clone the base is origin's default branch, and on that branch its upstream", async () => {
  using lab = gitLab();
  const origin = lab.repo({ a: "1\n" }, "origin", "--initial-branch=develop");
  origin.commit();
  const repo = lab.clone(origin, "repo", "--depth=1");
  repo.commit({ pushed: "x\n" });
  repo.git("branch", "main");
  repo.commit({ local: "x\n" });
  assert.deepEqual([(await repo.status()).base, (await repo.list("base")).length], ["origin/develop", 2]);
  repo.git("branch", "--set-upstream-to=main");
  assert.deepEqual([(await repo.status()).base, await repo.list("base")], ["main", ["added local +1 -0"]]);
  repo.git("switch", "-c", "feature", "--track", "main");
  assert.deepEqual([(await repo.status()).base, await repo.list("base")], ["origin/develop", ["added pushed +1 -0"]]);
});

Deno.test("files that a sparse checkout leaves out are not deleted, and have a diff against the base", async () => {
  using lab = gitLab();
  const repo = lab.repo({ "in/a": "1\n", "out/b": "1\n", "out/c": "1\n" });
  repo.git("switch", "-c", "feature");
  repo.commit({ "out/b": "2\n" });
  repo.git("sparse-checkout", "init", "--cone", "--sparse-index");
  repo.git("sparse-checkout", "set", "in");
  repo.write({ "in/a": "2\n" });
  assert.deepEqual(await repo.list(), ["modified in/a +1 -1"]);
  assert.deepEqual(await repo.list("base"), ["modified in/a +1 -1", "modified out/b +0 -0 uncounted"]);
  assert.deepEqual(await repo.patch("out/b", "base"), ["-1", "+2"]);
});

Deno.test("a folder without a usable repository says why", async () => {
  using lab = gitLab();
  lab.env.GIT_CEILING_DIRECTORIES = lab.root;
  const repo = lab.repo({ a: "1\n" });
  lab.env.GIT_DIR = repo.file(".git");
  lab.at("plain").write({ a: "" });
  for (const folder of [lab.at("plain"), lab.at("repo/.git"), lab.repo(undefined, "bare", "--bare")]) {
    await assert.rejects(folder.status(), unsupported("noRepository"));
  }
  repo.write({ ".git/index": "This is no index, although it is long enough to be one." });
  await assert.rejects(repo.status(), { code: "E_UNSUPPORTED", message: /git cannot read this repository/ });
  rmSync(repo.file(".git/index"));
  repo.fifo(".git/index");
  await assert.rejects(repo.status(), { code: "E_UNSUPPORTED", message: /index is unreadable/ });
  assert.deepEqual(readdirSync(lab.scratchDir), []);
});

Deno.test("a repository of another user is refused, unless the user's config trusts it", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: "1\n" });
  // Only root can give a folder away. For other users, git has a variable that makes it act as if that had happened.
  if (Deno.uid() === 0) Deno.chownSync(repo.path, 12345, 12345);
  else replaceGit(lab, 'GIT_TEST_ASSUME_DIFFERENT_OWNER=1 exec git "$@"');
  await assert.rejects(repo.status(), unsupported("otherOwner"));
  repo.write({ "../.gitconfig": `[safe]\ndirectory = ${repo.path}\n` });
  assert.deepEqual(await repo.list(), []);
});

Deno.test("a missing or old git says so, until a good one is installed", async () => {
  using lab = gitLab();
  const repo = lab.repo({});
  lab.env.PATH = lab.root;
  await assert.rejects(repo.status(), unsupported("noGit"));
  replaceGit(lab, "echo 'xcrun: error' >&2; exit 1");
  await assert.rejects(repo.status(), unsupported("noGit"));
  replaceGit(lab, "echo git version 2.31.8");
  await assert.rejects(repo.diff("a"), unsupported("oldGit"));
  replaceGit(lab, 'exec git "$@"');
  assert.deepEqual(await repo.list(), []);
});

Deno.test("three requests run at a time, 64 wait, and a git that hangs is killed", async () => {
  const clock = fakeClock();
  using lab = gitLab({ clock });
  const repo = lab.repo({});
  mkdirSync(join(lab.root, "pids"));
  replaceGit(lab, `touch "$HOME/pids/$$"; exec sleep 600`);
  const ask = () => repo.status().catch((error) => error);
  const [running, waiting] = [Array.from({ length: 3 }, ask), Array.from({ length: 64 }, ask)];
  assert.match((await ask()).message, /Too many requests/);
  const pids = () => readdirSync(join(lab.root, "pids"));
  await eventually(() => pids().length === 3);
  lab.env.PATH = lab.root;
  clock.tick(30_000);
  for (const { code, message } of await Promise.all(running)) {
    assert.deepEqual([code, message], ["E_BUSY", PROJECT_REFUSALS.gitTooSlow]);
  }
  for (const { message } of await Promise.all(waiting)) assert.equal(message, PROJECT_REFUSALS.noGit);
  for (const pid of pids()) assert.throws(() => Deno.kill(Number(pid), 0), Deno.errors.NotFound);
  lab.env.PATH = Deno.env.get("PATH");
  assert.deepEqual(await repo.list(), []);
});

Deno.test("what a killed bridge left in the scratch folder is removed", async () => {
  using lab = gitLab();
  lab.at("scratch").write({ "old/index": "", "recent/index": "" });
  utimesSync(join(lab.scratchDir, "old"), 1, 1);
  await lab.repo({}).status();
  assert.deepEqual(readdirSync(lab.scratchDir), ["recent"]);
});
