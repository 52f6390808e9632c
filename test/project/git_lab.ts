// Temporary repositories for the tests of Changes, with a `Git` that has a home folder of its own.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Git } from "../../src/project/git/git.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { git } from "../../testkit/system/git.ts";

export function gitLab({ env: moreEnv, clock } = {}) {
  const dir = tempDir();
  const root = dir.path;
  const scratchDir = join(root, "scratch");
  const env = { PATH: Deno.env.get("PATH"), HOME: root, GIT_CONFIG_NOSYSTEM: "1", ...moreEnv };
  const subject = new Git({ scratchDir, env, ...clock && { clock } });

  /** The folder `name`, and what tests do in it. */
  function at(name) {
    const path = join(root, name);
    const folder = {
      path,
      file: (name) => join(path, name),
      git: (...args) => git(path, ...args),
      write(files) {
        for (const [name, content] of Object.entries(files)) {
          mkdirSync(dirname(join(path, name)), { recursive: true });
          writeFileSync(join(path, name), content);
        }
      },
      commit(files = {}) {
        folder.write(files);
        folder.git("add", "--all");
        folder.git("commit", "--allow-empty", "-m", "Work");
      },
      fifo: (name) => new Deno.Command("mkfifo", { args: [join(path, name)] }).outputSync(),
      status: (against = "head") => subject.status(path, against),
      /** Each change as one line, such as "modified a.txt +1 -0". */
      list: async (against) => (await folder.status(against)).files.map(describe),
      diff: (name, against = "head", offset = 0) => subject.diff(path, { against, path: name, offset }),
      /** The diff's lines with their signs, without headers. */
      patch: async (name, against) =>
        (await folder.diff(name, against)).lines.filter(({ kind }) => kind !== "header")
          .map(({ kind, text }) => ({ added: "+", removed: "-", context: " " })[kind] + text),
    };
    return folder;
  }

  /** A new repository, with `files` as its first commit if they are given. */
  function repo(files, name = "repo", ...initFlags) {
    git(root, "init", ...initFlags, name);
    if (files) at(name).commit(files);
    return at(name);
  }

  function clone(source, name, ...flags) {
    git(root, "clone", ...flags, `file://${source.path}`, name);
    return at(name);
  }

  return { root, scratchDir, env, at, repo, clone, [Symbol.dispose]: dir[Symbol.dispose] };
}

function describe({ status, path, oldPath, added, deleted, binary, uncounted, onlyStaged }) {
  const flags = `${binary ? " binary" : ""}${onlyStaged ? " only staged" : uncounted ? " uncounted" : ""}`;
  return `${status} ${oldPath ? `${oldPath} → ` : ""}${path} +${added} -${deleted}${flags}`;
}

export const numbered = (count, word = "line") =>
  Array.from({ length: count }, (_, at) => `${word} ${at + 1}\n`).join("");

export function addSubmodule(parent, source, path) {
  parent.git("-c", "protocol.file.allow=always", "submodule", "add", source.path, path);
  parent.commit();
}
