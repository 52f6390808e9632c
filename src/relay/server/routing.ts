// How the phone's side of a relay reaches the desktop's side. All that passes is plain data, so that the two sides need
// not be in one process.
import { sha256 } from "../../runtime/bytes.ts";
import type { Cancel } from "../../runtime/clock.ts";
import { CLOSE, type Decision, type Failure, type Filter, type Op, V1Error } from "../wire.ts";
import type { RecordEvents } from "./records.ts";

/** The comments say what the reader is given. */
export type Request =
  /** One "value", or for a stream "open" and then each "chunk". `args` is in JSON. */
  | { kind: "call"; op: Op; args: string }
  /** "open", and then each event under its topic. One that `resumes` also gets the asks that were ahead of it. */
  | { kind: "sub"; id: string; topics: string[]; filter: Filter; resumes?: boolean }
  /** One "value": the open asks. */
  | { kind: "asks" }
  /** One "value": how many calls are in progress. */
  | { kind: "load" }
  /** Nothing but the end. */
  | { kind: "decide"; askId: string; decision: Decision };

/** Gets items in order and none missing, and then one end, unless it cancels first. */
export interface Reader {
  /** The JSON is made once, however many phones get it. */
  item(name: string, json: string): void;
  end(failure?: Failure): void;
}

/** A desktop's connection, to this node or to another. */
export interface Link {
  readonly desktopId: string;
  readonly connectedAt: number;
  /** The {@link askKey} of each open ask. */
  readonly askKeys: readonly string[];
  /** Throws a {@link V1Error} if it refuses. */
  open(request: Request, reader: Reader): Cancel;
  /** Only the node that holds the socket can. */
  close?(code: number, reason: string): void;
}

export interface OwnLink extends Required<Link> {
  readonly over: AbortSignal;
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

export function isAway(failure: Failure | undefined): boolean {
  return failure?.code === OFFLINE.code || failure?.code === LINK_LOST.code;
}

/** Stands for an ask where every node can see it. A desktop chooses its ids, and can make them of any length. */
export function askKey(askId: string): string {
  return /^[\w-]{1,40}$/.test(askId) ? askId : `#${sha256(askId)}`;
}

/** Which link is each desktop's. By itself it knows those of this process. */
export class Routing {
  readonly #links = new Map<string, Link>();
  /** By desktop id, so that a storm of links does not visit every phone for each. */
  readonly #watchers = new Map<string, Set<Watcher>>();
  protected ownWatchers = 0;

  constructor(recordEvents: RecordEvents) {
    recordEvents.on("deleted", (kind, id) => {
      if (kind === "desktop") this.#links.get(id)?.close?.(...REMOVED);
    });
  }

  /** By desktop id. */
  get links(): ReadonlyMap<string, Link> {
    return this.#links;
  }

  /** On all nodes. Each events socket is one. */
  get allWatchers(): number {
    return this.ownWatchers;
  }

  /** Makes this the desktop's one link, until it is over. An older one is closed with 4001. */
  attach(link: OwnLink, { welcome }: Handshake): Promise<void> {
    link.over.addEventListener("abort", () => this.remove(link));
    welcome();
    if (!link.over.aborted) this.add(link);
    return Promise.resolve();
  }

  /** A refusal goes to the reader, perhaps before this returns. */
  open(desktopId: string, request: Request, reader: Reader): Cancel {
    return openOn(this.#links.get(desktopId), request, reader);
  }

  /** Without `desktopIds`, it hears of all. */
  watch(desktopIds: string[] | undefined, watcher: Watcher): Cancel {
    const ids = desktopIds ?? [ANY_DESKTOP];
    for (const id of ids) this.#watchers.getOrInsert(id, new Set()).add(watcher);
    this.ownWatchers++;
    return () => {
      this.ownWatchers--;
      for (const id of ids) {
        const watchers = this.#watchers.get(id);
        if (watchers?.delete(watcher) && watchers.size === 0) this.#watchers.delete(id);
      }
    };
  }

  protected add(link: Link): void {
    this.replace(link.desktopId);
    this.#links.set(link.desktopId, link);
    this.#tell(link.desktopId, true);
  }

  protected replace(desktopId: string): void {
    const old = this.#links.get(desktopId);
    old?.close?.(CLOSE.replaced, "replaced by a newer connection");
    if (old) this.remove(old);
  }

  protected remove(link: Link): void {
    if (this.#links.get(link.desktopId) !== link) return;
    this.#links.delete(link.desktopId);
    this.#tell(link.desktopId, false);
  }

  #tell(desktopId: string, connected: boolean): void {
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
export function exchange(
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
