// What has changed in a session's folder, according to the user's own git. This file bounds how many requests run and
// for how long, and keeps recent diffs for paging. private_dir.ts explains why looking runs nothing that the
// repository names.
import { LRUCache } from "lru-cache";
import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { Diff } from "../../protocol/diffs.ts";
import { type GitStatus, PROJECT_REFUSALS } from "../../protocol/project.ts";
import { MIB, randomHex } from "../../runtime/bytes.ts";
import { type Clock, HOUR, MINUTE, SECOND, systemClock } from "../../runtime/clock.ts";
import { ProjectError } from "../errors.ts";
import { type Against, Comparison } from "./comparison.ts";
import { type GitContext, gitContext, gitLines, onGitFailure } from "./process.ts";

/** The first version that can be told to leave out the user's global config. */
const OLDEST_GIT = { major: 2, minor: 32 };
/** A request runs at most three git processes at a time. */
const MAX_RUNNING = 3;
const MAX_WAITING = 64;
const TIMEOUT = 30 * SECOND;
/** About what a line's object takes in memory, beside its text. */
const LINE_BYTES = 100;

interface GitOptions {
  /**
   * Where the private git directories are made. It must not be the system's folder for temporary files, because DSH's
   * sandbox lets the agent write there.
   */
  scratchDir: string;
  env?: Record<string, string>;
  clock?: Clock;
}

export class Git {
  readonly #options: Required<GitOptions>;
  readonly #diffs = new LRUCache<string, Diff>({
    max: 16,
    maxSize: 64 * MIB,
    ttl: 10 * MINUTE,
    sizeCalculation: ({ lines }) => lines.reduce((sum, { text }) => sum + LINE_BYTES + 2 * text.length, 1),
  });
  readonly #waiting: (() => void)[] = [];
  #running = 0;
  #checkedProgram: string | undefined;
  #swept: Promise<void> | undefined;

  constructor(options: GitOptions) {
    this.#options = { env: Deno.env.toObject(), clock: systemClock, ...options };
  }

  /** `folder` has no links in it, here and in `diff`. */
  status(folder: string, against: Against): Promise<GitStatus> {
    return this.#compare(folder, (comparison) => comparison.status(against));
  }

  /** The whole diff. A request for a later page gets the one that the first page came from, if that is still kept. */
  async diff(folder: string, { against, path, offset }: { against: Against; path: string; offset: number }) {
    const key = JSON.stringify([folder, against, path]);
    const kept = offset > 0 && this.#diffs.get(key);
    if (kept) return kept;
    const diff = await this.#compare(folder, (comparison) => comparison.diff(against, path));
    this.#diffs.set(key, diff);
    return diff;
  }

  async #compare<T>(folder: string, work: (comparison: Comparison) => Promise<T>): Promise<T> {
    const { scratchDir, env, clock } = this.#options;
    await this.#waitForTurn();
    const scratch = join(scratchDir, randomHex(8));
    const stop = new AbortController();
    const cancel = clock.after(TIMEOUT, () => stop.abort(new ProjectError("E_BUSY", PROJECT_REFUSALS.gitTooSlow)));
    try {
      const context = await gitContext(folder, env, stop.signal);
      await this.#checkVersion(context);
      await (this.#swept ??= removeLeftovers(scratchDir));
      await mkdir(scratch, { recursive: true, mode: 0o700 });
      return await work(new Comparison(context, scratch));
    } finally {
      cancel();
      // If one command has failed, another may still be running.
      stop.abort();
      await remove(scratch);
      const next = this.#waiting.shift();
      if (next) next();
      else this.#running--;
    }
  }

  async #waitForTurn(): Promise<void> {
    if (this.#running < MAX_RUNNING) return void this.#running++;
    if (this.#waiting.length >= MAX_WAITING) throw new ProjectError("E_BUSY", PROJECT_REFUSALS.gitBusy);
    await new Promise<void>((resolve) => this.#waiting.push(resolve));
  }

  async #checkVersion(context: GitContext): Promise<void> {
    if (context.program === this.#checkedProgram) return;
    // On a Mac without the developer tools, there is a `git` that only fails.
    const [line = ""] = await gitLines(context, ["--version"]).catch(onGitFailure([]));
    const [, major, minor] = /^git version (\d+)\.(\d+)/.exec(line) ?? [];
    if (!major) throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.noGit);
    if ((Number(major) - OLDEST_GIT.major || Number(minor) - OLDEST_GIT.minor) < 0) {
      throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.oldGit);
    }
    this.#checkedProgram = context.program;
  }
}

/** A bridge that was killed during a request leaves its folder behind. A recent one may be another bridge's. */
async function removeLeftovers(scratchDir: string): Promise<void> {
  for (const name of await readdir(scratchDir).catch(() => [])) {
    const stats = await stat(join(scratchDir, name)).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > HOUR) await remove(join(scratchDir, name));
  }
}

/** A failure is not worth failing the request for, since `removeLeftovers` tries again after a restart. */
function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(() => {});
}
