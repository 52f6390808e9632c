// Decides what in a session's folder may be shown: nothing outside it, no `.git`, and not the bridge's data directory.
// The agent can put links anywhere in that folder, and can swap them while we look.
import type { Stats } from "node:fs";
import { lstat, realpath } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { SECOND } from "../../runtime/clock.ts";
import { isWithin } from "../../runtime/paths.ts";
import { ProjectError } from "../errors.ts";
import { gitDirOf } from "../git/git_dir.ts";

/** The kernel stamps files by a coarser clock than ours, which lags by up to this much. */
const STAMP_LAG_MS = 20;
/** What macOS or Windows take for `.git`, once the characters that macOS ignores in names are removed. */
const GIT_NAME = /^(\.git|git~1)[. ]*(:.*)?$/i;

/** Its methods take and give absolute paths. A path is "real" if it has no link in it. */
export class Root {
  readonly path: string;
  /** Real paths at and below which nothing is shown. */
  readonly #closed: string[];

  private constructor(path: string, closed: string[]) {
    this.path = path;
    this.#closed = closed;
  }

  /** `folder` must be real. */
  static async of(folder: string, dataDir: string): Promise<Root> {
    const gitDir = await gitDirOf(folder);
    return new Root(folder, [await realpath(dataDir), ...gitDir && isWithin(folder, gitDir) ? [gitDir] : []]);
  }

  /** The form of `path` that phones see. */
  relative(path: string): string {
    return pathBelow(this.path, path);
  }

  /** Judges by the path alone, without looking at the disk. */
  allows(path: string): boolean {
    return isWithin(this.path, path) && !this.#closed.some((closed) => isWithin(closed, path)) &&
      !this.relative(path).split("/").some((name) => GIT_NAME.test(name.replace(/\p{Cf}/gu, "")));
  }

  /** Follows the links in `path`, and refuses it unless both it and where it leads may be shown. */
  async resolve(path: string): Promise<string> {
    const real = await realpath(this.#require(path)).catch(async (error) => {
      // Behind a link that leads out, a missing file must get the same answer as one that exists.
      let folder = this.path;
      for (const name of this.relative(path).split("/")) {
        folder = this.#require(await realpath(join(folder, name)).catch(refuseFileError));
      }
      return refuseFileError(error);
    });
    return this.#require(real);
  }

  /**
   * Runs `look` for each item, and returns by item the results that are known to come from inside the root. `look`
   * gives the real folder that it looked into, and must not follow a link that is in that folder.
   *
   * A folder on the way could be swapped for a link just while `look` runs, and be put back before any later check.
   * Deno can neither open relative to a folder nor say where an open file lies. But such a swap sets the change time of
   * the folder and of its parent, and no program can set that back. So an item counts only if no such pair has changed
   * since we began. Deno gives change times in whole seconds, so the others are tried again in the next second.
   */
  async lookSafely<Item, Seen extends { folder: string }>(
    items: Item[],
    look: (item: Item) => Promise<Seen>,
  ): Promise<Map<Item, Seen>> {
    const trusted = new Map<Item, Seen>();
    for (let left = items, triesLeft = 3; left.length > 0 && triesLeft > 0; triesLeft--) {
      const since = Math.floor((Date.now() - STAMP_LAG_MS) / SECOND) * SECOND;
      const seen = await Promise.all(left.map(async (item) => [item, await look(item)] as const));
      const hasStayed = await this.#checkFolders(seen.map(([, { folder }]) => folder), since);
      for (const [item, result] of seen) if (hasStayed(result.folder)) trusted.set(item, result);
      left = left.filter((item) => !trusted.has(item));
      if (left.length > 0 && triesLeft > 1) await sleep(SECOND - (Date.now() - STAMP_LAG_MS) % SECOND + STAMP_LAG_MS);
    }
    return trusted;
  }

  /** Returns a test of whether one of `folders` has been in its place, with no link on the way, ever since `since`. */
  async #checkFolders(folders: string[], since: number): Promise<(folder: string) => boolean> {
    const stats = new Map<string, Stats | undefined>();
    for (const start of folders) {
      for (let at = start; !stats.has(at) && isWithin(this.path, at); at = dirname(at)) stats.set(at, undefined);
    }
    // What we read of a folder is true only if its parent stayed in place meanwhile, so parents are read later.
    const byDepth = Map.groupBy([...stats.keys()], (folder) => folder.split(sep).length);
    for (const [, level] of [...byDepth].sort(([a], [b]) => b - a)) {
      await Promise.all(level.map(async (folder) => stats.set(folder, await lstat(folder).catch(() => undefined))));
    }
    // A time in the future comes from a file server whose clock is ahead, and would count as recent for too long.
    const until = Date.now() + SECOND;
    const isRecent = (folder: string) => {
      const time = stats.get(folder)?.ctimeMs ?? since;
      return time >= since && time <= until;
    };
    const hasStayed = (folder: string): boolean =>
      !!stats.get(folder)?.isDirectory() &&
      (folder === this.path || (!(isRecent(folder) && isRecent(dirname(folder))) && hasStayed(dirname(folder))));
    return hasStayed;
  }

  #require(path: string): string {
    if (this.allows(path)) return path;
    throw new ProjectError("E_FORBIDDEN", PROJECT_REFUSALS[isWithin(this.path, path) ? "unreadable" : "outside"]);
  }
}

/** Throws the refusal for an error of the file system. Its own message is not sent, since that names real paths. */
export function refuseFileError(error: unknown): never {
  if (error instanceof ProjectError) throw error;
  // Deno refuses to follow a link into /dev, /proc or /sys.
  if (error instanceof Deno.errors.NotCapable) throw new ProjectError("E_FORBIDDEN", PROJECT_REFUSALS.outside);
  const { code } = error as { code?: string };
  if (code === undefined) throw error;
  const isMissing = ["ENOENT", "ENOTDIR", "ELOOP", "ENAMETOOLONG"].includes(code);
  throw new ProjectError("E_NOT_FOUND", PROJECT_REFUSALS[isMissing ? "noFile" : "unreadable"]);
}

/** `path`, which is within `folder`, from there and with forward slashes. `relative` is too slow for a search. */
export function pathBelow(folder: string, path: string): string {
  return path.slice(folder.length + (folder.endsWith(sep) ? 0 : 1)).replaceAll(sep, "/");
}
