// Keeps this process in a cluster of relay nodes that share one Redis. Whenever its `Membership` ends, it tells the
// rest of the node that there is an outage, and joins again as a new node.
import { SECOND, systemClock } from "../../runtime/clock.ts";
import { ReconnectLoop } from "../../runtime/reconnect.ts";
import { messageOf } from "../../runtime/text.ts";
import type { RelayContext } from "../server/context.ts";
import { UNAVAILABLE } from "../server/records.ts";
import { type ClusterListener, GapError, Membership, type RedisAddress } from "./membership.ts";

const RETRY = { firstMs: SECOND / 10, maxMs: SECOND };
/** The prefixes of the Redis errors that no retry will mend. */
const FATAL_ERROR = /^(NOAUTH|WRONGPASS|NOPERM|DENIED|ERR) /;
/** Speaking TLS to a plain port, or the other way round, gives no clearer error than these. */
const TLS_MISMATCH = /ECONNRESET|closed the connection|No answer/;

const RISKS: [RegExp, string][] = [
  [/^aof_enabled:0/m, "has no append-only file, so a crash would undo pairings and revocations. Set `appendonly yes`"],
  [/^maxmemory_policy:allkeys/m, "may evict the relay's records. Set `maxmemory-policy noeviction`"],
];

type Context = Pick<RelayContext, "recordEvents" | "metrics" | "log">;

export class Cluster {
  /** Names the Redis in logs and errors, without its password. */
  readonly name: string;
  readonly #address: RedisAddress;
  readonly #context: Context;
  #membership: Membership | undefined;
  #lastJoinedAs = "";
  #lastCause: string | undefined;
  /** Set by `start`, which makes the first attempt itself because a failure then can be fatal. */
  #loop: ReconnectLoop | undefined;
  #isStopped = false;

  constructor(address: RedisAddress, context: Context) {
    this.name = `Redis at ${address.host}:${address.port}`;
    this.#address = address;
    this.#context = context;
  }

  get node(): string {
    return this.#membership?.node ?? "";
  }

  get isUpToDate(): boolean {
    return this.#membership?.isUpToDate ?? false;
  }

  /**
   * Joins the cluster, or throws. With `mayWait`, an unreachable Redis is treated as an outage and retried, and only a
   * refusal such as a wrong password throws.
   */
  async start(listener: ClusterListener, { mayWait }: { mayWait: boolean }): Promise<void> {
    const membership = this.#membership = new Membership(this.#address, listener);
    if (await membership.join("")) this.#lastJoinedAs = membership.node;
    const cause = membership.ended.aborted ? this.#causeOf(membership) : undefined;
    if (cause !== undefined && (!mayWait || FATAL_ERROR.test(cause))) {
      throw new Error(`Cannot use ${this.name}: ${cause}`);
    }
    this.#loop = new ReconnectLoop({ connect: () => this.#rejoin(listener), backoff: RETRY, clock: systemClock });
    this.#watchForEnd(membership);
    if (mayWait) await this.#warnOfRisks(membership);
  }

  run: Membership["run"] = (script, args) => this.#membership?.run(script, args) ?? Promise.reject(UNAVAILABLE);

  send(node: string, message: string, onNoSubscriber: () => void): void {
    this.#membership?.send(node, message, onNoSubscriber);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#loop?.stop();
    await this.#membership?.leave();
  }

  #watchForEnd(membership: Membership): void {
    const { recordEvents, metrics, log } = this.#context;
    const lost = () => {
      if (this.#isStopped) return;
      const cause = this.#causeOf(membership);
      if (cause !== this.#lastCause) log.warn(`Refusing all requests until ${this.name} is back: ${cause}`);
      if (membership.ended.reason instanceof GapError) metrics.overflow("gap");
      this.#lastCause = cause;
      recordEvents.emit("outage");
      this.#loop?.retry();
    };
    if (membership.ended.aborted) lost();
    else membership.ended.addEventListener("abort", lost);
  }

  async #rejoin(listener: ClusterListener): Promise<void> {
    const { recordEvents, log } = this.#context;
    const membership = this.#membership = new Membership(this.#address, listener);
    this.#watchForEnd(membership);
    const joined = await membership.join(this.#lastJoinedAs);
    if (!joined || membership.ended.aborted) return;
    log.info(`${this.name} is back`);
    if (joined.wasEmpty && this.#lastJoinedAs) {
      log.warn(`${this.name} has lost the relay's records. Restore it from a backup.`);
    }
    [this.#lastJoinedAs, this.#lastCause] = [membership.node, undefined];
    this.#loop?.resetBackoff();
    recordEvents.emit("recovered");
    await this.#warnOfRisks(membership);
  }

  #causeOf({ ended }: Membership): string {
    const cause = messageOf(ended.reason);
    if (this.#lastJoinedAs || !TLS_MISMATCH.test(cause)) return cause;
    return `${cause}. Use rediss:// if it serves TLS, and redis:// if it does not`;
  }

  async #warnOfRisks(membership: Membership): Promise<void> {
    const info = await membership.info();
    for (const [sign, risk] of RISKS) if (sign.test(info)) this.#context.log.warn(`${this.name} ${risk}.`);
  }
}
