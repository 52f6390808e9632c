import { Redis } from "ioredis";
import { isIP } from "node:net";
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, every, SECOND, systemClock } from "../../runtime/clock.ts";
import { UNAVAILABLE } from "../server/records.ts";
import { type Bulletin, BULLETINS, channelOf, luaScripts, type Results, type Script } from "./scripts.ts";

/** Leases run on Redis's own clock, so these are in real time. A dead node is noticed within their sum. */
const BEAT_MS = SECOND / 2;
const LEASE_MS = 4 * SECOND;
/** A node that has not heard from Redis for this long asks it about every token. */
export const CURRENT_MS = SECOND;

export interface RedisAddress {
  host: string;
  port: number;
  db: number;
  isTls: boolean;
  username?: string;
  password?: string;
}

export interface Member {
  /** For the next beat. */
  watchers(): number;
  /** After a join the links come first, as if they had just been made. */
  hear(bulletin: Bulletin): void;
  /** From another node. */
  receive(message: string): void;
}

type Argument = string | number | boolean;
type Scripted = Redis & Record<`run_${Script}`, (args: Argument[]) => Promise<[number, never]>>;

/**
 * One unbroken stretch in the cluster, under a node id of its own. It has heard every bulletin since it joined: any
 * doubt of that, and any error, ends it. No command is sent twice, or kept for later.
 */
export class Membership {
  readonly node = randomHex(8);
  readonly #db: number;
  readonly #member: Member;
  readonly #over = new AbortController();
  readonly #commands: Scripted;
  readonly #subscriber: Redis;
  /** Bulletins wait here until the join has returned. */
  #early: string[] | undefined = [];
  #serial = 0;
  /** Every bulletin from before this time has been heard. */
  #heardUpTo = -Infinity;
  /** Replies that are ahead of the bulletins, in order. */
  readonly #ahead: { serial: number; resolve(): void }[] = [];
  #cancelDeadline: Cancel | undefined;

  constructor(address: RedisAddress, member: Member) {
    this.#db = address.db;
    this.#member = member;
    this.#commands = this.#client(address) as Scripted;
    this.#subscriber = this.#client(address);
    for (const [name, lua] of luaScripts(address.db)) {
      this.#commands.defineCommand(`run_${name}`, { lua, numberOfKeys: 0 });
    }
    this.#subscriber.on("message", (channel, message) => {
      if (this.over.aborted) return;
      try {
        if (channel.endsWith(BULLETINS)) this.#hear(message);
        else member.receive(message);
      } catch (error) {
        this.end(error);
      }
    });
  }

  /** Aborts with the cause. */
  get over(): AbortSignal {
    return this.#over.signal;
  }

  /** Whether it has heard every bulletin that is older than {@link CURRENT_MS}. */
  get isCurrent(): boolean {
    return !this.over.aborted && performance.now() - this.#heardUpTo < CURRENT_MS;
  }

  /** `before` is this process's last node id, which is retired. Tells whether Redis had been used by a relay. */
  async join(before: string): Promise<{ wasEmpty: boolean } | undefined> {
    this.#renewDeadline();
    try {
      await Promise.all([this.#commands.connect(), this.#subscriber.connect()]);
      await this.#subscriber.subscribe(channelOf(this.#db, BULLETINS), channelOf(this.#db, this.node));
      const [serial, result] = await this.#commands.run_join([this.node, LEASE_MS, before]);
      const [format, links]: Results["join"] = result;
      this.over.throwIfAborted();
      const early = this.#early?.filter((text) => parseInt(text) > serial) ?? [];
      [this.#early, this.#serial] = [undefined, serial];
      this.#renewDeadline();
      this.over.addEventListener("abort", every(systemClock, BEAT_MS, () => this.#beat()));
      for (const link of links) this.#member.hear(bulletinIn(link));
      for (const text of early) this.#hear(text);
      this.over.throwIfAborted();
      return { wasEmpty: format === 0 };
    } catch (error) {
      this.end(error);
    }
  }

  /** Resolves only when this node has heard every bulletin that came before the result. */
  async run<S extends Script>(script: S, args: Argument[]): Promise<Results[S]> {
    if (this.#early || this.over.aborted) throw UNAVAILABLE;
    try {
      const sentAt = performance.now();
      const [serial, result] = await this.#commands[`run_${script}`](args);
      this.over.throwIfAborted();
      if (serial > this.#serial) await new Promise<void>((resolve) => this.#ahead.push({ serial, resolve }));
      this.over.throwIfAborted();
      this.#heardUpTo = sentAt;
      return result;
    } catch (error) {
      this.end(error);
      throw UNAVAILABLE;
    }
  }

  /** Tells `onUnheard` if that node is not listening. */
  send(node: string, message: string, onUnheard: () => void): void {
    this.#commands.publish(channelOf(this.#db, node), message)
      .then((listeners) => listeners === 0 && onUnheard(), (error) => this.end(error));
  }

  /** What `INFO` says. Empty if that is not allowed. */
  info(): Promise<string> {
    return this.#commands.info().catch(() => "");
  }

  /** After Redis has taken all that was sent. */
  async leave(): Promise<void> {
    await this.#commands.ping().catch(() => {});
    this.end(new Error("The node has stopped"));
  }

  end(cause: unknown): void {
    if (this.over.aborted) return;
    this.#cancelDeadline?.();
    this.#over.abort(cause);
    for (const client of [this.#commands, this.#subscriber]) client.disconnect();
    for (const { resolve } of this.#ahead.splice(0)) resolve();
  }

  #client({ isTls, ...address }: RedisAddress): Redis {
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

  #hear(text: string): void {
    if (this.#early) return void this.#early.push(text);
    const serial = parseInt(text);
    // The join's reply can overtake the bulletins that it includes.
    if (serial <= this.#serial) return;
    if (serial !== ++this.#serial) throw new GapError("Messages from it were lost");
    const bulletin = bulletinIn(text);
    if (bulletin.type === "beat" && bulletin.node === this.node) this.#renewDeadline();
    this.#member.hear(bulletin);
    while ((this.#ahead[0]?.serial ?? Infinity) <= serial) this.#ahead.shift()?.resolve();
  }

  #beat(): void {
    const bulletin: Bulletin = { type: "beat", node: this.node, watchers: this.#member.watchers() };
    this.run("beat", [this.node, LEASE_MS, JSON.stringify(bulletin)]).catch(() => {});
  }

  /** Hearing its own beat shows that both connections work. */
  #renewDeadline(): void {
    this.#cancelDeadline?.();
    if (this.over.aborted) return;
    this.#cancelDeadline = systemClock.after(
      LEASE_MS,
      () => this.end(new Error(`No answer in ${LEASE_MS / SECOND} s`)),
    );
  }
}

export class GapError extends Error {}

function bulletinIn(text: string): Bulletin {
  return JSON.parse(text.slice(text.indexOf(" ")));
}
