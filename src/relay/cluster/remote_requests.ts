// Carries a phone's request to a desktop that is connected to another node of the cluster, and the results back.
// `Caller` runs on the phone's node and `Callee` on the desktop's. Each line in their `Pipe` is a head in JSON, a tab,
// and a body that is passed on without being parsed.
import { MIB } from "../../runtime/bytes.ts";
import type { Cancel } from "../../runtime/clock.ts";
import { ASK_TOPICS } from "../server/asks.ts";
import { wants } from "../server/link.ts";
import type { Metrics } from "../server/metrics.ts";
import { askKey, type Link, LINK_LOST, type Reader, type Request } from "../server/routing.ts";
import { type Failure, V1Error } from "../wire.ts";
import type { Pipe } from "./pipe.ts";

/** The most that may wait in a pipe's send queue, in characters. It is twice the largest request. */
const MAX_BACKLOG = 64 * MIB;
/**
 * Many desktops share a pipe, and one that floods it should not cut off the others. A desktop that has added no more
 * than this to a full pipe is not the cause, so its events still pass, up to twice `MAX_BACKLOG`.
 */
const FAIR_SHARE = MIB;
const MESSAGES_LOST =
  new V1Error("messages_lost", "Events were lost inside the relay. Connect again, and reload").failure;

type CallerHead = ["open", id: number, desktopId: string, request: Request] | ["cancel", id: number];
type CalleeHead = ["item", id: number, name: string] | ["end", id: number, failure: Failure | null];

/** Why a pipe broke. `gone`: the other node has left, and so have its desktops. `gap`: a message was lost. */
export type BreakCause = "gone" | "gap";

/** Handles the lines that arrive at one end of a pipe, and the pipe's failure. */
export interface PipeHandler {
  accept(line: string): void;
  onBreak(cause: BreakCause): void;
}

interface OpenRequest {
  link: Link;
  request: Request;
  reader: Reader;
  /** The ids of the asks that the reader has been given, and that are not settled. */
  askIds: Set<string>;
}

/** The end of a pipe on the phone's node. It sends requests, and hands the results to their readers. */
export class Caller implements PipeHandler {
  readonly #pipe: Pipe;
  readonly #metrics: Metrics;
  readonly #open = new Map<number, OpenRequest>();
  /** The request ids of the open subscriptions, by desktop id. */
  readonly #subscriptions = new Map<string, Set<number>>();
  #count = 0;

  constructor(pipe: Pipe, metrics: Metrics) {
    this.#pipe = pipe;
    this.#metrics = metrics;
  }

  open(link: Link, request: Request, reader: Reader): Cancel {
    const isCall = request.kind === "call";
    if (isCall && this.#pipe.backlog > MAX_BACKLOG) {
      this.#metrics.overflow("slow_node");
      throw new V1Error("device_busy", "The link to the desktop's node is full");
    }
    const id = ++this.#count;
    const head = isCall ? { ...request, args: "" } : request;
    this.#open.set(id, { link, request: head, reader, askIds: new Set() });
    if (request.kind === "sub") this.#subscriptions.getOrInsert(link.desktopId, new Set()).add(id);
    this.#pipe.send(lineOf(["open", id, link.desktopId, head], isCall ? request.args : ""));
    return () => void this.#cancel(id);
  }

  accept(line: string): void {
    const [[type, id, detail], body] = parse<CalleeHead>(line);
    if (type === "end") return this.#take(id)?.reader.end(detail ?? undefined);
    const open = this.#open.get(id);
    if (ASK_TOPICS.includes(detail)) open?.askIds.add(JSON.parse(body).askId);
    if (detail === "approval.settled") open?.askIds.delete(JSON.parse(body).askId);
    open?.reader.item(detail, body);
  }

