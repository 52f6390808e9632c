// Keeps one connection to DSH for as long as the bridge runs: it reconnects with backoff, and reports when the link
// goes up or down.
import { type Clock, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { ReconnectLoop } from "../runtime/reconnect.ts";
import { messageOf } from "../runtime/text.ts";
import type { Host } from "./host.ts";

/** DSH is on this machine, so trying often costs nothing and a restart is noticed soon. */
const RETRY = { firstMs: 200, maxMs: 2 * SECOND };

export type LinkStatus = { connected: true; api: string } | { connected: false; error: string };

const CONNECTING: LinkStatus = { connected: false, error: "Still connecting" };

interface LinkOptions {
  connect(signal: AbortSignal): Promise<Host>;
  onUp(host: Host): void;
  onDown(): void;
  clock: Clock;
  log: Log;
}

export class HostLink {
  readonly #options: LinkOptions;
  readonly #loop: ReconnectLoop<Promise<void>>;
  #status = CONNECTING;
  #host: Host | undefined;

  constructor(options: LinkOptions) {
    this.#options = options;
    this.#loop = new ReconnectLoop({
      connect: (signal) => this.#attempt(signal),
      backoff: RETRY,
      clock: options.clock,
    });
  }

  get status(): LinkStatus {
    return this.#status;
  }

  /** Drops any connection and makes a new one. Resolves after the first attempt, whether or not it succeeds. */
  connect(): Promise<void> {
    this.stop();
    this.#reportDown();
    return this.#loop.connect();
  }

  stop(): void {
    this.#loop.stop();
    this.#host?.close();
    if (this.#status.connected) this.#status = CONNECTING;
  }

  async #attempt(signal: AbortSignal): Promise<void> {
    const { connect, onUp, log } = this.#options;
    const host = await connect(signal).catch((error) => signal.aborted ? undefined : this.#retry(messageOf(error)));
    if (!host) return;
    if (signal.aborted) return host.close();
    this.#host = host;
    try {
      onUp(host);
    } catch (error) {
      // The signal tells the source that an end was wanted, so it must not abort before the source has seen this one.
      host.close();
      await host.closed;
      return signal.aborted ? undefined : this.#retry(`The bridge failed on DSH's state: ${messageOf(error)}`);
    }
    this.#loop.resetBackoff();
    this.#status = { connected: true, api: host.api };
    log.info(`Connected to DSH (${host.api})`);
    host.closed.then((cause) => signal.aborted || this.#retry(`Lost the connection to DSH: ${cause}`));
  }

  /** Every failure ends here, whether of an attempt or of a connection. */
  #retry(error: string): undefined {
    if (this.#status.connected || this.#status.error !== error) this.#options.log.warn(error);
    this.#status = { connected: false, error };
    this.#host?.close();
    this.#loop.retry();
    this.#reportDown();
  }

  /**
   * Calls `onDown`, once for each `onUp`. An error in `onDown` must not stop the reconnecting, since the next
   * connection rebuilds everything.
   */
  #reportDown(): void {
    if (!this.#host) return;
    this.#host = undefined;
    try {
      this.#options.onDown();
    } catch (error) {
      this.#options.log.warn(`The bridge failed on the loss of DSH: ${messageOf(error)}`);
    }
  }
}
