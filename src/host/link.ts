import { backoffMs } from "../runtime/backoff.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Host } from "./host.ts";

/** DSH is on this machine, so trying often costs nothing and a restart is noticed soon. */
const RETRY = { firstMs: 200, maxMs: 2 * SECOND };

export type LinkStatus = { connected: true; api: string } | { connected: false; error: string };

const CONNECTING: LinkStatus = { connected: false, error: "Still connecting" };

export interface LinkOptions {
  connect(signal: AbortSignal): Promise<Host>;
  onUp(host: Host): void;
  onDown(): void;
  clock: Clock;
  log: Log;
}

/** Keeps one connection to DSH for as long as the bridge runs. */
export class HostLink {
  readonly #options: LinkOptions;
  /** Aborting it ends the present connection, or the attempt to make it. */
  #attempt = new AbortController();
  #status = CONNECTING;
  #host: Host | undefined;
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
  }

  get status(): LinkStatus {
    return this.#status;
  }

  /** Drops any connection and makes a new one. Resolves after the first attempt, whether or not it succeeds. */
  async connect(): Promise<void> {
    const { connect, onUp, onDown, log } = this.#options;
    this.stop();
    if (this.#status.connected) {
      this.#status = CONNECTING;
      onDown();
    }
    const { signal } = this.#attempt = new AbortController();
    const host = await connect(signal).catch((error) => signal.aborted ? undefined : this.#retry(messageOf(error)));
    if (!host) return;
    if (signal.aborted) return host.close();
    this.#host = host;
    this.#failures = 0;
    this.#status = { connected: true, api: host.api };
    log.info(`Connected to DSH (${host.api})`);
    onUp(host);
    host.closed.then((cause) => {
      if (signal.aborted) return;
      onDown();
      this.#retry(`Lost the connection to DSH: ${cause}`);
    });
  }

  stop(): void {
    this.#attempt.abort();
    this.#cancelRetry?.();
    this.#host?.close();
  }

  #retry(error: string): undefined {
    if (this.#status.connected || this.#status.error !== error) this.#options.log.warn(error);
    this.#status = { connected: false, error };
    this.#cancelRetry = this.#options.clock.after(backoffMs(this.#failures++, RETRY), () => this.connect());
  }
}
