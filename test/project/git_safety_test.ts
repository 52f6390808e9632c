// Looking at a repository runs nothing that it names, writes nothing in it, and shows nothing from outside the folder.
// Each trap only makes a marker file in the test's own folder.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { addSubmodule, gitLab } from "./git_lab.ts";

function setTrap(lab, name = "trap") {
  const [program, marker] = [join(lab.root, name), join(lab.root, "marker")];
  lab.at(".").write({ [name]: `#!/bin/sh\n: > '${marker}'\nexit 1\n` });
  fs.chmodSync(program, 0o755);
  return { program, marker, hasRun: () => fs.existsSync(marker) };
}

function bareGit(lab, repo, args) {
  new Deno.Command("git", { args, cwd: repo.path, env: lab.env, clearEnv: true }).outputSync();
}

const filter = (name, kind) => (repo, program) => {
  repo.write({ ".gitattributes": `a filter=${name}\n` });
  repo.git("config", `filter.${name}.${kind}`, program);
};
const driver = (kind) => (repo, program) => {
  repo.write({ ".git/info/attributes": "a diff=x\n" });
  repo.git("config", `diff.x.${kind}`, program);
};
const TRAPS = {
  "fsmonitor": (repo, program) => repo.git("config", "core.fsmonitor", program),
  "a clean filter": filter("x", "clean"),
  "a process filter": filter("x", "process"),
  "a filter with = and dots in its name": filter("a=b.c", "clean"),
  "textconv": driver("textconv"),
  "a diff driver": driver("command"),
  "an external diff": (repo, program) => repo.git("config", "diff.external", program),
  "a hook": (repo, program) => fs.copyFileSync(program, repo.file(".git/hooks/post-index-change")),
  "an included config"(repo, program) {
    repo.write({ ".git/more": `[core]\nfsmonitor = ${program}\n` });
    repo.git("config", "include.path", "more");
  },
  "a worktree's config"(repo, program) {
    repo.git("config", "extensions.worktreeConfig", "true");
    repo.git("config", "--worktree", "core.fsmonitor", program);
  },
  "a filter from the user's config"(repo, program, lab) {
    repo.write({ ".gitattributes": "a filter=x\n" });
    lab.at(".").write({ ".gitconfig": `[filter "x"]\nclean = ${program}\n` });
  },
};

for (const [name, arm] of Object.entries(TRAPS)) {
  for (const isSubmodule of name === "fsmonitor" || name === "a clean filter" ? [false, true] : [false]) {
    Deno.test(`${name} is run by bare git${isSubmodule ? " in a submodule" : ""}, but not by the bridge`, async () => {
      using lab = gitLab();
      const repo = lab.repo({ a: "1\n", touched: "" });
      if (isSubmodule) {
        addSubmodule(repo, lab.repo({ a: "1\n", touched: "" }, "library"), "sub");
        // git reads this file from the work tree, so the private git directory does not hide it.
        repo.git("config", "--file=.gitmodules", "submodule.sub.ignore", "none");
        lab.at("repo/sub").commit();
      }
      const [target, path] = isSubmodule ? [lab.at("repo/sub"), "sub/a"] : [repo, "a"];
      const trap = setTrap(lab);
      target.write({ a: "2\n" });
      fs.utimesSync(target.file("touched"), 1, 1);
      arm(target, trap.program, lab);
      assert((await repo.list()).includes(`modified ${path} +1 -1`));
      assert.deepEqual(await repo.patch(path), ["-1", "+2"]);
      if (isSubmodule) assert.equal((await repo.patch("sub")).length, 2);
      assert(!trap.hasRun());
      for (const command of ["status", "diff"]) bareGit(lab, repo, [command]);
      assert(trap.hasRun());
    });
  }
}

