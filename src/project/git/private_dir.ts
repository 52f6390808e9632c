// Makes a git directory of the bridge's own, with which git compares a repository's files.
//
// The agent can write a repository's config, which can name programs for git to run outside the sandbox. Overriding
// such settings is not safe, because the agent can add one between two commands. So git is not shown the repository's
// git directory at all. Ours borrows the objects, and has a copy of the index and no hooks, remotes or filters.
import { Buffer } from "node:buffer";
import { hash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readdir, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { deflateSync } from "node:zlib";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { MIB } from "../../runtime/bytes.ts";
import { ProjectError } from "../errors.ts";
import { readRegularFile } from "./files.ts";
import type { GitContext } from "./process.ts";
import type { Repository } from "./repository.ts";

/** An index of this size lists about two million files. */
const MAX_INDEX_BYTES = 256 * MIB;
const MAX_LIST_BYTES = 16 * MIB;
const EMPTY_BLOB = "blob 0\0";

export interface PrivateDir {
  path: string;
  repository: Repository;
  /** Runs git with this directory, in the session's folder. */
  context: GitContext;
  emptyBlob: string;
  emptyTree: string;
}

/** Fills the new folder `path`, which the caller removes. */
export async function makePrivateDir(path: string, repository: Repository, context: GitContext): Promise<PrivateDir> {
  const { top, gitDir, commonDir, objectFormat, settings } = repository;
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
  await Promise.all([
    ...Object.entries(files).map(([name, data]) => writeFile(join(path, name), data)),
    ...["shallow", "info/exclude", "info/attributes"].map((name) => copy(commonDir, path, name, MAX_LIST_BYTES)),
    copy(gitDir, path, "info/sparse-checkout", MAX_LIST_BYTES),
    copyIndex(gitDir, path),
  ]);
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
    GIT_CONFIG_COUNT: String(settings.size),
    ...Object.fromEntries([...settings].flatMap(([key, value], at) => [
      [`GIT_CONFIG_KEY_${at}`, key],
      [`GIT_CONFIG_VALUE_${at}`, value],
    ])),
  };
  return { path, repository, context: { ...context, env }, emptyBlob, emptyTree };
}

async function copyIndex(gitDir: string, to: string): Promise<void> {
  const index = await copy(gitDir, to, "index", MAX_INDEX_BYTES);
  if (!index) {
    if (!existsSync(join(gitDir, "index"))) return;
    throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.badIndex);
  }
  // A split index holds the id of the file that has most of its entries. Older such files stay around for weeks.
  for (const name of await readdir(gitDir)) {
    const id = /^sharedindex\.([0-9a-f]{40,64})$/.exec(name)?.[1];
    if (id && index.includes(Buffer.from(id, "hex"))) return void await copy(gitDir, to, name, MAX_INDEX_BYTES);
  }
}

async function copy(from: string, to: string, name: string, maxBytes: number): Promise<Buffer | undefined> {
  const file = await readRegularFile(join(from, name), maxBytes);
  if (!file) return undefined;
  await writeFile(join(to, name), file.bytes);
  // git rereads the files that are as new as the index, since they may have changed again within the same instant.
  // With a later time on the copy it would miss such a change.
  await utimes(join(to, name), file.mtime, file.mtime);
  return Buffer.from(file.bytes.buffer, 0, file.bytes.length);
}
