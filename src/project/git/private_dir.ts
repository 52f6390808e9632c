// Makes a git directory of the bridge's own, with which git compares a repository's files.
//
// The agent can write a repository's config, which can name programs for git to run outside the sandbox. Overriding
// such settings is not safe, because the agent can add one between two commands. So git is not shown the repository's
// git directory at all. Ours borrows the objects, and has a copy of the index and no hooks, remotes or filters.
import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, utimes, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { deflateSync } from "node:zlib";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { MIB } from "../../runtime/bytes.ts";
import { ProjectError } from "../errors.ts";
import { readRegularFile } from "./regular_file.ts";
import type { GitContext } from "./process.ts";
import type { Repository } from "./repository.ts";

/** An index of this size lists about two million files. */
const MAX_INDEX_BYTES = 256 * MIB;
const MAX_LIST_BYTES = 16 * MIB;
/** A submodule's mode, as an index stores it. */
const SUBMODULE_MODE_BYTES = Buffer.from([0, 0, 0xe0, 0]);
const EMPTY_BLOB = "blob 0\0";

export interface PrivateDir {
  path: string;
  repository: Repository;
  /** Runs git with this directory, in the session's folder. */
  context: GitContext;
  emptyBlob: string;
  emptyTree: string;
  /** False only if the index has none. .gitmodules would not tell, since `git add` can make one without it. */
  mayHaveSubmodules: boolean;
}

/** Fills the new folder `path`, which the caller removes. */
export async function makePrivateDir(path: string, repository: Repository, context: GitContext): Promise<PrivateDir> {
  const { top, gitDir, commonDir, objectFormat, fileSettings } = repository;
  const [emptyBlob, emptyTree] = [hash(objectFormat, EMPTY_BLOB), hash(objectFormat, "tree 0\0")];
  const emptyBlobPath = join("objects", emptyBlob.slice(0, 2), emptyBlob.slice(2));
  await Promise.all(["refs", "info", dirname(emptyBlobPath)].map((it) => mkdir(join(path, it), { recursive: true })));
  const files = {
    HEAD: "ref: refs/heads/unused\n",
    config: `[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = ${objectFormat}\n`,
    // `git diff` would spend time on saving a refreshed index, unless it finds the index locked.
    "index.lock": "",
    [emptyBlobPath]: deflateSync(EMPTY_BLOB),
  };
  const [indexFiles] = await Promise.all([
    copyIndex(gitDir, path),
    ...Object.entries(files).map(([name, data]) => writeFile(join(path, name), data)),
    ...["shallow", "info/exclude", "info/attributes"].map((name) => copy(join(commonDir, name), join(path, name))),
    copy(join(gitDir, "info/sparse-checkout"), join(path, "info/sparse-checkout")),
    // git gets copies of these, because it would read a device or a FIFO in their place without end.
    ...[...fileSettings].map(([key, file]) => copy(resolve(top, file), join(path, key))),
  ]);
  const settings = [...repository.settings, ...fileSettings.keys().map((key) => [key, join(path, key)])];
  const env = {
    ...context.env,
    GIT_DIR: path,
    GIT_WORK_TREE: top,
    // The quotes keep a colon in the path from being read as a separator.
    GIT_ALTERNATE_OBJECT_DIRECTORIES: `"${join(commonDir, "objects").replace(/["\\]/g, "\\$&")}"`,
    // The user's own config is left out too. The repository's attributes could pick a filter from it, which would run
    // in the work tree and might load code from there.
    GIT_CONFIG_NOSYSTEM: "1",
    GIT_CONFIG_GLOBAL: join(path, "unused"),
    GIT_CONFIG_COUNT: String(settings.length),
    ...Object.fromEntries(settings.flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, key],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ])),
  };
  const mayHaveSubmodules = indexFiles.some((bytes) => bytes.includes(SUBMODULE_MODE_BYTES));
  return { path, repository, context: { ...context, env }, emptyBlob, emptyTree, mayHaveSubmodules };
}

/** Returns the contents of the files that make up the index. */
async function copyIndex(gitDir: string, to: string): Promise<Buffer[]> {
  const copyNamed = (name: string) => copy(join(gitDir, name), join(to, name), MAX_INDEX_BYTES);
  const index = await copyNamed("index");
  if (!index) {
    if (!existsSync(join(gitDir, "index"))) return [];
    throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.badIndex);
  }
  // A split index holds the id of the file that has most of its entries. Older such files stay around for weeks.
  const sharedName = (await readdir(gitDir)).find((name) => {
    const id = /^sharedindex\.([0-9a-f]{40,64})$/.exec(name)?.[1];
    return id && index.includes(Buffer.from(id, "hex"));
  });
  const shared = sharedName && await copyNamed(sharedName);
  return shared ? [index, shared] : [index];
}

async function copy(from: string, to: string, maxBytes = MAX_LIST_BYTES): Promise<Buffer | undefined> {
  const file = await readRegularFile(from, maxBytes);
  if (!file) return undefined;
  await writeFile(to, file.bytes);
  // git rereads the files that are as new as the index, since they may have changed again within the same instant.
  // With a later time on the copy it would miss such a change.
  await utimes(to, file.mtime, file.mtime);
  return Buffer.from(file.bytes.buffer, 0, file.bytes.length);
}
