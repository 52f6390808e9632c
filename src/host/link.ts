import { backoffMs } from "../runtime/backoff.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Host } from "./host.ts";

/** DSH is on this machine, so trying often costs nothing and a restart is noticed soon. */
const RETRY = { firstMs: 200, maxMs: 2 * SECOND };

export type LinkStatus = { connected: true; api: string } | { connected: false; error: string };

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
  readonly #stopping = new AbortController();
  #status: LinkStatus = { connected: false, error: "Still connecting" };
  #host: Host | undefined;
  #failures = 0;
  #cancelRetry: Cancel | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
  }

  get status(): LinkStatus {
    return this.#status;
  }

  /** Resolves after the first attempt, whether or not it succeeds. */
  async start(): Promise<void> {
    const { connect, onUp, onDown, log } = this.#options;
    const { signal } = this.#stopping;
    const host = await connect(signal).catch((error) => this.#retry(messageOf(error)));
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
    this.#stopping.abort();
    this.#cancelRetry?.();
    this.#host?.close();
  }

  #retry(error: string): undefined {
    if (this.#stopping.signal.aborted) return;
    if (this.#status.connected || this.#status.error !== error) this.#options.log.warn(error);
    this.#status = { connected: false, error };
    this.#cancelRetry = this.#options.clock.after(backoffMs(this.#failures++, RETRY), () => this.start());
  }
}