Deno.test("a filter that is added between two commands is not run", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: "1\n" });
  const trap = setTrap(lab);
  repo.write({ a: "2\n" });
  // This git gives the file a filter with a new name just before each command.
  const script = [
    `#!/bin/sh\nPATH='${lab.env.PATH}'`,
    `printf '[filter "f%s"]\\nclean = ${trap.program}\\n' $$ >> '${repo.file(".git/config")}'`,
    `echo "a filter=f$$" >> '${repo.file(".gitattributes")}'`,
    'exec git "$@"\n',
  ];
  fs.mkdirSync(join(lab.root, "bin"));
  fs.writeFileSync(join(lab.root, "bin/git"), script.join("\n"), { mode: 0o755 });
  lab.env.PATH = join(lab.root, "bin");
  assert.deepEqual([await repo.patch("a"), trap.hasRun()], [["-1", "+2"], false]);
  bareGit(lab, repo, ["diff"]);
  assert(trap.hasRun());
});

Deno.test("a partial clone fetches nothing, and says which file it cannot compare", async () => {
  using lab = gitLab();
  const origin = lab.repo({ a: "1\n", gone: "old\n" }, "origin");
  origin.git("config", "uploadpack.allowFilter", "true");
  origin.git("switch", "-c", "feature");
  origin.git("rm", "gone");
  origin.commit({ a: "2\n", new: "new\n" });
  const repo = lab.clone(origin, "repo", "--filter=blob:none");
  repo.git("remote", "set-head", "origin", "main");
  const trap = setTrap(lab);
  repo.git("config", "remote.origin.uploadpack", trap.program);
  const expected = ["modified a +0 -0 uncounted", "deleted gone +0 -0 uncounted", "added new +1 -0"];
  assert.deepEqual(await repo.list("base"), expected);
  await assert.rejects(repo.diff("a", "base"), { code: "E_UNSUPPORTED", message: /not been downloaded/ });
  repo.write({ ".git/refs/heads/feature": `${"1".repeat(40)}\n` });
  await assert.rejects(repo.status(), { code: "E_UNSUPPORTED" });
  assert(!trap.hasRun());
  bareGit(lab, repo, ["diff", "origin/main"]);
  assert(trap.hasRun());
});

Deno.test("a git in the session's folder is not run, even if the PATH leads there", async () => {
  using lab = gitLab();
  const repo = lab.repo({});
  const trap = setTrap(lab, "repo/git");
  lab.env.PATH = `.::${repo.path}:${lab.env.PATH}`;
  assert.deepEqual([await repo.list(), trap.hasRun()], [["untracked git +3 -0"], false]);
  new Deno.Command("/bin/sh", { args: ["-c", "git status"], cwd: repo.path, env: lab.env }).outputSync();
  assert(trap.hasRun());
});

const LAYOUTS = {
  "a plain index": () => {},
  "a locked index": (repo) => repo.write({ ".git/index.lock": "" }),
  "a split index": (repo) => repo.git("update-index", "--split-index"),
  "a sparse index"(repo) {
    repo.git("sparse-checkout", "init", "--cone", "--sparse-index");
    repo.git("sparse-checkout", "set", "in");
  },
};

for (const [name, arrange] of Object.entries(LAYOUTS)) {
  Deno.test(`looking leaves every byte and time in a repository with ${name} as it was`, async () => {
    using lab = gitLab();
    const repo = lab.repo({ "in/a": "1\n", "in/touched": "", "out/b": "1\n" });
    repo.git("switch", "-c", "feature");
    repo.commit({ "out/b": "2\n" });
    arrange(repo);
    repo.write({ "in/a": "2\n", "in/new": "x\n" });
    const paths = () => [".", ...fs.readdirSync(repo.path, { recursive: true })].sort().map(repo.file);
    for (const path of paths()) fs.utimesSync(path, 1000, 1000);
    const snapshot = () =>
      paths().map((
        path,
      ) => [path, fs.statSync(path).mtimeMs, fs.statSync(path).isFile() && fs.readFileSync(path, "hex")]);
    const before = snapshot();
    assert.deepEqual(await repo.list(), ["modified in/a +1 -1", "untracked in/new +1 -0"]);
    assert.deepEqual(await repo.patch("out/b", "base"), ["-1", "+2"]);
    assert.deepEqual(await lab.at("repo/in").list("base"), ["modified a +1 -1", "untracked new +1 -0"]);
    assert.deepEqual(snapshot(), before);
  });
}

