import { messageOf } from "../../runtime/text.ts";
import type { RelayContext } from "../server/context.ts";
import type { Cluster } from "./cluster.ts";
import { type Break, Callee, Caller, type OpenOwn, type Side } from "./remote_requests.ts";
import { type Piece, Pipe } from "./pipe.ts";

/** In place of a serial: the sender no longer has this pipe. */
const RESET = 0;

type Parts = Pick<RelayContext, "metrics" | "log"> & { openOwn: OpenOwn };

/** This node's pipes. It opens one to each node that it calls, and each node that calls it opens another. */
export class Peers {
  readonly #cluster: Cluster;
  readonly #parts: Parts;
  /** By an id that starts with the caller's node id, and is never used again. */
  readonly #pipes = new Map<string, { node: string; pipe: Pipe; side: Side }>();
  /** By node. */
  readonly #callers = new Map<string, Caller>();
  #count = 0;

  constructor(cluster: Cluster, parts: Parts) {
    this.#cluster = cluster;
    this.#parts = parts;
  }

  callerTo(node: string): Caller {
    return this.#callers.getOrInsertComputed(
      node,
      () => this.#open(`${this.#cluster.node}/${++this.#count}`, node, (pipe) => new Caller(pipe, this.#parts.metrics)),
    );
  }

  /** A message is "<from> <pipe id> <serial> <read>", a line break and the piece's text. */
  receive(message: string): void {
    const headEnd = message.indexOf("\n");
    const [node = "", id = "", serialText, read] = message.slice(0, headEnd).split(" ");
    const serial = Number(serialText);
    if (serial === RESET) return this.#break(id, "gap");
    if (serial === 1 && id.startsWith(node)) this.#open(id, node, (pipe) => new Callee(pipe, this.#parts));
    try {
      if (this.#pipes.get(id)?.pipe.accept({ serial, read: Number(read), text: message.slice(headEnd + 1) })) return;
    } catch (error) {
      this.#parts.log.warn(`A message from another node failed: ${messageOf(error)}`);
    }
    this.#post(id, node, { serial: RESET, read: 0, text: "" });
    this.#break(id, "gap");
  }

  /** When the desktop has a newer link. The older one's node may be too dead to say that they have ended. */
  endSubscriptions(desktopId: string): void {
    for (const caller of this.#callers.values()) caller.endSubscriptions(desktopId);
  }

  probe(): void {
    for (const { pipe } of this.#pipes.values()) pipe.probe();
  }

  /** Without a node, all. */
  drop(gone?: string): void {
    for (const [id, { node }] of this.#pipes) if (node === (gone ?? node)) this.#break(id, "gone");
  }

  #open<S extends Side>(id: string, node: string, sideOf: (pipe: Pipe) => S): S {
    const pipe = new Pipe({ post: (piece) => this.#post(id, node, piece), onLine: (line) => side.accept(line) });
    const side = sideOf(pipe);
    this.#pipes.set(id, { node, pipe, side });
    return side;
  }

  #post(id: string, node: string, { serial, read, text }: Piece): void {
    this.#cluster.send(node, `${this.#cluster.node} ${id} ${serial} ${read}\n${text}`, () => this.#break(id, "gone"));
  }

  #break(id: string, cause: Break): void {
    const { node, pipe, side } = this.#pipes.get(id) ?? {};
    if (!node || !pipe || !side) return;
    if (cause === "gap") this.#parts.metrics.overflow("gap");
    if (side === this.#callers.get(node)) this.#callers.delete(node);
    this.#pipes.delete(id);
    pipe.close();
    side.break(cause);
  }
}
