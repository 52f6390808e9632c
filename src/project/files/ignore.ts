// Applies the `.gitignore` files of a project during one search, without running git. The agent writes those files, so
// their size is bounded, and so is the time that matching may take.
import { lstat } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setImmediate } from "node:timers";
import { createContext, Script } from "node:vm";
import ignore, { type Ignore } from "ignore";
import { KIB } from "../../runtime/bytes.ts";
import { OpenFile } from "./handle.ts";
import { pathBelow } from "./root.ts";

/** What lies past these limits is not applied, so a search shows more files than git would. */
const MAX_FILE_BYTES = 128 * KIB;
const MAX_PATTERNS_PER_FILE = 2000;
const MAX_PATTERNS_PER_SEARCH = 20_000;
const MAX_PATTERN_LENGTH = 256;
/** The time to match a pattern grows exponentially with its number of `**`. Five can take over a second for one path. */
const MAX_GLOBSTARS = 3;
/**
 * Patterns within those limits can still be slow together. Once they take this long in one turn of the event loop, the
 * search stops applying them.
 */
const MATCH_TIMEOUT_MS = 250;
/** As git does by default, follow the file systems of macOS and Windows in ignoring case. */
const OPTIONS = { ignorecase: Deno.build.os !== "linux", allowRelativePaths: true };

interface Gitignore {
  folder: string;
  patterns: Ignore;
  /** How many patterns it has. */
  size: number;
}

/** The `.gitignore` files that apply in some folder, the innermost first. */
export type Rules = readonly Gitignore[];

/** Its methods take absolute paths. */
export class Gitignores {
  #patternsLeft = MAX_PATTERNS_PER_SEARCH;
  #hasTimedOut = false;
  /** The time that matching has taken in this turn of the event loop. */
  #spentMs: number | undefined;
  // Only a script's timeout can interrupt a regular expression. The context is not there to isolate anything.
  readonly #context = createContext({});
  readonly #script = new Script("work()");

  /** The rules that `folder` inherits if it lies below the top of a repository. */
  async above(folder: string): Promise<Rules> {
    const below: string[] = [];
    for (let at = folder; !await lstat(join(at, ".git")).catch(() => false); at = dirname(at)) {
      if (at === dirname(at)) return [];
      below.unshift(at);
    }
    let rules: Rules = [];
    for (const path of below) {
      rules = await this.enter(dirname(path), rules);
      // Someone who works in an ignored folder still wants to find its files.
      if (this.keep([{ path, isDirectory: true }], rules).length === 0) rules = [];
    }
    return rules;
  }

  /** The rules inside `folder`, which is not ignored, given those of its parent. */
  async enter(folder: string, outer: Rules, { hasGitignore = true } = {}): Promise<Rules> {
    const inherited = outer.length < 2 ? outer : this.#inTime(() => outer.map((it) => this.#admit(it, folder))) ?? [];
    const lines = hasGitignore ? await this.#read(join(folder, ".gitignore")).catch(() => []) : [];
    if (lines.length === 0) return inherited;
    return [{ folder, patterns: ignore(OPTIONS).add(lines), size: lines.length }, ...inherited];
  }

  /** Those of `entries` that are not ignored. Pass a few dozen at a time, since they share one timeout. */
  keep<T extends { path: string; isDirectory: boolean }>(entries: T[], rules: Rules): T[] {
    if (rules.length === 0 || entries.length === 0) return entries;
    return this.#inTime(() => entries.filter(({ path, isDirectory }) => !isIgnored(rules, path, isDirectory))) ??
      entries;
  }

  /**
   * An inner file can take back a folder that an outer one ignores. The outer one then needs an exception for it, or it
   * would go on ignoring all that is inside.
   */
  #admit(gitignore: Gitignore, folder: string): Gitignore {
    const path = pathFor(gitignore.folder, folder, true);
    if (!gitignore.patterns.ignores(path)) return gitignore;
    // The exception goes into a copy, which counts against the search's limit. Past that, the file is dropped.
    const size = gitignore.size + 1;
    if (size > this.#patternsLeft) return { ...gitignore, patterns: ignore(OPTIONS), size: 0 };
    this.#patternsLeft -= size;
    const exception = `!/${path.replace(/[*?[]/g, "\\$&")}`;
    return { ...gitignore, patterns: ignore(OPTIONS).add(gitignore.patterns).add([exception]), size };
  }

  async #read(path: string): Promise<string[]> {
    await using file = await OpenFile.at(path);
    const lines = new TextDecoder().decode(await file.read(0, MAX_FILE_BYTES)).normalize().split(/\r?\n/);
    // A line that was cut off would be another pattern.
    if (file.info.bytes > MAX_FILE_BYTES) lines.pop();
    const patterns = lines
      .filter((line) => /^[^#]/.test(line) && line.length <= MAX_PATTERN_LENGTH)
      .filter((line) => (line.match(/\*{2,}/g)?.length ?? 0) <= MAX_GLOBSTARS)
      .slice(0, Math.min(MAX_PATTERNS_PER_FILE, this.#patternsLeft));
    this.#patternsLeft -= patterns.length;
    return patterns;
  }

  #inTime<T>(work: () => T): T | undefined {
    if (this.#hasTimedOut) return undefined;
    if (this.#spentMs === undefined) setImmediate(() => this.#spentMs = undefined);
    const [startedAt, spentMs] = [performance.now(), this.#spentMs ?? 0];
    const timeout = Math.max(1, Math.round(MATCH_TIMEOUT_MS - spentMs));
    try {
      return this.#script.runInContext(Object.assign(this.#context, { work }), { timeout });
    } catch (error) {
      if ((error as { code?: string }).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      this.#hasTimedOut = true;
    } finally {
      this.#spentMs = spentMs + performance.now() - startedAt;
    }
  }
}

function isIgnored(rules: Rules, path: string, isDirectory: boolean): boolean {
  for (const { folder, patterns } of rules) {
    const { ignored, unignored } = patterns.test(pathFor(folder, path, isDirectory));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** `path` as the patterns of the `.gitignore` in `folder` see it. */
function pathFor(folder: string, path: string, isDirectory: boolean): string {
  return pathBelow(folder, path).normalize() + (isDirectory ? "/" : "");
}
