// How a phone's request reaches the link (the connection) of the desktop that it is for. Requests and their results are
// plain data, so that in a cluster the phone and the desktop can be on different nodes. The links of computers that
// have joined (`../passthrough/`) are found in the same way, and kept apart from those of protocol v1.
import { sha256 } from "../../runtime/bytes.ts";
import type { Cancel } from "../../runtime/clock.ts";
import type { Connect } from "../reach/wire.ts";
import { CLOSE, type Decision, type Failure, type Filter, type Op, V1Error } from "../wire.ts";
import type { RecordEvents } from "./records.ts";

/** What can be asked of a desktop's link. Each comment says which items the request's {@link Reader} gets. */
export type Request =
  /** One "value", or for a stream "open" and then each "chunk". `args` is in JSON. */
  | { kind: "call"; op: Op; args: string }
  /** "open", and then each event under its topic. With `resumes`, it also gets the asks that are already open. */
  | { kind: "sub"; id: string; topics: string[]; filter: Filter; resumes?: boolean }
  /** One "value": the open asks. */
  | { kind: "asks" }
  /** One "value": how many calls are in progress. */
  | { kind: "load" }
  /** Nothing but the end. */
  | { kind: "decide"; askId: string; decision: Decision }
  /** Of a computer. Nothing, and an end only if the link is lost. */
  | { kind: "connect" } & Omit<Connect, "t">
  /** Of a computer. One "value": the thumbprint of its ACME account. */
  | { kind: "account" };

/** Where a node takes connections from other nodes. Without `host`, at the address from which it reaches Redis. */
export interface NodeAddress {
  host?: string | undefined;
  port: number;
}

/** Receives a request's results: its items in order with none missing, and then one `end`, unless it cancels first. */
export interface Reader {
  /** The JSON is made once, however many phones get it. */
  item(name: string, json: string): void;
  end(failure?: Failure): void;
}

/** A desktop's connection, to this node or to another. */
export interface Link {
  /** For a computer that has joined, its {@link computerId}. */
  readonly desktopId: string;
  readonly connectedAt: number;
  /** The {@link askKey} of each open ask. */
  readonly askKeys: readonly string[];
  /** Throws a {@link V1Error} if it refuses. */
  open(request: Request, reader: Reader): Cancel;
  /** Present only on the node that holds the socket. */
  close?(code: number, reason: string): void;
}

export interface LocalLink extends Required<Link> {
  readonly ended: AbortSignal;
  onAsksChange(): void;
}

export interface Handshake {
  /** Called when the link becomes the desktop's, before any request reaches it. */
  welcome(): void;
  /** Closes the link if its token or its desktop has been deleted. */
  recheck(): Promise<void>;
}

type Watcher = (desktopId: string, connected: boolean) => void;

const OFFLINE = new V1Error("device_offline", "The desktop is not connected").failure;
export const LINK_LOST = new V1Error("link_lost", "The link to the desktop broke. A request may have taken effect")
  .failure;
export const REMOVED = [CLOSE.protocol, "this desktop was removed"] as const;
const ANY_DESKTOP = "";

/** The id of a computer's link. No desktop's id has a slash. */
export function computerId(label: string): string {
  return `/${label}`;
}

export function isComputerId(id: string): boolean {
  return id.startsWith(computerId(""));
}

export function isOffline(failure: Failure | undefined): boolean {
  return failure?.code === OFFLINE.code || failure?.code === LINK_LOST.code;
}

/**
 * A short key for an ask's id, for the lists that are sent to every node. A desktop chooses its ids, and can make
 * them of any length.
 */
export function askKey(askId: string): string {
  return /^[\w-]{1,40}$/.test(askId) ? askId : `#${sha256(askId)}`;
}

/** Knows the current link of each desktop. This class covers one process, and `ClusterRouting` adds the other nodes. */
export class Routing {
  /** Set once a relay with a domain listens. */
  ownAddress: NodeAddress | undefined;
  readonly #links = new Map<string, Link>();
  readonly #computers = new Map<string, Link>();
  /** Indexed by desktop id, so that when many desktops reconnect at once, each does not go through every phone. */
  readonly #watchers = new Map<string, Set<Watcher>>();
  protected localWatchers = 0;

  constructor(recordEvents: RecordEvents) {
    recordEvents.on("deleted", (kind, id) => {
      if (kind === "desktop") this.#links.get(id)?.close?.(...REMOVED);
      const computer = kind === "label" && this.#computers.get(computerId(id));
      if (!computer) return;
      computer.close?.(CLOSE.unauthorized, "this label was revoked");
      this.remove(computer);
    });
  }

