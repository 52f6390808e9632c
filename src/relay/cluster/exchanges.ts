// A request and its reader, on two nodes. Each line of their pipe is a head in JSON, a tab, and a body that is passed on
// without being parsed.
import { MIB } from "../../runtime/bytes.ts";
import type { Cancel } from "../../runtime/clock.ts";
import { wants } from "../server/link.ts";
import type { Metrics } from "../server/metrics.ts";
import { type Link, LINK_LOST, type Reader, type Request } from "../server/routing.ts";
import { type Failure, V1Error } from "../wire.ts";
import type { Pipe } from "./pipe.ts";

/** In characters. Twice the largest request. */
const MAX_BACKLOG = 64 * MIB;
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

/** The phone's node. */
export class Caller implements Side {
  readonly #pipe: Pipe;
  readonly #metrics: Metrics;
  readonly #open = new Map<number, { link: Link; request: Request; reader: Reader }>();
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
    this.#open.set(id, { link, request: head, reader });
    this.#pipe.send(lineOf(["open", id, link.desktopId, head], isCall ? request.args : ""));
    return () => {
      if (this.#open.delete(id)) this.#pipe.send(lineOf(["cancel", id]));
    };
  }

  accept(line: string): void {
    const [[type, id, detail], body] = parse<Answered>(line);
    const reader = this.#open.get(id)?.reader;
    if (type === "item") return reader?.item(detail, body);
    this.#open.delete(id);
    reader?.end(detail ?? undefined);
  }

  break(cause: Break): void {
    for (const [id, { link, request, reader }] of this.#open) {
      this.#open.delete(id);
      // What the link itself would have said, had it had the time.
      if (cause === "gone" && request.kind === "sub" && wants(request, "approval.settled")) {
        for (const askId of link.askKeys) reader.item("approval.settled", JSON.stringify({ askId, by: "link_lost" }));
      }
      reader.end(cause === "gone" ? LINK_LOST : afterLoss(request));
    }
  }
}

export type OpenOwn = (desktopId: string, request: Request, reader: Reader) => Cancel;

/** The desktop's node. */
export class Callee implements Side {
  readonly #pipe: Pipe;
  readonly #parts: { openOwn: OpenOwn; metrics: Metrics };
  readonly #open = new Map<number, Cancel>();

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
      if (this.#pipe.backlog <= MAX_BACKLOG) return this.#pipe.send(lineOf(["item", id, name], json));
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
