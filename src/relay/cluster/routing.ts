import { type Cancel, SECOND, systemClock } from "../../runtime/clock.ts";
import type { RelayContext } from "../server/context.ts";
import { UNAVAILABLE } from "../server/records.ts";
import {
  type Handshake,
  type Link,
  openOn,
  type OwnLink,
  type Reader,
  REMOVED,
  type Request,
  Routing,
} from "../server/routing.ts";
import { TRY_AGAIN } from "../wire.ts";
import type { Cluster } from "./cluster.ts";
import type { Member } from "./membership.ts";
import { Peers } from "./peers.ts";
import type { Bulletin } from "./scripts.ts";

/** Desktops sit out a restart of Redis. After this the fault may be this node's alone, and they try another. */
const OUTAGE_GRACE_MS = 30 * SECOND;
/** So that a beat never waits behind all of a node's links. */
const CLAIMS_AT_ONCE = 100;
/** A report lists all of a link's asks, to every node. So with this many, it waits for more changes. */
const MANY_ASKS = { count: 32, waitMs: SECOND / 4 };

type Context = Pick<RelayContext, "recordEvents" | "metrics" | "clock" | "log">;
type LinkBulletin = Extract<Bulletin, { type: "link" }>;

interface Own {
  link: OwnLink;
  handshake: Handshake;
  /** Of its claim. Each membership makes a new one. */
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

  constructor(bulletin: LinkBulletin, peers: Peers) {
    this.id = bulletin.id;
    this.node = bulletin.node;
    this.desktopId = bulletin.desktopId;
    this.connectedAt = bulletin.connectedAt;
    this.askKeys = bulletin.askKeys;
    this.#peers = peers;
  }

  open(request: Request, reader: Reader): Cancel {
    return this.#peers.callerTo(this.node).open(this, request, reader);
  }
}

/** The links of all nodes, as the bulletins tell them. A desktop is with the link that claimed it last. */
export class ClusterRouting extends Routing implements Member {
  readonly #cluster: Cluster;
  readonly #context: Context;
  readonly #peers: Peers;
  /** By the id of their claim. */
  readonly #own = new Map<string, Own>();
  /** By node. */
  readonly #otherWatchers = new Map<string, number>();
  #claims = 0;
  #cancelGrace: Cancel | undefined;

