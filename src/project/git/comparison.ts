// Serves one request about a folder's changes: opens its repository and those of its submodules, and compares each
// work tree with the right commit.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { join, relative, sep } from "node:path";
import type { Diff } from "../../protocol/diffs.ts";
import { type ChangedFile, type GitStatus, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { ProjectError } from "../errors.ts";
import { listChanges } from "./changes.ts";
import { countLines, diffOf } from "./lines.ts";
import { diffWithoutLines } from "./patch.ts";
import { makePrivateDir, type PrivateDir } from "./private_dir.ts";
import { type GitContext, gitLines, onGitFailure } from "./process.ts";
import { findRepository } from "./repository.ts";

/** Further files are counted in `omitted`. */
const MAX_FILES = 2000;
/** Each costs about ten runs of git. Further ones are counted in `skippedSubmodules`. */
const MAX_SUBMODULES = 32;
const SHORT_ID_LENGTH = 7;

export type Against = "head" | "base";

export class Comparison {
  readonly #context: GitContext;
  readonly #scratch: string;
  #opened = 0;
  #skippedSubmodules = 0;

  /** `scratch` is an empty folder, which the caller removes. */
  constructor(context: GitContext, scratch: string) {
    this.#context = context;
    this.#scratch = scratch;
  }

  async status(against: Against): Promise<GitStatus> {
    const dir = await this.#open(this.#context.cwd);
    const { top, head, base, branch = head?.slice(0, SHORT_ID_LENGTH) ?? "" } = dir.repository;
    const start = await mergeBase(dir);
    const { files, omitted } = await this.#list(dir, against === "base" ? required(start) : headOf(dir), MAX_FILES);
    const subfolder = relative(top, this.#context.cwd).replaceAll(sep, "/");
    if (subfolder && files.length === 0 && await isIgnored(dir)) {
      throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.ignoredFolder);
    }
    return {
      branch,
      files: files.sort((a, b) => a.path < b.path ? -1 : 1),
      ...omitted > 0 && { omitted },
      ...this.#skippedSubmodules > 0 && { skippedSubmodules: this.#skippedSubmodules },
      ...base && start && start !== head && { base: base.name },
      ...subfolder && { subfolder },
    };
  }

  async diff(against: Against, path: string): Promise<Diff> {
    const dir = await this.#open(this.#context.cwd);
    return await this.#diff(dir, against === "base" ? required(await mergeBase(dir)) : headOf(dir), path);
  }

  async #list(dir: PrivateDir, commit: string, max: number): Promise<{ files: ChangedFile[]; omitted: number }> {
    let { changes, omitted, submodules } = await listChanges(dir, commit, { max });
    const files = await countLines(dir, changes);
    for (const path of submodules) {
      const inner = await this.#inSubmodule(dir, path, (dir) => this.#list(dir, headOf(dir), max - files.length));
      for (const { path: name, oldPath, ...file } of inner?.files ?? []) {
        files.push({ path: `${path}/${name}`, ...file, ...oldPath && { oldPath: `${path}/${oldPath}` } });
      }
      omitted += inner?.omitted ?? 0;
      if (!inner && existsSync(join(dir.context.cwd, path, ".git"))) this.#skippedSubmodules++;
    }
    return { files, omitted };
  }

  /** Only a path that git lists as changed is read, so no other file can be fetched by asking for its diff. */
  async #diff(dir: PrivateDir, commit: string, path: string): Promise<Diff> {
    const { changes: [change], submodules } = await listChanges(dir, commit, { only: path, max: 1 });
    if (change) return await diffOf(dir, change);
    const parent = submodules.find((submodule) => path.startsWith(`${submodule}/`));
    const inner = parent &&
      await this.#inSubmodule(dir, parent, (dir) => this.#diff(dir, headOf(dir), path.slice(parent.length + 1)));
    return inner || diffWithoutLines("text");
  }

  /** Undefined if the submodule is not checked out, is behind a link, or cannot be read. */
  async #inSubmodule<T>(dir: PrivateDir, path: string, work: (dir: PrivateDir) => Promise<T>): Promise<T | undefined> {
    const folder = join(dir.context.cwd, path);
    const dotGit = join(folder, ".git");
    if (this.#opened > MAX_SUBMODULES || await realpath(dotGit).catch(() => undefined) !== dotGit) return undefined;
    const inner = await this.#open(folder).catch((error) => {
      this.#context.signal.throwIfAborted();
      if (!(error instanceof ProjectError)) throw error;
    });
    return inner?.repository.top === folder ? await work(inner).catch(onGitFailure(undefined)) : undefined;
  }

  async #open(folder: string): Promise<PrivateDir> {
    const context = { ...this.#context, cwd: folder };
    return await makePrivateDir(join(this.#scratch, String(this.#opened++)), await findRepository(context), context);
  }
}

function headOf({ repository, emptyTree }: PrivateDir): string {
  return repository.head ?? emptyTree;
}

/** Whether the repository ignores the session's folder, as one that holds a home folder's settings often does. */
function isIgnored({ context }: PrivateDir): Promise<boolean> {
  // This command refuses to run with literal paths.
  const env = { ...context.env, GIT_LITERAL_PATHSPECS: "0" };
  return gitLines({ ...context, env }, ["check-ignore", "-q", "--", context.cwd]).then(() => true, onGitFailure(false));
}

/** The commit at which the branch left its base. Unset if they share no history, as can be in a shallow clone. */
async function mergeBase({ repository: { head, base }, context }: PrivateDir): Promise<string | undefined> {
  if (!head || !base) return undefined;
  if (head === base.id) return head;
  return (await gitLines(context, ["merge-base", head, base.id]).catch(onGitFailure([])))[0];
}

function required(mergeBase: string | undefined): string {
  if (!mergeBase) throw new ProjectError("E_NOT_FOUND", PROJECT_REFUSALS.noBase);
  return mergeBase;
}
