import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { backoffMs } from "../../runtime/backoff.ts";
import { sha256 } from "../../runtime/bytes.ts";
import { type Clock, MINUTE, SECOND } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { oneLine, withoutTokens } from "../../runtime/text.ts";
import { addressOf, type DshAddress } from "../login.ts";
import { isDsh, listProcesses, mayShareHome } from "./processes.ts";

const RESTART = { firstMs: SECOND, maxMs: MINUTE };
/** A DSH that lived this long starts again without delay. */
const STABLE_MS = 2 * MINUTE;
const PRINT_WAIT_MS = 30 * SECOND;
const POLL_MS = 200;
const SHOWN_OUTPUT = 1500;
const LOOPBACK = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\])(:|$)/;

/**
 * A shell that lives as long as DSH, and passes SIGTERM on. Its `$0` names the data directory, which is how a later
 * bridge finds it: a pid file could be left behind, or be missing after a crash.
 */
const KEEPER = `trap 'trap - TERM; kill 0' TERM; /bin/sh -c "$1" & wait $!`;

interface RunningDsh {
  pid: number;
  address?: DshAddress;
}

interface LauncherOptions {
  /** The shell command that starts `dsh web`. It throws, with what to do, if there is none. */
  command(): string;
  env: Record<string, string>;
  dataDir: string;
  /** Where a DSH listens if it is given no port. */
  usualOrigin: string;
  clock: Clock;
  log: Log;
}

/** Starts a DSH that outlives the bridge, and finds it again. */
export class Launcher {
  readonly #options: LauncherOptions;
  readonly #mark: string;
  /** A pipe would break when the bridge exits. */
  readonly #outputPath: string;
  #startedAt = -Infinity;
  #nextStartAt = -Infinity;
  #quickExits = 0;

  constructor(options: LauncherOptions) {
    this.#options = options;
    this.#mark = `dsh-bridge-${sha256(realpathSync(options.dataDir)).slice(0, 16)}`;
    this.#outputPath = join(options.dataDir, "dsh.out");
  }

  /** The DSH that a bridge on this data directory started, if it still runs. */
  async own(): Promise<RunningDsh | undefined> {
    const keeper = (await listProcesses()).find(({ args }) => args.includes(this.#mark));
    if (!keeper) return undefined;
    const url = URL.parse(/^dsh web: (http\S+)\s/m.exec(await this.#output())?.[1] ?? "");
    // A DSH that has a public URL prints that instead of where it listens.
    const origin = url && (LOOPBACK.test(url.origin) ? url.origin : this.#originOf(keeper.args));
    return { pid: keeper.pid, ...origin && { address: { ...addressOf(url), origin } } };
  }

  /** A DSH on the same home that somebody else started. Its address is a guess from its arguments. */
  async other(): Promise<RunningDsh | undefined> {
    const ours = new Map(Object.entries(this.#options.env));
    for (const { pid, args, env } of (await listProcesses()).filter(isDsh)) {
      const theirs = await env();
      const origin = this.#originOf(args);
      if (theirs && await mayShareHome(ours, theirs)) return { pid, ...origin && { address: { origin } } };
    }
  }

  /** Waits until the bridge's own DSH has printed its address. */
  async ready(signal: AbortSignal): Promise<Required<RunningDsh>> {
    for (let waited = 0;; waited += POLL_MS) {
      const own = await this.own();
      if (!own) throw await this.#failure("DSH exited, and will be started again.");
      if (own.address) return { pid: own.pid, address: own.address };
      if (waited >= PRINT_WAIT_MS) {
        throw await this.#failure(`DSH (pid ${own.pid}) has not printed its URL. \`bridge attach\` takes it by hand.`);
      }
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  /** Call it only when {@link own} and {@link other} have found nothing. While a restart is not yet due it does nothing. */
  async start(signal: AbortSignal): Promise<void> {
    const { clock, env, log } = this.#options;
    if (clock.now() < this.#nextStartAt) return;
    const command = this.#options.command();
    signal.throwIfAborted();
    if (clock.now() - this.#startedAt > STABLE_MS) this.#quickExits = 0;
    this.#startedAt = clock.now();
    this.#nextStartAt = this.#startedAt + backoffMs(this.#quickExits++, RESTART);

    const output = openSync(this.#outputPath, "w", 0o600);
    const args = ["-c", KEEPER, this.#mark, command];
    const keeper = spawn("/bin/sh", args, { env, detached: true, stdio: ["ignore", output, output] });
    await once(keeper, "spawn").finally(() => closeSync(output));
    keeper.unref();
    log.info(`Started DSH (pid ${keeper.pid}). It goes on running when the bridge stops.`);
  }

  /** Undefined for a DSH that took any free port. */
  #originOf(args: string[]): string | undefined {
    const port = /--port[ =](\d+)/.exec(args.join(" "))?.[1];
    if (port === "0") return undefined;
    return port ? `http://127.0.0.1:${port}` : this.#options.usualOrigin;
  }

  async #output(): Promise<string> {
    return stripVTControlCharacters(await Deno.readTextFile(this.#outputPath).catch(() => ""));
  }

  async #failure(what: string): Promise<Error> {
    const output = oneLine(withoutTokens(await this.#output())).slice(-SHOWN_OUTPUT);
    return new Error(`${what} ${output ? `Its last output: ${output}` : "It printed nothing."}`);
  }
}
