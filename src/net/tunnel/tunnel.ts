// Implements `--tunnel`: keeps Tailscale Funnel or cloudflared running and pointed at the bridge's local port. It reads
// the public address and the tunnel's state from the program's output, and restarts a program that ends or hangs.
import { type Cancel, type Clock, MINUTE, SECOND } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { findProgram } from "../../runtime/programs.ts";
import { ReconnectLoop } from "../../runtime/reconnect.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { type Child, startChild } from "./child.ts";
import { type RunState, TunnelHealth } from "./health.ts";
import { type Env, PROGRAMS, type TunnelProgram } from "./programs.ts";
import { watch } from "./watch.ts";

const RESTART = { firstMs: 2 * SECOND, maxMs: MINUTE };
/** A program that lived this long starts again after the shortest wait. */
const STABLE_MS = 2 * MINUTE;
/**
 * After this many refusals in a row the program is restarted. Not sooner, since a new tunnel is also refused for a
 * moment, and a restart changes the address.
 */
const MAX_REFUSALS = 5;
const SHOWN_OUTPUT = 300;
const LEADING_TIME = /^\d{4}-\d\d-\d\dT\S+ /;

export type TunnelStatus = { program: TunnelProgram } & ({ connected: true } | { connected: false; error: string });

interface TunnelOptions {
  program: TunnelProgram;
  env: Env;
  /** Certificates in PEM, which a visit to the public address trusts instead of the usual roots. */
  ca?: string | undefined;
  clock: Clock;
  log: Log;
}

export class Tunnel implements AsyncDisposable {
  readonly #options: TunnelOptions;
  readonly #path: string;
  readonly #settled = Promise.withResolvers<void>();
  readonly #health: TunnelHealth;
  #stopWatching: Cancel | undefined;
  #child: Child | undefined;
  #url: URL | undefined;
  #lastOrigin: string | undefined;
  /** Undefined while it is connected. */
  #error: string | undefined = "Still connecting";
  #loop: ReconnectLoop | undefined;
  #isClosed = false;

  /** Throws, with what to install, if the program is not found. */
  constructor(options: TunnelOptions) {
    const { install, fallbackPath } = PROGRAMS[options.program];
    const path = findProgram(options.program, options.env, fallbackPath?.[Deno.build.os]);
    if (!path) throw new Error(`--tunnel needs ${options.program}, which is not on PATH. ${install}`);
    this.#options = options;
    this.#path = path;
    this.#health = new TunnelHealth(options.program, options.ca);
  }

  /** Set from the first connection until the program ends, since the address outlasts a lost connection. */
  get url(): URL | undefined {
    return this.#url;
  }

  status(): TunnelStatus {
    const { program } = this.#options;
    return this.#error === undefined ? { program, connected: true } : { program, connected: false, error: this.#error };
  }

  /** Resolves when the first attempt has an address, has failed, or needs the user. */
  settled(): Promise<void> {
    return this.#settled.promise;
  }

  open(localPort: number): void {
    if (this.#isClosed) return;
    const { program, clock } = this.#options;
    const connect = async () => {
      const startedAt = clock.now();
      const cause = await this.#run(`http://127.0.0.1:${localPort}`)
        .catch((error) => `Cannot run ${program}: ${oneLine(messageOf(error))}`);
      this.#stopWatching?.();
      this.#child = this.#url = undefined;
      if (this.#isClosed) return;
      this.#down(cause);
      this.#settled.resolve();
      if (clock.now() - startedAt > STABLE_MS) loop.resetBackoff();
      loop.retry();
    };
    const loop: ReconnectLoop = this.#loop = new ReconnectLoop<void>({ connect, backoff: RESTART, clock });
    loop.connect();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#isClosed = true;
    this.#url = undefined;
    this.#error = "Stopped";
    this.#loop?.stop();
    this.#stopWatching?.();
    this.#settled.resolve();
    await this.#child?.stop();
  }

  /** Runs the program once. Resolves to why it ended. */
  async #run(target: string): Promise<string> {
    const { program: name, env, clock } = this.#options;
    const program = PROGRAMS[name];
    let address: URL | null = null;
    let advice: string | undefined;
    let [output, refusals, isEnding] = ["", 0, false];
    const state: RunState = { url: undefined, readyUrl: undefined, isWaiting: false };

    const restart = (why: string) => {
      [advice, isEnding] = [why, true];
      this.#health.noteRestart();
      this.#stopWatching?.();
      this.#child?.stop();
    };
    const watchAnew = () => {
      this.#stopWatching?.();
      this.#stopWatching = watch({
        check: (signal) => this.#health.check(state, signal),
        onPass: () => state.url && !state.isWaiting && this.#up(state.url),
        onFault: (cause) => this.#down(cause),
        onHung: (cause) => restart(`${cause} Wait while it is started again.`),
        clock,
      });
    };

    const onLine = (timed: string) => {
      if (this.#isClosed || isEnding) return;
      const line = timed.replace(LEADING_TIME, "");
      const found = program.address.exec(line)?.[1];
      const readyAt = program.readyAt?.exec(line)?.[1];
      const advised = program.advise(line, target);
      output = `${output} ${line}`.slice(-SHOWN_OUTPUT);
      if (found) {
        address ??= URL.parse(found);
      } else if (readyAt) {
        state.readyUrl ??= URL.parse(`http://${readyAt}/ready`) ?? undefined;
      } else if (address && program.up.test(line)) {
        [advice, output, refusals, state.url, state.isWaiting] = [undefined, "", 0, address, false];
        watchAnew();
        this.#up(address);
      } else if (program.down?.line.test(line)) {
        state.isWaiting = true;
        this.#down(program.down.advice);
      } else if (program.refused?.test(line)) {
        if (++refusals < MAX_REFUSALS) return;
        restart(`The tunnel no longer exists, as after a long sleep. Wait while ${name} starts a new one.`);
      } else if (program.adviceFollowed?.test(line)) {
        [advice, state.isWaiting] = [undefined, false];
      } else if (advised) {
        state.isWaiting = true;
        this.#down(advice = advised);
        this.#settled.resolve();
      }
    };
    this.#child = startChild(this.#path, program.args(target), { env: program.env(env), clock, onLine });
    watchAnew();
    const how = await this.#child.ended;
    const said = output ? `Its last output: ${oneLine(output)}` : "It gave no reason.";
    return advice ?? `${name} ended (${how}), and will be started again. ${said}`;
  }

  #up(url: URL): void {
    const { program, log } = this.#options;
    const { caution } = PROGRAMS[program];
    if (this.#error !== undefined) log.info(`The ${program} tunnel is up at ${url.origin}`);
    if (!this.#lastOrigin && caution) log.warn(caution);
    if (this.#lastOrigin && this.#lastOrigin !== url.origin) {
      log.warn(`The tunnel's address has changed. Phones paired through ${this.#lastOrigin} must pair again.`);
    }
    this.#url = url;
    this.#lastOrigin = url.origin;
    this.#error = undefined;
    this.#settled.resolve();
  }

  #down(error: string): void {
    if (error !== this.#error) this.#options.log.warn(error);
    this.#error = error;
  }
}
