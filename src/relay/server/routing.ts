// How the phone's side of a relay reaches the desktop's side. All that passes is plain data, so that the two sides need
// not be in one process.
import type { Cancel } from "../../runtime/clock.ts";
import { CLOSE, type Decision, type Failure, type Filter, type Op, V1Error } from "../wire.ts";

/** The comments say what the reader is given. */
export type Request =
  /** One "value", or for a stream "open" and then each "chunk". `args` is in JSON. */
  | { kind: "call"; op: Op; args: string }
  /** Each event, under its topic. */
  | { kind: "sub"; id: string; topics: string[]; filter: Filter }
  /** One "value": the open asks. */
  | { kind: "asks" }
  /** Nothing but the end. */
  | { kind: "decide"; askId: string; decision: Decision };

/** Gets items in order and none missing, and then one end, unless it cancels first. */
export interface Reader {
  /** The JSON is made once, however many phones get it. */
  item(name: string, json: string): void;
  end(failure?: Failure): void;
}

export interface LinkState {
  connectedAt: number;
  pendingRequests: number;
  askIds: string[];
}

/** A desktop's connection. */
export interface Link {
  readonly desktopId: string;
  readonly over: AbortSignal;
  state(): LinkState;
  /** Throws a {@link V1Error} if it refuses. */
  open(request: Request, reader: Reader): Cancel;
  close(code: number, reason: string): void;
}

export type News =
  | { type: "status"; desktopId: string; connected: boolean }
  | { type: "revoked"; tokenHash: string }
  | { type: "removed"; desktopId: string };

export interface Routing {
  /** Makes this the desktop's one link, until it is over. An older one is closed with 4001. */
  attach(link: Link): Promise<void>;
  /** By desktop id. */
  links(): Promise<Map<string, LinkState>>;
  /** A refusal goes to the reader, perhaps before this returns. */
  open(desktopId: string, request: Request, reader: Reader): Cancel;
  announce(news: News): Promise<void>;
  listen(listener: (news: News) => void): Cancel;
}

export const OFFLINE = new V1Error("device_offline", "The desktop is not connected").failure;

/** The links of this process. */
export class LocalRouting implements Routing {
  readonly #links = new Map<string, Link>();
  readonly #listeners = new Set<(news: News) => void>();

  async attach(link: Link): Promise<void> {
    const { desktopId, over } = link;
    if (over.aborted) return;
    this.#links.get(desktopId)?.close(CLOSE.replaced, "replaced by a newer connection");
    this.#links.set(desktopId, link);
    over.addEventListener("abort", () => {
      this.#links.delete(desktopId);
      this.announce({ type: "status", desktopId, connected: false });
    });
    await this.announce({ type: "status", desktopId, connected: true });
  }

  links(): Promise<Map<string, LinkState>> {
    return Promise.resolve(new Map(this.#links.entries().map(([id, link]) => [id, link.state()])));
  }

  open(desktopId: string, request: Request, reader: Reader): Cancel {
    try {
      const link = this.#links.get(desktopId);
      if (link) return link.open(request, reader);
      reader.end(OFFLINE);
    } catch (error) {
      if (!(error instanceof V1Error)) throw error;
      reader.end(error.failure);
    }
    return () => {};
  }

  announce(news: News): Promise<void> {
    if (news.type === "removed") this.#links.get(news.desktopId)?.close(CLOSE.protocol, "this desktop was removed");
    for (const listener of this.#listeners) listener(news);
    return Promise.resolve();
  }

  listen(listener: (news: News) => void): Cancel {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/** Makes a request that has at most one item, and returns that item's JSON. `signal` aborts with a {@link V1Error}. */
export function exchange(
  routing: Routing,
  request: Request,
  { desktopId, signal }: { desktopId: string; signal: AbortSignal },
): Promise<string> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    let value = "null";
    const cancel = routing.open(desktopId, request, {
      item: (_, json) => value = json,
      end: (failure) => failure ? reject(V1Error.from(failure)) : resolve(value),
    });
    signal.addEventListener("abort", () => {
      cancel();
      reject(signal.reason);
    });
  });
}
