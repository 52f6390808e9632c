// A request and its reader, on two nodes. Each line of their pipe is a head in JSON, a tab, and a body that is passed on
// without being parsed.
import { MIB } from "../../runtime/bytes.ts";
import type { Cancel } from "../../runtime/clock.ts";
import { ASK_TOPICS } from "../server/asks.ts";
import { wants } from "../server/link.ts";
import type { Metrics } from "../server/metrics.ts";
import { askKey, type Link, LINK_LOST, type Reader, type Request } from "../server/routing.ts";
import { type Failure, V1Error } from "../wire.ts";
import type { Pipe } from "./pipe.ts";

/** In characters. Twice the largest request. */
const MAX_BACKLOG = 64 * MIB;
/** A desktop that has added no more than this to a full pipe is not the cause, and its events still pass. */
const FAIR_SHARE = MIB;
const MESSAGES_LOST =
  new V1Error("messages_lost", "Events were lost inside the relay. Connect again, and reload").failure;

type Asked = ["open", id: number, desktopId: string, request: Request] | ["cancel", id: number];
type Answered = ["item", id: number, name: string] | ["end", id: number, failure: Failure | null];

/** `gone`: the other node has left, and so have its desktops. */
export type Break = "gone" | "gap";

/** What one end of a pipe does with it. */
export interface Side {
  accept(line: string): void;
  break(cause: Break): void;
}

interface Open {
  link: Link;
  request: Request;
  reader: Reader;
  /** Of the asks that the reader has been given, and that are not settled. */
  askIds: Set<string>;
}

/** The phone's node. */
export class Caller implements Side {
  readonly #pipe: Pipe;
  readonly #metrics: Metrics;
  readonly #open = new Map<number, Open>();
  /** Their ids, by desktop id. */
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
    const [[type, id, detail], body] = parse<Answered>(line);
    if (type === "end") return this.#take(id)?.reader.end(detail ?? undefined);
    const open = this.#open.get(id);
    if (ASK_TOPICS.includes(detail)) open?.askIds.add(JSON.parse(body).askId);
    if (detail === "approval.settled") open?.askIds.delete(JSON.parse(body).askId);
    open?.reader.item(detail, body);
  }

  endSubscriptions(desktopId: string): void {
    for (const id of [...this.#subscriptions.get(desktopId) ?? []]) endAsLinkWould(this.#cancel(id));
  }

  break(cause: Break): void {
    for (const id of this.#open.keys()) {
      const open = this.#take(id);
      if (cause === "gone") endAsLinkWould(open);
      else open?.reader.end(afterLoss(open.request));
    }
  }

  #cancel(id: number): Open | undefined {
    if (this.#open.has(id)) this.#pipe.send(lineOf(["cancel", id]));
    return this.#take(id);
  }

  #take(id: number): Open | undefined {
    const open = this.#open.get(id);
    if (!open) return undefined;
    this.#open.delete(id);
    const others = this.#subscriptions.get(open.link.desktopId);
    if (others?.delete(id) && others.size === 0) this.#subscriptions.delete(open.link.desktopId);
    return open;
  }
}

function endAsLinkWould(open: Open | undefined): void {
  if (!open) return;
  const { link, request, reader, askIds } = open;
  if (request.kind === "sub" && wants(request, "approval.settled")) {
    // The phone may also have listed asks from before it subscribed. Most keys are the ids themselves.
    for (const askId of new Set([...askIds, ...link.askKeys.filter((key) => askKey(key) === key)])) {
      reader.item("approval.settled", JSON.stringify({ askId, by: "link_lost" }));
    }
  }
  reader.end(LINK_LOST);
}

export type OpenOwn = (desktopId: string, request: Request, reader: Reader) => Cancel;

/** The desktop's node. */
export class Callee implements Side {
  readonly #pipe: Pipe;
  readonly #parts: { openOwn: OpenOwn; metrics: Metrics };
  readonly #open = new Map<number, Cancel>();
  /** By desktop id: the characters sent since the pipe was last empty. */
  readonly #shares = new Map<string, number>();

  constructor(pipe: Pipe, parts: { openOwn: OpenOwn; metrics: Metrics }) {
    this.#pipe = pipe;
    this.#parts = parts;
  }

  accept(line: string): void {
    const [[type, id, desktopId, request], args] = parse<Asked>(line);
    if (type === "cancel") this.#cancel(id);
    else this.#serve(id, desktopId, request.kind === "call" ? { ...request, args } : request);
  }

  break(): void {
    for (const id of this.#open.keys()) this.#cancel(id);
  }

  #serve(id: number, desktopId: string, request: Request): void {
    const loss = afterLoss(request);
    let isOver = false;
    const end = (failure?: Failure) => {
      if (!isOver) this.#pipe.send(lineOf(["end", id, failure ?? null]));
      isOver = true;
      // Not at once, because the link may still be in its call to this reader.
      queueMicrotask(() => this.#cancel(id));
    };
    const item = (name: string, json: string) => {
      if (isOver) return;
      const { backlog } = this.#pipe;
      if (backlog === 0) this.#shares.clear();
      const share = (this.#shares.get(desktopId) ?? 0) + json.length;
      this.#shares.set(desktopId, share);
      const isSpared = name === "value" || share <= FAIR_SHARE;
      if (backlog <= MAX_BACKLOG * (isSpared ? 2 : 1)) return this.#pipe.send(lineOf(["item", id, name], json));
      this.#parts.metrics.overflow("slow_node");
      end(loss);
    };
    this.#open.set(id, this.#parts.openOwn(desktopId, request, { item, end }));
  }

  #cancel(id: number): void {
    this.#open.get(id)?.();
    this.#open.delete(id);
  }
}

/** A subscription would take `link_lost` to mean that its desktop is away, and wait for it in silence. */
function afterLoss({ kind }: Request): Failure {
  return kind === "sub" ? MESSAGES_LOST : LINK_LOST;
}

function lineOf(head: Asked | Answered, body = ""): string {
  return `${JSON.stringify(head)}\t${body}`;
}

function parse<Head>(line: string): [Head, string] {
  const tab = line.indexOf("\t");
  return [JSON.parse(line.slice(0, tab)), line.slice(tab + 1)];
}
