// Starts `dsh web` as a process that outlives the bridge, and finds that process again after the bridge restarts. It
// also finds a DSH that somebody else started on the same home.
import { type ChildProcess, spawn } from "node:child_process";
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
const SHOWN_OUTPUT_LENGTH = 1500;
const LOOPBACK = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\])(:|$)/;

/**
 * A shell script that lives as long as DSH, and passes SIGTERM on. Its `$0` is a marker made from the data directory's
 * path, by which a later bridge finds it. A pid file could be left behind, or be missing after a crash.
 */
const SUPERVISOR_SCRIPT = `trap 'trap - TERM; kill 0' TERM; /bin/sh -c "$1" & wait $!`;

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

export class Launcher {
  readonly #options: LauncherOptions;
  readonly #marker: string;
  /** DSH's output goes to a file, because a pipe would break when the bridge exits. */
  readonly #outputPath: string;
  #supervisor: ChildProcess | undefined;
  #startedAt = -Infinity;
  #nextStartAt = -Infinity;
  #quickExits = 0;

  constructor(options: LauncherOptions) {
    this.#options = options;
    this.#marker = `dsh-bridge-${sha256(realpathSync(options.dataDir)).slice(0, 16)}`;
    this.#outputPath = join(options.dataDir, "dsh.out");
  }

  /** The DSH that a bridge on this data directory started, if it still runs. */
  async own(): Promise<RunningDsh | undefined> {
    const supervisor = (await listProcesses()).find(({ args }) => args.includes(this.#marker));
    if (!supervisor) return undefined;
    const url = URL.parse(/^dsh web: (http\S+)\s/m.exec(await this.#output())?.[1] ?? "");
    // A DSH that has a public URL prints that instead of where it listens.
    const origin = url && (LOOPBACK.test(url.origin) ? url.origin : this.#originOf(supervisor.args));
    return { pid: supervisor.pid, ...origin && { address: { ...addressOf(url), origin } } };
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
      // On a busy computer a new process is listed only after a moment. Until then it would seem to have exited.
      const own = await this.own() ?? this.#spawned();
      if (!own) throw await this.#failure("DSH exited, and will be started again.");
      if (own.address) return { pid: own.pid, address: own.address };
      if (waited >= PRINT_WAIT_MS) {
        throw await this.#failure(`DSH (pid ${own.pid}) has not printed its URL. \`bridge attach\` takes it by hand.`);
      }
      await sleep(POLL_MS, undefined, { signal });
    }
  }

  /**
   * Call it only when {@link own} and {@link other} have found nothing. It does nothing while the DSH that it started
   * last still runs, or until a restart is due.
   */
  async start(signal: AbortSignal): Promise<void> {
    const { clock, env, log } = this.#options;
    if (this.#spawned() || clock.now() < this.#nextStartAt) return;
    const command = this.#options.command();
    signal.throwIfAborted();
    if (clock.now() - this.#startedAt > STABLE_MS) this.#quickExits = 0;
    this.#startedAt = clock.now();
    this.#nextStartAt = this.#startedAt + backoffMs(this.#quickExits++, RESTART);

    const output = openSync(this.#outputPath, "w", 0o600);
    const args = ["-c", SUPERVISOR_SCRIPT, this.#marker, command];
    const supervisor = spawn("/bin/sh", args, { env, detached: true, stdio: ["ignore", output, output] });
    await once(supervisor, "spawn").finally(() => closeSync(output));
    supervisor.unref();
    this.#supervisor = supervisor;
    log.info(`Started DSH (pid ${supervisor.pid}). It goes on running when the bridge stops.`);
  }

  /** The supervisor that this process spawned last, unless it has exited. */
  #spawned(): RunningDsh | undefined {
    const { pid, exitCode, signalCode } = this.#supervisor ?? {};
    return pid && exitCode === null && signalCode === null ? { pid } : undefined;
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
    const output = oneLine(withoutTokens(await this.#output())).slice(-SHOWN_OUTPUT_LENGTH);
    return new Error(`${what} ${output ? `Its last output: ${output}` : "It printed nothing."}`);
  }
}
