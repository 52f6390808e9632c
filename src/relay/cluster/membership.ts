// A node's two connections to Redis, from joining the cluster until the first failure. They carry its scripts, its
// heartbeats, messages to and from other nodes, and the numbered broadcasts that tell every node of each change.
import { Redis } from "ioredis";
import { isIP } from "node:net";
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, every, SECOND, systemClock } from "../../runtime/clock.ts";
import { UNAVAILABLE } from "../server/records.ts";
import type { NodeAddress } from "../server/routing.ts";
import { type Broadcast, BROADCAST_CHANNEL, channelOf, luaScripts, type Results, type Script } from "./scripts.ts";

/**
 * Each heartbeat renews the node's lease, so a dead node is noticed within the sum of these two. Leases run on Redis's
 * own clock, which is why this file uses real time and not an injected clock.
 */
const HEARTBEAT_MS = SECOND / 2;
const LEASE_MS = 4 * SECOND;
/** A node that has had no reply from Redis for this long may have missed a revocation, so it asks about every token. */
export const MAX_STALE_MS = SECOND;

export interface RedisAddress {
  host: string;
  port: number;
  db: number;
  isTls: boolean;
  username?: string;
  password?: string;
}

export interface ClusterListener {
  /** How many events sockets this node has. The next heartbeat tells the other nodes. */
  watcherCount(): number;
  readonly ownAddress: NodeAddress | undefined;
  /** After a join, the existing desktop links are reported first, as if they had just been made. */
  onBroadcast(broadcast: Broadcast): void;
  /** A message that another node has sent to this node alone. */
  onMessage(message: string): void;
}

type Argument = string | number | boolean;
type Scripted = Redis & Record<`run_${Script}`, (args: Argument[]) => Promise<[number, never]>>;

/**
 * One unbroken period in the cluster, under a node id of its own. A membership has received every broadcast since it
 * joined: any doubt of that, and any error, ends it. No command is sent twice, or kept for later.
 */
export class Membership {
  readonly node = randomHex(8);
  readonly #db: number;
  readonly #listener: ClusterListener;
  readonly #ended = new AbortController();
  readonly #commands: Scripted;
  readonly #subscriber: Redis;
  /** Broadcasts wait here until the join has returned. Undefined after that. */
  #earlyBroadcasts: string[] | undefined = [];
  #serial = 0;
  /** Every broadcast from before this time has been received. */
  #upToDateAsOf = -Infinity;
  /** Script replies that wait for the broadcast numbered `serial` to arrive, in order. */
  readonly #waitingReplies: { serial: number; resolve(): void }[] = [];
  #cancelDeadline: Cancel | undefined;

