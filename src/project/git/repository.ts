// Asks git where a folder's repository is, and what its refs and settings are. These are the only commands that read
// the repository's config. They read no index and no object, and so never reach a setting that names a program.
import { realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { KIB } from "../../runtime/bytes.ts";
import { ProjectError } from "../errors.ts";
import { readRegularFile } from "./regular_file.ts";
import { type GitContext, GitFailure, gitLines } from "./process.ts";

/** The settings that decide what counts as a change. None of them names a program. */
const HARMLESS_SETTINGS = [
  "core.autocrlf",
  "core.checkstat",
  "core.eol",
  "core.filemode",
  "core.fscache",
  "core.ignorecase",
  "core.longpaths",
  "core.precomposeunicode",
  "core.sparsecheckout",
  "core.sparsecheckoutcone",
  "core.symlinks",
  "core.trustctime",
  "index.sparse",
];

/** These name the user's own lists of attributes and of ignored files. */
const FILE_SETTINGS = ["core.attributesfile", "core.excludesfile"];

const REMOTE_HEAD = "refs/remotes/origin/HEAD";
/** Where the default branch may be. The first that exists is taken. */
const DEFAULT_BRANCHES = [
  REMOTE_HEAD,
  ...["refs/heads/", "refs/remotes/origin/"].flatMap((prefix) => ["main", "master", "trunk"].map((n) => prefix + n)),
];

export interface Repository {
  /** The top of the work tree. */
  top: string;
  gitDir: string;
  /** What all linked worktrees share. Without them it is `gitDir`. */
  commonDir: string;
  objectFormat: string;
  settings: Map<string, string>;
  /** The settings whose values are paths. A relative one starts at `top`. */
  fileSettings: Map<string, string>;
  /** Unset with a detached HEAD. */
  branch: string | undefined;
  /** The id of HEAD's commit. Unset before the first commit. */
  head: string | undefined;
  /** The branch that this one is likely to have started from. */
  base: { name: string; id: string } | undefined;
}

export async function findRepository(context: GitContext): Promise<Repository> {
  // The others are asked only once git has accepted the repository's owner.
  const location = await locate(context);
  const [settings, fileSettings, refs] = await Promise.all([
    readSettings(context, HARMLESS_SETTINGS),
    readSettings(context, FILE_SETTINGS, "--type=path"),
    readRefs(context),
  ]);
  return { ...location, settings, fileSettings, ...refs };
}

async function locate(context: GitContext) {
  const noRepository = new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.noRepository);
  const args = ["rev-parse", "--is-inside-work-tree", "--show-object-format", "--show-cdup", "--absolute-git-dir"];
  const [isInside, objectFormat = "", up = "", ...gitDirLines] = await gitLines(context, args).catch((error) => {
    const stderr = error instanceof GitFailure ? error.stderr : "";
    if (/dubious ownership|unsafe repository/.test(stderr)) {
      throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.otherOwner);
    }
    throw /not a git repository|bare repository/.test(stderr) ? noRepository : error;
  });
  // This is false in a bare repository, inside .git, and if core.worktree names another folder.
  if (isInside !== "true") throw noRepository;
  const [top, gitDir] = [resolve(context.cwd, up), resolve(gitDirLines.join("\n"))];
  // A .git file, a link or a commondir file can name another project's repository, all of whose files would then be
  // shown as deleted.
  const dotGit = basename(gitDir) === ".git" ? gitDir : await readPath(gitDir, "gitdir");
  const owner = dotGit && await realpath(dirname(dotGit)).catch(() => undefined);
  const commonDir = await readPath(gitDir, "commondir") ?? gitDir;
  if ((owner && owner !== top) || (commonDir !== gitDir && commonDir !== resolve(gitDir, "../.."))) {
    throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.otherFolder);
  }
  return { top, gitDir, commonDir, objectFormat };
}

/** The path that a file in a linked worktree's git directory holds. */
async function readPath(gitDir: string, name: string): Promise<string | undefined> {
  const file = await readRegularFile(join(gitDir, name), 8 * KIB);
  return file && resolve(gitDir, new TextDecoder().decode(file.bytes).replace(/[\r\n]+$/, ""));
}

async function readSettings(context: GitContext, keys: string[], ...flags: string[]): Promise<Map<string, string>> {
  const pattern = `^(${keys.join("|").replaceAll(".", "\\.")})$`;
  const args = ["config", "-z", ...flags, "--get-regexp", pattern];
  const entries = await gitLines(context, args, { separator: "\0" }).catch(ifNone);
  return new Map(entries.map((entry) => {
    const [, key = "", value = "true"] = /^([^\n]*)(?:\n(.*))?$/s.exec(entry) ?? [];
    return [key, value];
  }));
}

async function readRefs(context: GitContext): Promise<Pick<Repository, "branch" | "head" | "base">> {
  const [current] = await gitLines(context, ["symbolic-ref", "-q", "HEAD"]).catch(ifNone);
  const refs = await findRefs(context, current ? [current, ...DEFAULT_BRANCHES] : DEFAULT_BRANCHES);
  const own = refs.find(({ ref }) => ref === current);
  const [head] = current ? [own?.id] : await gitLines(context, ["rev-parse", "-q", "--verify", "HEAD"]);
  const branch = current && shortName(current);
  let [base] = DEFAULT_BRANCHES.flatMap((name) => refs.filter(({ ref }) => ref === name));
  if (base && own?.upstream && [branch, `origin/${branch}`].includes(base.name)) {
    base = (await findRefs(context, [own.upstream]))[0] ?? base;
  }
  return { branch, head, base: base?.name === branch ? undefined : base };
}

async function findRefs(context: GitContext, names: string[]) {
  const format = "--format=%(refname) %(objectname) %(symref) %(upstream)";
  return (await gitLines(context, ["for-each-ref", format, "--", ...names])).map((line) => {
    const [ref = "", id = "", target, upstream] = line.split(" ");
    return { ref, id, name: shortName(target || ref), upstream };
  }).filter(({ ref }) => names.includes(ref));
}

function shortName(ref: string): string {
  return ref.replace(/^refs\/(heads|remotes)\//, "");
}

/** git exits with 1 when it has looked and found nothing. */
function ifNone(error: unknown): string[] {
  if (error instanceof GitFailure && error.exitCode === 1) return [];
  throw error;
}
