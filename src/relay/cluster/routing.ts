// A cluster's `Routing`: knows which node each desktop is connected to, from the broadcasts that every node receives. A
// node claims a desktop in Redis when the desktop connects, and the link that claimed it last holds it.
import { setTimeout as sleep } from "node:timers/promises";
import { type Cancel, SECOND, systemClock } from "../../runtime/clock.ts";
import type { RelayContext } from "../server/context.ts";
import { UNAVAILABLE } from "../server/records.ts";
import {
  type Handshake,
  isComputerId,
  type Link,
  type LocalLink,
  openOn,
  type Reader,
  REMOVED,
  type Request,
  Routing,
} from "../server/routing.ts";
import { TRY_AGAIN } from "../wire.ts";
import type { Cluster } from "./cluster.ts";
import { type ClusterListener, MAX_STALE_MS } from "./membership.ts";
import { Peers } from "./peers.ts";
import type { Broadcast } from "./scripts.ts";

/**
 * Desktops stay connected for this long in an outage, which covers a restart of Redis. After that the fault may be this
 * node's alone, so their links are closed and they can try another node.
 */
const OUTAGE_GRACE_MS = 30 * SECOND;
/** After an outage, links are claimed again in batches, so that a heartbeat never waits behind all of the claims. */
const CLAIMS_AT_ONCE = 100;
/**
 * A report sends the keys of all of a link's asks to every node. With more than `count` asks that is costly, so the
 * report waits `waitMs` to gather more changes.
 */
const MANY_ASKS = { count: 32, waitMs: SECOND / 4 };

type Context = Pick<RelayContext, "recordEvents" | "metrics" | "clock" | "log">;
type LinkBroadcast = Extract<Broadcast, { type: "link" | "computer" }>;

interface Claim {
  link: LocalLink;
  handshake: Handshake;
  /** The link's id in Redis. The link gets a new id each time that it is claimed again after an outage. */
  id: string;
  isWelcomed: boolean;
  isReportDue: boolean;
}

/** A desktop on another node. */
class RemoteLink implements Link {
  readonly id: string;
  readonly node: string;
  readonly desktopId: string;
  readonly connectedAt: number;
  askKeys: readonly string[];
  readonly #peers: Peers;

  constructor(broadcast: LinkBroadcast, peers: Peers) {
    this.id = broadcast.id;
    this.node = broadcast.node;
    this.desktopId = broadcast.desktopId;
    this.connectedAt = broadcast.connectedAt;
    this.askKeys = broadcast.askKeys;
    this.#peers = peers;
  }

  open(request: Request, reader: Reader): Cancel {
    return this.#peers.callerTo(this.node).open(this, request, reader);
  }
}

export class ClusterRouting extends Routing implements ClusterListener {
  readonly #cluster: Cluster;
  readonly #context: Context;
  readonly #peers: Peers;
  /** The claims of this node's own links, by id. */
  readonly #claims = new Map<string, Claim>();
  /** The latest heartbeat of each other node, by node id. */
  readonly #otherNodes = new Map<string, Extract<Broadcast, { type: "beat" }>>();
  #claimCount = 0;
  #cancelGrace: Cancel | undefined;