  constructor(address: RedisAddress, listener: ClusterListener) {
    this.#db = address.db;
    this.#listener = listener;
    this.#commands = this.#createClient(address) as Scripted;
    this.#subscriber = this.#createClient(address);
    for (const [name, lua] of luaScripts(address.db)) {
      this.#commands.defineCommand(`run_${name}`, { lua, numberOfKeys: 0 });
    }
    this.#subscriber.on("message", (channel, message) => {
      if (this.ended.aborted) return;
      try {
        if (channel.endsWith(BROADCAST_CHANNEL)) this.#onBroadcast(message);
        else listener.onMessage(message);
      } catch (error) {
        this.end(error);
      }
    });
  }

  /** Aborts with the cause. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** Whether this node has received every broadcast that is older than {@link MAX_STALE_MS}. */
  get isUpToDate(): boolean {
    return !this.ended.aborted && performance.now() - this.#upToDateAsOf < MAX_STALE_MS;
  }

  /**
   * `previousNode` is this process's last node id, which is retired. `wasEmpty` means that no relay had used this
   * Redis. If the join fails, the result is undefined and `ended` has the cause.
   */
  async join(previousNode: string): Promise<{ wasEmpty: boolean } | undefined> {
    this.#renewDeadline();
    try {
      await Promise.all([this.#commands.connect(), this.#subscriber.connect()]);
      await this.#subscriber.subscribe(channelOf(this.#db, BROADCAST_CHANNEL), channelOf(this.#db, this.node));
      const [serial, result] = await this.#commands.run_join([this.node, LEASE_MS, previousNode]);
      const [format, links]: Results["join"] = result;
      this.ended.throwIfAborted();
      const early = this.#earlyBroadcasts?.filter((text) => parseInt(text) > serial) ?? [];
      [this.#earlyBroadcasts, this.#serial] = [undefined, serial];
      this.#renewDeadline();
      this.ended.addEventListener("abort", every(systemClock, HEARTBEAT_MS, () => this.#sendHeartbeat()));
      for (const link of links) this.#listener.onBroadcast(parseBroadcast(link));
      for (const text of early) this.#onBroadcast(text);
      this.ended.throwIfAborted();
      return { wasEmpty: format === 0 };
    } catch (error) {
      this.end(error);
    }
  }

  /**
   * Runs a Lua script. Replies and broadcasts come on different connections, so a reply can overtake a broadcast that
   * was sent before it. This resolves only when all such broadcasts have been handled.
   */
  async run<S extends Script>(script: S, args: Argument[]): Promise<Results[S]> {
    if (this.#earlyBroadcasts || this.ended.aborted) throw UNAVAILABLE;
    try {
      const sentAt = performance.now();
      const [serial, result] = await this.#commands[`run_${script}`](args);
      this.ended.throwIfAborted();
      if (serial > this.#serial) await new Promise<void>((resolve) => this.#waitingReplies.push({ serial, resolve }));
      this.ended.throwIfAborted();
      this.#upToDateAsOf = sentAt;
      return result;
    } catch (error) {
      this.end(error);
      throw UNAVAILABLE;
    }
  }

  /** Publishes a message to one node, and calls `onNoSubscriber` if that node is not listening. */
  send(node: string, message: string, onNoSubscriber: () => void): void {
    this.#commands.publish(channelOf(this.#db, node), message)
      .then((subscribers) => subscribers === 0 && onNoSubscriber(), (error) => this.end(error));
  }

  /** What `INFO` says. Empty if that is not allowed. */
  info(): Promise<string> {
    return this.#commands.info().catch(() => "");
  }

  /** Disconnects once Redis has read every command that was sent. */
  async leave(): Promise<void> {
    await this.#commands.ping().catch(() => {});
    this.end(new Error("The node has stopped"));
  }

  end(cause: unknown): void {
    if (this.ended.aborted) return;
    this.#cancelDeadline?.();
    this.#ended.abort(cause);
    for (const client of [this.#commands, this.#subscriber]) client.disconnect();
    for (const { resolve } of this.#waitingReplies.splice(0)) resolve();
  }

  #createClient({ isTls, ...address }: RedisAddress): Redis {
    return new Redis({
      ...address,
      ...isTls && { tls: isIP(address.host) ? {} : { servername: address.host } },
      protocol: 2,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      disconnectTimeout: 0,
    }).on("error", (error) => this.end(error)).on("close", () => this.end(new Error("It closed the connection")));
  }

  #onBroadcast(text: string): void {
    if (this.#earlyBroadcasts) return void this.#earlyBroadcasts.push(text);
    const serial = parseInt(text);
    // The join's reply already covers the broadcasts up to its serial, and some of those can arrive after it.
    if (serial <= this.#serial) return;
    if (serial !== ++this.#serial) throw new GapError("Messages from it were lost");
    const broadcast = parseBroadcast(text);
    if (broadcast.type === "beat" && broadcast.node === this.node) this.#renewDeadline();
    this.#listener.onBroadcast(broadcast);
    while ((this.#waitingReplies[0]?.serial ?? Infinity) <= serial) this.#waitingReplies.shift()?.resolve();
  }

  #sendHeartbeat(): void {
    const own = this.#listener.ownAddress;
    const address = own && { host: own.host ?? this.#commands.stream.localAddress ?? "", port: own.port };
    const broadcast: Broadcast = { type: "beat", node: this.node, watchers: this.#listener.watcherCount(), address };
    this.run("beat", [this.node, LEASE_MS, JSON.stringify(broadcast)]).catch(() => {});
  }

  /** Called when the node's own heartbeat comes back as a broadcast, which shows that both connections work. */
  #renewDeadline(): void {
    this.#cancelDeadline?.();
    if (this.ended.aborted) return;
    this.#cancelDeadline = systemClock.after(
      LEASE_MS,
      () => this.end(new Error(`No answer in ${LEASE_MS / SECOND} s`)),
    );
  }
}

export class GapError extends Error {}

function parseBroadcast(text: string): Broadcast {
  return JSON.parse(text.slice(text.indexOf(" ")));
}