Deno.test("nothing is read through a folder that has become a link", async () => {
  using lab = gitLab();
  const repo = lab.repo({ "dir/tracked": "1\n", ".gitignore": "*.log\n" });
  const outside = lab.repo({ tracked: "secret\n" }, "outside");
  addSubmodule(repo, outside, "sub");
  outside.write({ tracked: "more secret\n", untracked: "secret\n", "ignored.log": "secret\n" });
  for (const name of ["dir", "sub"]) {
    fs.rmSync(repo.file(name), { recursive: true });
    fs.symlinkSync("../outside", repo.file(name));
  }
  assert.deepEqual(await repo.list(), ["untracked dir +1 -0", "deleted dir/tracked +0 -1", "modified sub +1 -1"]);
  assert.deepEqual(await repo.patch("dir/tracked"), ["-1"]);
  for (const path of ["dir/untracked", "dir/ignored.log", "sub/tracked"]) assert.deepEqual(await repo.patch(path), []);
});

Deno.test("a repository that points at another project's files or history is refused", async () => {
  using lab = gitLab();
  const other = lab.repo({ secret: "secret\n" }, "other");
  other.git("worktree", "add", "../linked");
  lab.repo({}, "worktree").git("config", "core.worktree", other.path);
  lab.repo({}, "common").write({ ".git/commondir": other.file(".git") });
  lab.at("file").write({ ".git": `gitdir: ${other.file(".git")}\n` });
  lab.at("borrowed").write({ ".git": fs.readFileSync(join(lab.root, "linked/.git")) });
  lab.at("link").write({ a: "" });
  fs.symlinkSync(other.file(".git"), join(lab.root, "link/.git"));
  for (const folder of ["worktree", "common", "file", "borrowed", "link"].map(lab.at)) {
    assert.match(folder.git("status", "--short"), /secret/);
    const message = PROJECT_REFUSALS[folder.path.endsWith("worktree") ? "noRepository" : "otherFolder"];
    await assert.rejects(folder.status(), { message });
  }
});

Deno.test("a path in the index that leads out of the folder is not listed", async () => {
  using lab = gitLab();
  const repo = lab.repo();
  repo.write({ "xx/secret": "", "../secret": "secret\n" });
  repo.git("add", ".");
  fs.rmSync(repo.file("xx"), { recursive: true });
  const index = fs.readFileSync(repo.file(".git/index"));
  index.write("..", index.indexOf("xx/secret"));
  createHash("sha1").update(index.subarray(0, -20)).digest().copy(index, index.length - 20);
  repo.write({ ".git/index": index });
  assert.match(repo.git("diff"), /\+secret/);
  assert.deepEqual(await repo.list(), []);
});

Deno.test("nor is a git in the project run through a link, or for a session further down", async () => {
  using lab = gitLab();
  const repo = lab.repo({ ".gitignore": "bin\nout\n", "sub/a": "" });
  const { PATH } = lab.env;
  for (const folder of ["repo/bin", "elsewhere"]) fs.mkdirSync(join(lab.root, folder));
  fs.symlinkSync(repo.path, join(lab.root, "alias"));
  fs.symlinkSync(join(lab.root, "elsewhere"), repo.file("out"));
  for (const entry of ["repo/bin", "alias/bin", "alias/out"]) {
    const trap = setTrap(lab, `${entry}/git`);
    lab.env.PATH = `${join(lab.root, entry)}:${PATH}`;
    assert.deepEqual([await repo.list(), await lab.at("repo/sub").list(), trap.hasRun()], [[], [], false], entry);
  }
});

Deno.test("the user's lists of ignored files and attributes apply, unless they are no regular files", async () => {
  using lab = gitLab();
  const repo = lab.repo({ a: "1\n" });
  repo.write({ a: "2\n", b: "", "../ignored": "b\n", "../attributes": "a -diff\n" });
  repo.git("config", "core.excludesFile", "~/ignored");
  repo.git("config", "core.attributesFile", "../attributes");
  assert.deepEqual(await repo.list(), ["modified a +0 -0 binary"]);
  repo.fifo("../pipe");
  for (const key of ["core.excludesFile", "core.attributesFile"]) {
    fs.appendFileSync(repo.file(".git/config"), `[core]\n${key.slice(5)} = ../pipe\n`);
  }
  assert.deepEqual(await repo.list(), ["modified a +1 -1", "untracked b +0 -0"]);
});
