// Has git compare the lines of changed files: it counts them for the list, and gives the diff of one file.
//
// git is given a small index that holds just those files, each with its old content under its present path, and
// compares that index with the work tree. So a renamed or an untracked file needs no special case, no other file is
// looked at, and it is git that applies attributes, converts line ends and declines to follow symbolic links.
import { join, relative, sep } from "node:path";
import type { Diff } from "../../protocol/diffs.ts";
import type { ChangedFile } from "../../protocol/project.ts";
import { MIB, randomHex } from "../../runtime/bytes.ts";
import { ProjectError } from "../errors.ts";
import { type Change, SUBMODULE_MODE } from "./changes.ts";
import { compareWithPointers } from "./lfs.ts";
import { diffWithoutLines, readPatch } from "./patch.ts";
import type { PrivateDir } from "./private_dir.ts";
import { type GitContext, gitLines, gitRecords, onGitFailure } from "./process.ts";
import { MAX_FILE_BYTES, measureSides, type Sides } from "./sides.ts";

/** How much content, old and new together, is read to count the lines of one repository's changes. */
const MAX_COUNTED_BYTES = 64 * MIB;
const [FILE_MODE, LINK_MODE] = ["100644", "120000"];
const DIFF_FILES = ["diff-files", "--ignore-submodules=dirty"];

type Counts = Pick<ChangedFile, "added" | "deleted" | "binary" | "uncounted">;
const NO_LINES: Counts = { added: 0, deleted: 0 };
const BINARY: Counts = { ...NO_LINES, binary: true };
const UNCOUNTED: Counts = { ...NO_LINES, uncounted: true };

export async function countLines(dir: PrivateDir, changes: Change[]): Promise<ChangedFile[]> {
  const files = await measureSides(dir, changes);
  const lfs = await compareWithPointers(dir, files);
  let budget = MAX_COUNTED_BYTES;
  // The smallest go first, so that as few files as possible are left uncounted.
  const counted = files.filter((file) => !lfs.has(file) && !isOnlyConflicted(file) && isCountable(file))
    .sort((a, b) => bytesOf(a) - bytesOf(b)).filter((file) => (budget -= bytesOf(file)) >= 0);
  // Deleted files have an index of their own, because one index cannot hold both a file and a folder of the same name.
  const groups = Map.groupBy(counted, ({ stats }) => stats === undefined).values();
  const counts = new Map(
    (await Promise.all(groups.map((group) => numstat(dir, group).catch(onGitFailure([]))))).flat(),
  );
  return files.flatMap((file) => {
    const { path, status, oldPath, old, newMode, onlyStaged } = file;
    if (onlyStaged) return { path, status, onlyStaged, ...UNCOUNTED };
    if (lfs.get(file) === "same" && status === "modified" && old?.mode === newMode) return [];
    if (isOnlyConflicted(file)) return { path, status, ...NO_LINES };
    return { path, status, ...oldPath && { oldPath }, ...lfs.has(file) ? BINARY : counts.get(file) ?? UNCOUNTED };
  });
}

/** The conflict is unresolved, but the file is as in the commit. */
function isOnlyConflicted({ status, old, newMode }: Change): boolean {
  return status === "conflicted" && !old && !newMode;
}

function bytesOf({ oldBytes, newBytes }: Sides): number {
  return oldBytes + newBytes;
}

function isOversized({ oldBytes, newBytes }: Sides): boolean {
  return Math.max(oldBytes, newBytes) > MAX_FILE_BYTES;
}

function isCountable(file: Sides): boolean {
  const isNestedRepository = file.status === "untracked" && file.stats?.isDirectory();
  return !file.refusal && !isOversized(file) && !isNestedRepository && (file.stats !== undefined || !file.newId);
}

async function numstat(dir: PrivateDir, files: Sides[]): Promise<[Sides, Counts][]> {
  const { context, prefix } = await indexOldSides(dir, files);
  const byPath = new Map<string, Counts>();
  for (const record of await gitLines(context, [...DIFF_FILES, "--numstat", "-z"], { separator: "\0" })) {
    const [, added, deleted, path = ""] = /^(\S+)\t(\S+)\t(.*)$/s.exec(record) ?? [];
    byPath.set(path, added === "-" ? BINARY : { added: Number(added), deleted: Number(deleted) });
  }
  return files.map((file) => [file, byPath.get(prefix + file.path) ?? NO_LINES]);
}

export async function diffOf(dir: PrivateDir, change: Change): Promise<Diff> {
  const [file] = await measureSides(dir, [change]);
  if (!file || isOnlyConflicted(file)) return diffWithoutLines("text");
  if (file.refusal) throw new ProjectError("E_UNSUPPORTED", file.refusal);
  const lfs = (await compareWithPointers(dir, [file])).get(file);
  if (lfs) return diffWithoutLines(lfs === "same" ? "text" : "binary");
  if (isOversized(file)) return diffWithoutLines("oversized");
  const { old, newMode, newId, stats } = file;
  const heading = old && newMode && old.mode !== newMode ? `mode ${old.mode} → ${newMode}` : undefined;
  // A version that is only staged, or that a sparse checkout leaves out, exists only as an object.
  const [context, args] = !stats && newId
    ? [dir.context, ["diff", "--full-index", old?.id ?? dir.emptyBlob, newId, "--"]]
    : [(await indexOldSides(dir, [file])).context, [...DIFF_FILES, "--patch", "--full-index"]];
  return await readPatch(gitRecords(context, args, { separator: "\n" }), heading);
}

/** `files` are either all deleted or all present. Their paths in the index start with `prefix`. */
async function indexOldSides(dir: PrivateDir, files: Sides[]): Promise<{ context: GitContext; prefix: string }> {
  const { top } = dir.repository;
  // Deleted files are compared with an empty folder, since an ignored file or a folder may have taken their place.
  const workTree = files.some(({ stats }) => stats) ? top : join(dir.path, "refs");
  const prefix = relative(top, dir.context.cwd).split(sep).map((part) => part && `${part}/`).join("");
  const env = { ...dir.context.env, GIT_WORK_TREE: workTree, GIT_INDEX_FILE: join(dir.path, randomHex(8)) };
  const context = { ...dir.context, cwd: workTree, env };
  const input = files.map((file) => `${indexMode(file)} ${file.old?.id ?? dir.emptyBlob}\t${prefix}${file.path}\0`);
  const args = ["-c", "core.sparseCheckout=false", "update-index", "-z", "--index-info"];
  await gitLines(context, args, { input: input.join("") });
  return { context, prefix };
}

/** The old content gets the file's present type, or git would show a link that became a file as two separate diffs. */
function indexMode({ old, stats }: Sides): string {
  if (old?.mode === SUBMODULE_MODE) return SUBMODULE_MODE;
  return stats?.isSymbolicLink() ? LINK_MODE : FILE_MODE;
}