  endSubscriptions(desktopId: string): void {
    for (const id of [...this.#subscriptions.get(desktopId) ?? []]) endAsLinkLost(this.#cancel(id));
  }

  onBreak(cause: BreakCause): void {
    for (const id of this.#open.keys()) {
      const open = this.#take(id);
      if (cause === "gone") endAsLinkLost(open);
      else open?.reader.end(failureAfterLoss(open.request));
    }
  }

  #cancel(id: number): OpenRequest | undefined {
    if (this.#open.has(id)) this.#pipe.send(lineOf(["cancel", id]));
    return this.#take(id);
  }

  #take(id: number): OpenRequest | undefined {
    const open = this.#open.get(id);
    if (!open) return undefined;
    this.#open.delete(id);
    const others = this.#subscriptions.get(open.link.desktopId);
    if (others?.delete(id) && others.size === 0) this.#subscriptions.delete(open.link.desktopId);
    return open;
  }
}

function endAsLinkLost(open: OpenRequest | undefined): void {
  if (!open) return;
  const { link, request, reader, askIds } = open;
  if (request.kind === "sub" && wants(request, "approval.settled")) {
    // The phone may also show asks that it listed before it subscribed, so the link's asks are settled too. Only their
    // keys are known here, but most keys are the ids themselves.
    for (const askId of new Set([...askIds, ...link.askKeys.filter((key) => askKey(key) === key)])) {
      reader.item("approval.settled", JSON.stringify({ askId, by: "link_lost" }));
    }
  }
  reader.end(LINK_LOST);
}

export type OpenLocal = (desktopId: string, request: Request, reader: Reader) => Cancel;

/** The end of a pipe on the desktop's node. It opens each request on the desktop's link, and sends the results back. */
export class Callee implements PipeHandler {
  readonly #pipe: Pipe;
  readonly #parts: { openLocal: OpenLocal; metrics: Metrics };
  readonly #open = new Map<number, Cancel>();
  /** By desktop id: the characters sent since the pipe was last empty. */
  readonly #shares = new Map<string, number>();

  constructor(pipe: Pipe, parts: { openLocal: OpenLocal; metrics: Metrics }) {
    this.#pipe = pipe;
    this.#parts = parts;
  }

  accept(line: string): void {
    const [[type, id, desktopId, request], args] = parse<CallerHead>(line);
    if (type === "cancel") this.#cancel(id);
    else this.#serve(id, desktopId, request.kind === "call" ? { ...request, args } : request);
  }

  onBreak(): void {
    for (const id of this.#open.keys()) this.#cancel(id);
  }

  #serve(id: number, desktopId: string, request: Request): void {
    const loss = failureAfterLoss(request);
    let hasEnded = false;
    const end = (failure?: Failure) => {
      if (!hasEnded) this.#pipe.send(lineOf(["end", id, failure ?? null]));
      hasEnded = true;
      // Deferred, because the link may be calling this reader right now, even before `openLocal` has returned.
      queueMicrotask(() => this.#cancel(id));
    };
    const item = (name: string, json: string) => {
      if (hasEnded) return;
      const { backlog } = this.#pipe;
      if (backlog === 0) this.#shares.clear();
      const share = (this.#shares.get(desktopId) ?? 0) + json.length;
      this.#shares.set(desktopId, share);
      const isSpared = name === "value" || share <= FAIR_SHARE;
      if (backlog <= MAX_BACKLOG * (isSpared ? 2 : 1)) return this.#pipe.send(lineOf(["item", id, name], json));
      this.#parts.metrics.overflow("slow_node");
      end(loss);
    };
    this.#open.set(id, this.#parts.openLocal(desktopId, request, { item, end }));
  }

  #cancel(id: number): void {
    this.#open.get(id)?.();
    this.#open.delete(id);
  }
}

/**
 * The error for a request whose messages were lost. A subscription must not get `link_lost`: it would take that to mean
 * that its desktop is offline, and wait in silence for the desktop to reconnect.
 */
function failureAfterLoss({ kind }: Request): Failure {
  return kind === "sub" ? MESSAGES_LOST : LINK_LOST;
}

function lineOf(head: CallerHead | CalleeHead, body = ""): string {
  return `${JSON.stringify(head)}\t${body}`;
}

function parse<Head>(line: string): [Head, string] {
  const tab = line.indexOf("\t");
  return [JSON.parse(line.slice(0, tab)), line.slice(tab + 1)];
}