  /** By desktop id. */
  get links(): ReadonlyMap<string, Link> {
    return this.#links;
  }

  /** This node's id in its cluster. */
  get node(): string {
    return "";
  }

  /** The address of another node. */
  nodeAddress(_node: string): Promise<{ host: string; port: number } | undefined> {
    return Promise.resolve(undefined);
  }

  /** The number of watchers on all nodes. Each events socket has one watcher. */
  get allWatchers(): number {
    return this.localWatchers;
  }

  /** Makes this the desktop's one link, until it ends. An older link is closed with 4001. */
  attach(link: LocalLink, { welcome }: Handshake): Promise<void> {
    link.ended.addEventListener("abort", () => this.remove(link));
    welcome();
    if (!link.ended.aborted) this.add(link);
    return Promise.resolve();
  }

  /** A refusal goes to the reader, perhaps before this returns. */
  open(desktopId: string, request: Request, reader: Reader): Cancel {
    return openOn(this.#links.get(desktopId), request, reader);
  }

  hasComputer(label: string): boolean {
    return this.#computers.has(computerId(label));
  }

  openComputer(label: string, request: Request, reader: Reader): Cancel {
    return openOn(this.#computers.get(computerId(label)), request, reader);
  }

  /** The thumbprint of a computer's ACME account, if it is connected. */
  accountOf(label: string): Promise<string | undefined> {
    return new Promise((resolve) => {
      const reader: Reader = { item: (_, json) => resolve(JSON.parse(json)), end: () => resolve(undefined) };
      this.openComputer(label, { kind: "account" }, reader);
    });
  }

  /** Calls `watcher` when one of these desktops connects or disconnects. Without `desktopIds`, any desktop. */
  watch(desktopIds: string[] | undefined, watcher: Watcher): Cancel {
    const ids = desktopIds ?? [ANY_DESKTOP];
    for (const id of ids) this.#watchers.getOrInsert(id, new Set()).add(watcher);
    this.localWatchers++;
    return () => {
      this.localWatchers--;
      for (const id of ids) {
        const watchers = this.#watchers.get(id);
        if (watchers?.delete(watcher) && watchers.size === 0) this.#watchers.delete(id);
      }
    };
  }

  /** A desktop's link or a computer's. */
  protected linkOf(id: string): Link | undefined {
    return this.#tableOf(id).get(id);
  }

  protected allLinks(): Link[] {
    return [...this.#links.values(), ...this.#computers.values()];
  }

  protected add(link: Link): void {
    this.replace(link.desktopId);
    this.#tableOf(link.desktopId).set(link.desktopId, link);
    this.#notifyWatchers(link.desktopId, true);
  }

  protected replace(desktopId: string): void {
    const old = this.linkOf(desktopId);
    old?.close?.(CLOSE.replaced, "replaced by a newer connection");
    if (old) this.remove(old);
  }

  protected remove(link: Link): void {
    if (this.linkOf(link.desktopId) !== link) return;
    this.#tableOf(link.desktopId).delete(link.desktopId);
    this.#notifyWatchers(link.desktopId, false);
  }

  #tableOf(id: string): Map<string, Link> {
    return isComputerId(id) ? this.#computers : this.#links;
  }

  #notifyWatchers(desktopId: string, connected: boolean): void {
    if (isComputerId(desktopId)) return;
    for (const id of [desktopId, ANY_DESKTOP]) this.#watchers.get(id)?.forEach((watch) => watch(desktopId, connected));
  }
}

export function openOn(link: Link | undefined, request: Request, reader: Reader): Cancel {
  try {
    if (link) return link.open(request, reader);
    reader.end(OFFLINE);
  } catch (error) {
    if (!(error instanceof V1Error)) throw error;
    reader.end(error.failure);
  }
  return () => {};
}

/** Makes a request that has at most one item, and returns that item's JSON. `signal` aborts with a {@link V1Error}. */
export function requestOnce(
  routing: Routing,
  request: Request,
  { desktopId, signal }: { desktopId: string; signal?: AbortSignal },
): Promise<string> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let value = "null";
    const cancel = routing.open(desktopId, request, {
      item: (_, json) => value = json,
      end: (failure) => failure ? reject(V1Error.from(failure)) : resolve(value),
    });
    signal?.addEventListener("abort", () => {
      cancel();
      reject(signal.reason);
    });
  });
}
