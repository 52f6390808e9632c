// What listings and searches share: picking the first of very many names, and turning those into checked entries.
import { lstat } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import type { FileEntry } from "../../protocol/project.ts";
import type { Root } from "./root.ts";

export const MAX_ENTRIES = 500;
/** A request cannot name a longer path. */
const MAX_PATH_LENGTH = 4096;

let collator: Intl.Collator | undefined;

/** Natural order: case hardly counts, and `file2` comes before `file10`. */
export function compareNames(a: string, b: string): number {
  // Making a collator loads its tables, which would slow down every start of the bridge.
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(a, b) || (a < b ? -1 : 1);
}

/** Keeps the first `MAX_ENTRIES` items in some order. Sorting all of a large folder would stall the event loop. */
export class Shortlist<T> {
  /** Whether any item had to be left out. */
  isTruncated = false;
  readonly #compare: (a: T, b: T) => number;
  readonly #items: T[] = [];
  /** Once the list is full, the item that a new one has to come before. */
  #last: T | undefined;

  constructor(compare: (a: T, b: T) => number) {
    this.#compare = compare;
  }

  /** False if `item` is already known to come too late. */
  mayTake(item: T): boolean {
    return this.#last === undefined || this.#compare(item, this.#last) < 0;
  }

  add(item: T): void {
    if (this.mayTake(item) && this.#items.push(item) === 2 * MAX_ENTRIES) this.sorted();
  }

  sorted(): T[] {
    if (this.#items.sort(this.#compare).splice(MAX_ENTRIES).length > 0) {
      this.isTruncated = true;
      this.#last = this.#items.at(-1);
    }
    return this.#items;
  }
}

/** Whether an entry is worth a closer look. A name with a backslash is not, since no request could name it. */
export function isCandidate({ name, isFile, isDirectory, isSymlink }: Deno.DirEntry, hidden: boolean): boolean {
  return (isFile || isDirectory || isSymlink) && (hidden || !name.startsWith(".")) && !name.includes("\\");
}

/**
 * The entries for those of `paths` that may be shown, in the same order. A link counts as what it leads to. The names
 * may have been read from a folder that was swapped for a link at that moment, so each is confirmed to exist inside the
 * root. `isWhole` is false if some could not be, because their folders kept changing.
 *
 * Each path is relative to the real folder `base`, and has no link before its last part.
 */
export async function entriesOf(root: Root, base: string, paths: string[]) {
  const trusted = await root.lookSafely(paths, (path) => lookAt(root, join(base, path)));
  const entries = paths.flatMap((path): FileEntry[] => {
    const details = trusted.get(path)?.details;
    return details ? [{ name: basename(path), path, ...details }] : [];
  });
  return { entries, isWhole: trusted.size === paths.length };
}

async function lookAt(
  root: Root,
  path: string,
): Promise<{ folder: string; details?: Omit<FileEntry, "name" | "path"> }> {
  const nothing = { folder: root.path };
  if (!root.allows(path) || root.relative(path).length > MAX_PATH_LENGTH) return nothing;
  try {
    let [real, stats] = [path, await lstat(path)];
    if (stats.isSymbolicLink()) stats = await lstat(real = await root.resolve(path));
    const folder = real === root.path ? real : dirname(real);
    if (stats.isFile()) return { folder, details: { kind: "file", bytes: stats.size } };
    return stats.isDirectory() ? { folder, details: { kind: "directory" } } : nothing;
  } catch {
    // It has gone meanwhile, or is a link to something that may not be shown.
    return nothing;
  }
}
