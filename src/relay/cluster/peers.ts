// Keeps this node's pipes to the other nodes of the cluster, and hands each pub/sub message to its pipe. A node opens
// one pipe to each node that it sends requests to, and each node that sends it requests opens another.
import { messageOf } from "../../runtime/text.ts";
import type { RelayContext } from "../server/context.ts";
import type { Cluster } from "./cluster.ts";
import { type BreakCause, Callee, Caller, type OpenLocal, type PipeHandler } from "./remote_requests.ts";
import { type Chunk, Pipe } from "./pipe.ts";

/** Sent in place of a serial number, to say that the sender no longer has this pipe. */
const RESET = 0;

type Parts = Pick<RelayContext, "metrics" | "log"> & { openLocal: OpenLocal };

export class Peers {
  readonly #cluster: Cluster;
  readonly #parts: Parts;
  /** By an id that starts with the caller's node id, and is never used again. */
  readonly #pipes = new Map<string, { node: string; pipe: Pipe; handler: PipeHandler }>();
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

  /** A message is "<from> <pipe id> <serial> <read>", a line break and the chunk's text. */
  onMessage(message: string): void {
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

  /**
   * Ends the subscriptions to a desktop that has a newer link. The older link's node may be dead, and would then never
   * say that they have ended.
   */
  endSubscriptions(desktopId: string): void {
    for (const caller of this.#callers.values()) caller.endSubscriptions(desktopId);
  }

  probe(): void {
    for (const { pipe } of this.#pipes.values()) pipe.probe();
  }

  /** Breaks the pipes to the node that has gone, or every pipe if no node is given. */
  drop(gone?: string): void {
    for (const [id, { node }] of this.#pipes) if (node === (gone ?? node)) this.#break(id, "gone");
  }

  #open<S extends PipeHandler>(id: string, node: string, handlerOf: (pipe: Pipe) => S): S {
    const pipe = new Pipe({ post: (chunk) => this.#post(id, node, chunk), onLine: (line) => handler.accept(line) });
    const handler = handlerOf(pipe);
    this.#pipes.set(id, { node, pipe, handler });
    return handler;
  }

  #post(id: string, node: string, { serial, read, text }: Chunk): void {
    this.#cluster.send(node, `${this.#cluster.node} ${id} ${serial} ${read}\n${text}`, () => this.#break(id, "gone"));
  }

  #break(id: string, cause: BreakCause): void {
    const { node, pipe, handler } = this.#pipes.get(id) ?? {};
    if (!node || !pipe || !handler) return;
    if (cause === "gap") this.#parts.metrics.overflow("gap");
    if (handler === this.#callers.get(node)) this.#callers.delete(node);
    this.#pipes.delete(id);
    pipe.close();
    handler.onBreak(cause);
  }
}
