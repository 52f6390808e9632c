// Finds files and folders by a part of their name or path. It walks the project level by level, so that a search which
// has to give up has seen the upper folders. It does not follow links to folders, which could lead in circles.
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { FileListing } from "../../protocol/project.ts";
import { compareNames, entriesOf, isCandidate, Shortlist } from "./entries.ts";
import { Gitignores, type Rules } from "./ignore.ts";
import type { Root } from "./root.ts";

const MAX_READ_ENTRIES = 200_000;
/** So that one huge folder does not use up the search. */
const MAX_ENTRIES_PER_FOLDER = 50_000;
const MAX_DEPTH = 64;
/** How many entries are matched against the ignore rules before other work gets a turn. */
const BATCH = 32;
/** Most folders are small, and most of the time to read one is spent waiting for another thread. */
const PARALLEL_FOLDERS = 8;

export interface Search {
  query: string;
  hidden: boolean;
  /** Asked often. Once it is true, the search ends with what it has found. */
  isOverdue(): boolean;
}

interface Folder {
  /** Relative to the root. */
  path: string;
  depth: number;
  /** Those of its parent. */
  rules: Rules;
}

interface Match {
  path: string;
  depth: number;
  rank: number;
}

/** An entry that matches or has to be walked into, unless it is ignored. */
interface Candidate {
  /** Absolute. */
  path: string;
  isDirectory: boolean;
  match: Match | undefined;
}

export async function searchFolder(
  root: Root,
  search: Search,
): Promise<Pick<FileListing, "entries" | "truncated" | "incomplete">> {
  const walk = new Walk(root, search);
  await walk.run();
  const { entries, isWhole } = await entriesOf(root, root.path, walk.matches.sorted().map(({ path }) => path));
  return { entries, truncated: walk.matches.isTruncated, incomplete: walk.isIncomplete || !isWhole };
}

class Walk {
  readonly matches = new Shortlist<Match>((a, b) =>
    a.rank - b.rank || a.depth - b.depth || compareNames(a.path, b.path)
  );
  isIncomplete = false;
  readonly #root: Root;
  readonly #search: Search;
  readonly #wanted: string;
  readonly #gitignores = new Gitignores();
  readonly #queue: Folder[] = [];
  #entriesLeft = MAX_READ_ENTRIES;

  constructor(root: Root, search: Search) {
    this.#root = root;
    this.#search = search;
    this.#wanted = fold(search.query);
  }

  async run(): Promise<void> {
    let folders = [{ path: "", depth: 0, rules: await this.#gitignores.above(this.#root.path) }];
    for (let done = 0; folders.length > 0; done += folders.length) {
      await Promise.all(folders.map((folder) => this.#visit(folder)));
      folders = this.#queue.slice(done, done + PARALLEL_FOLDERS);
      if (folders.length > 0 && this.#givesUpIf(this.#entriesLeft <= 0 || this.#search.isOverdue())) return;
    }
  }

  async #visit(folder: Folder): Promise<void> {
    const absolute = join(this.#root.path, folder.path);
    const { candidates, hasGitignore } = await this.#read(absolute, folder);
    const rules = await this.#gitignores.enter(absolute, folder.rules, { hasGitignore });
    const depth = folder.depth + 1;
    for (let at = 0; at < candidates.length; at += BATCH) {
      if (at > 0) {
        await nextTurn();
        if (this.#givesUpIf(this.#search.isOverdue())) return;
      }
      const kept = this.#gitignores.keep(candidates.slice(at, at + BATCH), rules);
      for (const { path, isDirectory, match } of kept.filter(({ path }) => this.#root.allows(path))) {
        if (match) this.matches.add(match);
        if (!isDirectory || this.#givesUpIf(depth >= MAX_DEPTH)) continue;
        this.#queue.push({ path: this.#root.relative(path), depth, rules });
      }
    }
  }

  async #read(absolute: string, folder: Folder): Promise<{ candidates: Candidate[]; hasGitignore: boolean }> {
    const prefix = folder.path && `${folder.path}/`;
    const foldedPrefix = fold(prefix);
    const candidates: Candidate[] = [];
    let [count, hasGitignore] = [0, false];
    try {
      for await (const entry of Deno.readDir(absolute)) {
        if (this.#givesUpIf(++count > MAX_ENTRIES_PER_FOLDER || this.#entriesLeft-- <= 0 || this.#search.isOverdue())) {
          // The `.gitignore` may be among the entries that were not read.
          return { candidates, hasGitignore: true };
        }
        const { name, isDirectory } = entry;
        hasGitignore ||= name === ".gitignore";
        if (!isCandidate(entry, this.#search.hidden)) continue;
        const rank = rankOf(foldedPrefix, fold(name), this.#wanted);
        const match = rank === undefined ? undefined : { path: prefix + name, depth: folder.depth, rank };
        // Applying the ignore rules is the costly part, so files that are too far down the results skip it.
        if (isDirectory || (match && this.matches.mayTake(match))) {
          candidates.push({ path: join(absolute, name), isDirectory, match });
        }
      }
    } catch {
      // The folder has gone, or we may not read it.
      this.isIncomplete = true;
    }
    return { candidates, hasGitignore };
  }

  /** Returns `isOverLimit`, and records that something is left unseen if it is true. */
  #givesUpIf(isOverLimit: boolean): boolean {
    this.isIncomplete ||= isOverLimit;
    return isOverLimit;
  }
}

/** Lower is better, and undefined is no match. All three texts are folded, and `prefix` is the path before `name`. */
function rankOf(prefix: string, name: string, wanted: string): number | undefined {
  const path = prefix + name;
  if (!path.includes(wanted)) return undefined;
  const isWholeName = name === wanted || path === wanted || path.endsWith(`/${wanted}`);
  return [isWholeName, name.startsWith(`${wanted}.`), name.startsWith(wanted), name.includes(wanted), true]
    .indexOf(true);
}

/**
 * Makes texts equal that differ only in case or in Unicode form. macOS often stores accents decomposed, and Chinese
 * keyboards type full-width letters and brackets. Going through upper case makes `ß` equal to `ss`.
 */
function fold(text: string): string {
  return text.normalize("NFKC").toUpperCase().toLowerCase().replaceAll("ς", "σ").normalize();
}
