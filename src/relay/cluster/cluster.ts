import { SECOND, systemClock } from "../../runtime/clock.ts";
import { ReconnectLoop } from "../../runtime/reconnect.ts";
import { messageOf } from "../../runtime/text.ts";
import type { RelayContext } from "../server/context.ts";
import { UNAVAILABLE } from "../server/records.ts";
import { GapError, type Member, Membership, type RedisAddress } from "./membership.ts";

const RETRY = { firstMs: SECOND / 10, maxMs: SECOND };
/** Redis's own words for what no retry will mend. */
const REFUSAL = /^(NOAUTH|WRONGPASS|NOPERM|DENIED|ERR) /;
/** All that comes of speaking TLS to a plain port, or the other way round. */
const SILENCE = /ECONNRESET|closed the connection|No answer/;

const RISKS: [RegExp, string][] = [
  [/^aof_enabled:0/m, "has no append-only file, so a crash would undo pairings and revocations. Set `appendonly yes`"],
  [/^maxmemory_policy:allkeys/m, "may evict the relay's records. Set `maxmemory-policy noeviction`"],
];

type Context = Pick<RelayContext, "recordEvents" | "metrics" | "log">;

/** This process's place in the cluster. It joins again, as a new node, whenever its membership ends. */
export class Cluster {
  /** For messages. It has no password. */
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

  get isCurrent(): boolean {
    return this.#membership?.isCurrent ?? false;
  }

  /** If `mayWait`, a Redis that is only out of reach is no error: it is an outage like any other. */
  async start(member: Member, { mayWait }: { mayWait: boolean }): Promise<void> {
    const membership = this.#membership = new Membership(this.#address, member);
    if (await membership.join("")) this.#lastJoinedAs = membership.node;
    const cause = membership.over.aborted ? this.#causeOf(membership) : undefined;
    if (cause !== undefined && (!mayWait || REFUSAL.test(cause))) throw new Error(`Cannot use ${this.name}: ${cause}`);
    this.#loop = new ReconnectLoop({ connect: () => this.#rejoin(member), backoff: RETRY, clock: systemClock });
    this.#keep(membership);
    if (mayWait) await this.#warnOfRisks(membership);
  }

  run: Membership["run"] = (script, args) => this.#membership?.run(script, args) ?? Promise.reject(UNAVAILABLE);

  send(node: string, message: string, onUnheard: () => void): void {
    this.#membership?.send(node, message, onUnheard);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#loop?.stop();
    await this.#membership?.leave();
  }

  #keep(membership: Membership): void {
    const { recordEvents, metrics, log } = this.#context;
    const lost = () => {
      if (this.#isStopped) return;
      const cause = this.#causeOf(membership);
      if (cause !== this.#lastCause) log.warn(`Refusing all requests until ${this.name} is back: ${cause}`);
      if (membership.over.reason instanceof GapError) metrics.overflow("gap");
      this.#lastCause = cause;
      recordEvents.emit("outage");
      this.#loop?.retry();
    };
    if (membership.over.aborted) lost();
    else membership.over.addEventListener("abort", lost);
  }

  async #rejoin(member: Member): Promise<void> {
    const { recordEvents, log } = this.#context;
    const membership = this.#membership = new Membership(this.#address, member);
    this.#keep(membership);
    const joined = await membership.join(this.#lastJoinedAs);
    if (!joined || membership.over.aborted) return;
    log.info(`${this.name} is back`);
    if (joined.wasEmpty && this.#lastJoinedAs) {
      log.warn(`${this.name} has lost the relay's records. Restore it from a backup.`);
    }
    [this.#lastJoinedAs, this.#lastCause] = [membership.node, undefined];
    this.#loop?.resetBackoff();
    recordEvents.emit("recovered");
    await this.#warnOfRisks(membership);
  }

  #causeOf({ over }: Membership): string {
    const cause = messageOf(over.reason);
    if (this.#lastJoinedAs || !SILENCE.test(cause)) return cause;
    return `${cause}. Use rediss:// if it serves TLS, and redis:// if it does not`;
  }

  async #warnOfRisks(membership: Membership): Promise<void> {
    const info = await membership.info();
    for (const [sign, risk] of RISKS) if (sign.test(info)) this.#context.log.warn(`${this.name} ${risk}.`);
  }
}