  constructor(cluster: Cluster, context: Context) {
    super(context.recordEvents);
    this.#cluster = cluster;
    this.#context = context;
    this.#peers = new Peers(cluster, {
      ...context,
      openLocal: (desktopId, request, reader) => {
        const link = this.linkOf(desktopId);
        return openOn(link instanceof RemoteLink ? undefined : link, request, reader);
      },
    });
    // Deferred until the other listeners have disconnected the phones, which would otherwise be told that every desktop
    // has gone offline.
    context.recordEvents.on("outage", () => queueMicrotask(() => this.#onOutage()));
    context.recordEvents.on("recovered", () => this.#onRecovered());
  }

  override get allWatchers(): number {
    return this.#otherNodes.values().reduce((sum, { watchers }) => sum + watchers, this.localWatchers);
  }

  override get node(): string {
    return this.#cluster.node;
  }

  override async nodeAddress(node: string): Promise<{ host: string; port: number } | undefined> {
    const find = () => this.#otherNodes.get(node)?.address;
    // One of the two nodes may have only just started, and the heartbeat with the address is then still to come.
    return find() ?? await sleep(MAX_STALE_MS).then(find);
  }

  override async attach(link: LocalLink, handshake: Handshake): Promise<void> {
    const claim = { link, handshake, id: "", isWelcomed: false, isReportDue: false };
    link.onAsksChange = () => this.#report(claim);
    link.ended.addEventListener("abort", () => {
      this.#claims.delete(claim.id);
      if (this.#claims.size === 0) this.#endGrace();
      this.remove(link);
      this.#report(claim);
    });
    await this.#claim(claim, { onlyIfFree: false });
  }

  watcherCount(): number {
    return this.localWatchers;
  }

  onMessage(message: string): void {
    this.#peers.onMessage(message);
  }

  onBroadcast(broadcast: Broadcast): void {
    switch (broadcast.type) {
      case "beat":
        if (broadcast.node === this.#cluster.node) return this.#peers.probe();
        return void this.#otherNodes.set(broadcast.node, broadcast);
      case "gone":
        this.#otherNodes.delete(broadcast.node);
        this.#peers.drop(broadcast.node);
        for (const link of this.allLinks()) {
          if (link instanceof RemoteLink && link.node === broadcast.node) this.remove(link);
        }
        return;
      case "link":
      case "computer":
        return this.#onLinkBroadcast(broadcast);
      case "unlink": {
        const link = this.linkOf(broadcast.desktopId);
        if (link instanceof RemoteLink && link.id === broadcast.id) this.remove(link);
        return;
      }
      case "deleted":
        // Goes through the claims, so as to close even a link that is not in `links` yet.
        for (const { link } of broadcast.kind === "desktop" ? this.#claims.values() : []) {
          if (link.desktopId === broadcast.id) link.close(...REMOVED);
        }
        this.#context.recordEvents.emit("deleted", broadcast.kind, broadcast.id);
    }
  }

  #onLinkBroadcast(broadcast: LinkBroadcast): void {
    const old = this.linkOf(broadcast.desktopId);
    if (old instanceof RemoteLink && old.id === broadcast.id) return void (old.askKeys = broadcast.askKeys);
    const claim = this.#claims.get(broadcast.id);
    if (claim && claim.link === old) return;
    if (claim && !claim.isWelcomed) {
      claim.isWelcomed = true;
      claim.handshake.welcome();
    }
    this.#peers.endSubscriptions(broadcast.desktopId);
    if (broadcast.node !== this.#cluster.node) this.add(new RemoteLink(broadcast, this.#peers));
    else if (claim && !claim.link.ended.aborted) this.add(claim.link);
    // Our link has ended since it made its claim, but the claim has still displaced the older link.
    else this.replace(broadcast.desktopId);
  }

  async #claim(claim: Claim, { onlyIfFree }: { onlyIfFree: boolean }): Promise<void> {
    const { node, run } = this.#cluster;
    if (claim.link.ended.aborted) return;
    this.#claims.delete(claim.id);
    this.#claims.set(claim.id = `${node}/${++this.#claimCount}`, claim);
    await run("claim", [node, claim.link.desktopId, claim.id, this.#broadcastOf(claim), onlyIfFree]);
  }

  /**
   * Tells all nodes that the link's asks have changed, or that the link has ended. A burst of changes makes one report,
   * which (short of `MANY_ASKS`) goes out ahead of the events that tell phones of them. A failure is ignored: it means
   * an outage, and the claim after that carries the whole state.
   */
  #report(claim: Claim): void {
    if (claim.isReportDue) return;
    claim.isReportDue = true;
    const report = () => {
      const { node, run } = this.#cluster;
      const { id, link: { desktopId, ended } } = claim;
      claim.isReportDue = false;
      run("report", [node, desktopId, id, this.#broadcastOf(claim), ended.aborted]).catch(() => {});
    };
    if (claim.link.askKeys.length > MANY_ASKS.count) systemClock.after(MANY_ASKS.waitMs, report);
    else queueMicrotask(report);
  }

  #broadcastOf({ id, link: { desktopId, connectedAt, askKeys, ended } }: Claim): string {
    const type = isComputerId(desktopId) ? "computer" : "link";
    const broadcast: Broadcast = ended.aborted
      ? { type: "unlink", id, desktopId }
      : { type, node: this.#cluster.node, id, desktopId, connectedAt, askKeys };
    return JSON.stringify(broadcast);
  }

  #onOutage(): void {
    this.#peers.drop();
    this.#otherNodes.clear();
    for (const link of this.allLinks()) this.remove(link);
    if (this.#claims.size === 0) return;
    this.#cancelGrace ??= this.#context.clock.after(OUTAGE_GRACE_MS, () => {
      for (const { link } of this.#claims.values()) link.close(TRY_AGAIN, "the relay cannot reach its Redis");
    });
  }

  #endGrace(): void {
    this.#cancelGrace?.();
    this.#cancelGrace = undefined;
  }

  /**
   * Claims this node's links again after an outage. A link whose desktop now has another link is closed with "try
   * again", not with 4001, which would stop its connector for good: if Redis went back in time, ours is the newer link.
   */
  async #onRecovered(): Promise<void> {
    const { node } = this.#cluster;
    const waiting = [...this.#claims.values()];
    this.#endGrace();
    const claimAgain = async (claim: Claim) => {
      try {
        await claim.handshake.recheck();
        await this.#claim(claim, { onlyIfFree: true });
      } catch (error) {
        if (error === UNAVAILABLE) return;
      }
      if (this.linkOf(claim.link.desktopId) !== claim.link) {
        claim.link.close(TRY_AGAIN, "this link could not be resumed");
      }
    };
    // Another outage changes the node id, and its recovery starts again with all the links.
    while (waiting.length > 0 && node === this.#cluster.node) {
      await Promise.all(waiting.splice(0, CLAIMS_AT_ONCE).map(claimAgain));
    }
  }
}