  constructor(cluster: Cluster, context: Context) {
    super(context.recordEvents);
    this.#cluster = cluster;
    this.#context = context;
    this.#peers = new Peers(cluster, {
      ...context,
      openOwn: (desktopId, request, reader) => {
        const link = this.links.get(desktopId);
        return openOn(link instanceof RemoteLink ? undefined : link, request, reader);
      },
    });
    // After the other listeners, so that the phones have gone and are not told that every desktop has.
    context.recordEvents.on("outage", () => queueMicrotask(() => this.#lose()));
    context.recordEvents.on("recovered", () => this.#recover());
  }

  override get allWatchers(): number {
    return this.#otherWatchers.values().reduce((sum, count) => sum + count, this.ownWatchers);
  }

  override async attach(link: OwnLink, handshake: Handshake): Promise<void> {
    const own = { link, handshake, id: "", isWelcomed: false, isReportDue: false };
    link.onAsksChange = () => this.#report(own);
    link.over.addEventListener("abort", () => {
      this.#own.delete(own.id);
      if (this.#own.size === 0) this.#endGrace();
      this.remove(link);
      this.#report(own);
    });
    await this.#claim(own, { yields: false });
  }

  watchers(): number {
    return this.ownWatchers;
  }

  receive(message: string): void {
    this.#peers.receive(message);
  }

  hear(bulletin: Bulletin): void {
    switch (bulletin.type) {
      case "beat":
        if (bulletin.node === this.#cluster.node) return this.#peers.probe();
        return void this.#otherWatchers.set(bulletin.node, bulletin.watchers);
      case "gone":
        this.#otherWatchers.delete(bulletin.node);
        this.#peers.drop(bulletin.node);
        for (const link of this.links.values()) {
          if (link instanceof RemoteLink && link.node === bulletin.node) this.remove(link);
        }
        return;
      case "link":
        return this.#link(bulletin);
      case "unlink": {
        const link = this.links.get(bulletin.desktopId);
        if (link instanceof RemoteLink && link.id === bulletin.id) this.remove(link);
        return;
      }
      case "deleted":
        // Also a link that is about to make its claim.
        for (const { link } of bulletin.kind === "desktop" ? this.#own.values() : []) {
          if (link.desktopId === bulletin.id) link.close(...REMOVED);
        }
        this.#context.recordEvents.emit("deleted", bulletin.kind, bulletin.id);
    }
  }

  #link(bulletin: LinkBulletin): void {
    const old = this.links.get(bulletin.desktopId);
    if (old instanceof RemoteLink && old.id === bulletin.id) return void (old.askKeys = bulletin.askKeys);
    const own = this.#own.get(bulletin.id);
    if (own && own.link === old) return;
    if (own && !own.isWelcomed) {
      own.isWelcomed = true;
      own.handshake.welcome();
    }
    this.#peers.endSubscriptions(bulletin.desktopId);
    if (bulletin.node !== this.#cluster.node) this.add(new RemoteLink(bulletin, this.#peers));
    else if (own && !own.link.over.aborted) this.add(own.link);
    // It has ended since it made its claim, which has still cost the older link its place.
    else this.replace(bulletin.desktopId);
  }

  async #claim(own: Own, { yields }: { yields: boolean }): Promise<void> {
    const { node, run } = this.#cluster;
    if (own.link.over.aborted) return;
    this.#own.delete(own.id);
    this.#own.set(own.id = `${node}/${++this.#claims}`, own);
    await run("claim", [node, own.link.desktopId, own.id, this.#bulletinOf(own), yields]);
  }

  /** Once for a burst, and ahead of the events that tell phones of it. If it fails, the next claim has it all. */
  #report(own: Own): void {
    if (own.isReportDue) return;
    own.isReportDue = true;
    const report = () => {
      const { node, run } = this.#cluster;
      const { id, link: { desktopId, over } } = own;
      own.isReportDue = false;
      run("report", [node, desktopId, id, this.#bulletinOf(own), over.aborted]).catch(() => {});
    };
    if (own.link.askKeys.length > MANY_ASKS.count) systemClock.after(MANY_ASKS.waitMs, report);
    else queueMicrotask(report);
  }

  #bulletinOf({ id, link: { desktopId, connectedAt, askKeys, over } }: Own): string {
    const bulletin: Bulletin = over.aborted
      ? { type: "unlink", id, desktopId }
      : { type: "link", node: this.#cluster.node, id, desktopId, connectedAt, askKeys };
    return JSON.stringify(bulletin);
  }

  #lose(): void {
    this.#peers.drop();
    this.#otherWatchers.clear();
    for (const link of this.links.values()) this.remove(link);
    if (this.#own.size === 0) return;
    this.#cancelGrace ??= this.#context.clock.after(OUTAGE_GRACE_MS, () => {
      for (const { link } of this.#own.values()) link.close(TRY_AGAIN, "the relay cannot reach its Redis");
    });
  }

  #endGrace(): void {
    this.#cancelGrace?.();
    this.#cancelGrace = undefined;
  }

  /** A link that has been replaced meanwhile is not told 4001: if Redis went back in time, it is the newer one. */
  async #recover(): Promise<void> {
    const { node } = this.#cluster;
    const waiting = [...this.#own.values()];
    this.#endGrace();
    const claimAgain = async (own: Own) => {
      try {
        await own.handshake.recheck();
        await this.#claim(own, { yields: true });
      } catch (error) {
        if (error === UNAVAILABLE) return;
      }
      if (this.links.get(own.link.desktopId) !== own.link) own.link.close(TRY_AGAIN, "this link could not be resumed");
    };
    // Another outage starts this over.
    while (waiting.length > 0 && node === this.#cluster.node) {
      await Promise.all(waiting.splice(0, CLAIMS_AT_ONCE).map(claimAgain));
    }
  }
}
