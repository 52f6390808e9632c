// Starts `dsh web` as a process that outlives the bridge, and finds that process again after the bridge restarts. It
// also finds a DSH that somebody else started on the same home.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../runtime/backoff.ts";
import { type Clock, MINUTE, SECOND, systemClock, within } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/text.ts";
import { addressOf, type DshAddress } from "../login.ts";
import { oldNodeBehindExit } from "./node_version.ts";
import { desktopIsRunning, Obstacle, WRONG_LIBRARIES, WRONG_LIBRARIES_OUTPUT } from "./obstacles.ts";
import { DshOutput } from "./output.ts";
import { findOwnProcess, MARKER_VARIABLE, markerOf } from "./own_process.ts";
import { findOnHome, isDesktop, isDsh } from "./processes.ts";

const RESTART = { firstMs: SECOND, maxMs: MINUTE };
/** A DSH that lived this long starts again without delay. */
const STABLE_MS = 2 * MINUTE;
const PRINT_WAIT_MS = 30 * SECOND;
const POLL_MS = 200;
/** The writer of the log ends just after DSH, unless a process that DSH left behind still has its stdout. */
const WRITER_WAIT_MS = 2 * SECOND;
const LOOPBACK = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\])(:|$)/;

/** A shell script that lives as long as DSH, and passes SIGTERM on. Its `$0` is the marker that a bridge looks for. */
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
  readonly #output: DshOutput;
  #writerExit: Promise<unknown> = Promise.resolve();
  #supervisor: ChildProcess | undefined;
  #startedAt = -Infinity;
  #nextStartAt = -Infinity;
  #quickExits = 0;
  /** The command of the latest start, until its exit has been looked into. */
  #unexplained: string | undefined;
  /** Set once DSH has failed on an old Node. Another start would get the same PATH, so there is none. */
  #oldNode: Obstacle | undefined;

  constructor(options: LauncherOptions) {
    this.#options = options;
    this.#output = new DshOutput(options.dataDir);
  }

  /**
   * The DSH that a bridge on this data directory started, if it still runs. `origin` is where it listens, and until it
   * has printed its `address` a guess from its arguments.
   */
  async own(): Promise<RunningDsh & { origin: string | undefined } | undefined> {
    const { dataDir, log } = this.#options;
    const process = await findOwnProcess(dataDir);
    if (!process) return undefined;
    if (!this.#supervisor) {
      await this.#output.moveUrlFromLog().catch((error) => log.warn(`Cannot tidy DSH's log: ${messageOf(error)}`));
    }
    const url = await this.#output.url();
    // A DSH that has a public URL prints that instead of where it listens.
    const origin = url && LOOPBACK.test(url.origin) ? url.origin : this.#originOf(process.args);
    return { pid: process.pid, origin, ...url && origin && { address: { ...addressOf(url), origin } } };
  }

  /** The pid of the bridge's own DSH, if that is the one at `origin`. */
  async ownPidAt(origin: string): Promise<number | undefined> {
    // Listing the processes takes time, and most bridges that ask have never started a DSH.
    const own = await this.#output.url() ? await this.own() : undefined;
    return own?.origin === origin ? own.pid : undefined;
  }

  /**
   * A DSH on the same home that somebody else started. Its address is a guess from its arguments. Throws if it is DSH
   * Desktop.
   */
  async other(): Promise<RunningDsh | undefined> {
    const process = await findOnHome(this.#options.env, isDsh);
    if (!process) return undefined;
    if (isDesktop(process)) throw new Obstacle(desktopIsRunning(process.pid));
    const origin = this.#originOf(process.args);
    return { pid: process.pid, ...origin && { address: { origin } } };
  }

  /** Waits until the bridge's own DSH has printed its address. */
  async ready(signal: AbortSignal): Promise<Required<RunningDsh>> {
    for (let waited = 0;; waited += POLL_MS) {
      // On a busy computer a new process is listed only after a moment. Until then it would seem to have exited.
      const own = await this.own() ?? this.#spawned();
      if (!own) {
        await within(systemClock, WRITER_WAIT_MS, this.#writerExit);
        await this.#explainExit();
        throw this.#oldNode ?? await this.#failure("DSH exited, and will be started again.");
      }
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
    const { clock, env, dataDir, log } = this.#options;
    if (this.#oldNode) throw this.#oldNode;
    if (this.#spawned() || clock.now() < this.#nextStartAt) return;
    const command = this.#options.command();
    signal.throwIfAborted();
    if (clock.now() - this.#startedAt > STABLE_MS) this.#quickExits = 0;
    this.#startedAt = clock.now();
    this.#nextStartAt = this.#startedAt + backoffMs(this.#quickExits++, RESTART);

    const marker = markerOf(dataDir);
    const writer = await this.#output.startWriter(env.PATH);
    this.#writerExit = once(writer, "exit").catch(() => {});
    const supervisor = spawn("/bin/sh", ["-c", SUPERVISOR_SCRIPT, marker, command], {
      env: { ...env, [MARKER_VARIABLE]: marker },
      detached: true,
      stdio: ["ignore", writer.stdin, writer.stdin],
    });
    await once(supervisor, "spawn").finally(() => writer.stdin?.destroy());
    supervisor.unref();
    this.#supervisor = supervisor;
    this.#unexplained = command;
    log.info(`Started DSH (pid ${supervisor.pid}). It goes on running when the bridge stops.`);
  }

  /** Node is blamed only after a failed start, because DSH may well run on one that it does not claim to support. */
  async #explainExit(): Promise<void> {
    const command = this.#unexplained;
    this.#unexplained = undefined;
    if (command === undefined || await this.#output.url()) return;
    const problem = await oldNodeBehindExit(command, await this.#output.lastLines(), this.#options.env);
    if (problem) this.#oldNode = new Obstacle(problem);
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

  async #failure(what: string): Promise<Error> {
    const output = await this.#output.lastLines();
    if (WRONG_LIBRARIES_OUTPUT.test(output)) return new Obstacle(WRONG_LIBRARIES);
    return new Error(`${what} ${output ? `Its last output: ${output}` : "It printed nothing."}`);
  }
}
