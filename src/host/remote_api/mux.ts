// The one WebSocket on which DSH's Remote API multiplexes all its streams. It opens and cancels streams, and hands each
// item to its stream's reader.
import { once } from "node:events";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import * as z from "zod";
import { parseJson } from "../../runtime/bytes.ts";
import { type Cancel, type Clock, SECOND, within } from "../../runtime/clock.ts";
import { broken, HostError, timedOut } from "../errors.ts";
import type { StreamReader } from "../host.ts";
import { Failure } from "../rpc.ts";

const TIMEOUT_MS = 10 * SECOND;

const Frame = z.discriminatedUnion("type", [
  z.object({ type: z.literal("item"), streamId: z.string(), value: z.unknown().optional() }),
  z.object({ type: z.literal("end"), streamId: z.string() }),
  z.object({ type: z.literal("error"), streamId: z.string(), error: Failure }),
]);

interface MuxOptions {
  clock: Clock;
  ended: AbortSignal;
  close(cause: string): void;
  guard(handleFrame: () => void): void;
  errorOf(failure: z.infer<typeof Failure>): HostError;
}

export class Mux {
  readonly #options: MuxOptions;
  readonly #socket: WebSocket;
  readonly #readers = new Map<string, StreamReader>();
  #lastId = 0;

  constructor(origin: string, cookie: string | undefined, options: MuxOptions) {
    const { ended, close, guard } = options;
    this.#options = options;
    const init = { headers: cookie ? { cookie } : {}, handshakeTimeout: TIMEOUT_MS, maxPayload: 0 };
    this.#socket = new WebSocket(`${origin}/api/remote.mux`, init)
      .on("error", (error) => close(error.message))
      .on("close", () => close("it closed its event stream"))
      .on("message", (data) => guard(() => this.#receive(parseJson(String(data)))));
    ended.addEventListener("abort", () => {
      this.#socket.terminate();
      for (const streamId of this.#readers.keys()) this.#end(streamId, broken());
    });
  }

  async opened(): Promise<void> {
    await once(this.#socket, "open");
  }

  open(endpoint: string, args: object, reader: StreamReader): Cancel {
    const streamId = String(++this.#lastId);
    this.#readers.set(streamId, reader);
    if (this.#options.ended.aborted) queueMicrotask(() => this.#end(streamId, broken()));
    else this.#socket.send(JSON.stringify({ type: "open", streamId, endpoint, payload: { args } }));
    return () => {
      if (this.#readers.delete(streamId)) this.#socket.send(JSON.stringify({ type: "cancel", streamId }));
    };
  }

  /** The first item of a stream. With `rest` the stream stays open, and its later items go there. */
  async first(endpoint: string, args: object, { timeoutMs, rest }: { timeoutMs: number; rest?: StreamReader }) {
    const first = Promise.withResolvers<{ value: unknown }>();
    let reader: StreamReader = {
      item(value) {
        first.resolve({ value });
        if (rest) reader = rest;
        else cancel();
      },
      end: first.reject,
    };
    const cancel = this.open(endpoint, args, {
      item: (value) => reader.item(value),
      end: (error) => reader.end(error),
    });
    const item = await within(this.#options.clock, timeoutMs, first.promise);
    if (item) return item.value;
    cancel();
    throw timedOut();
  }

  /**
   * Resolves once all that DSH has queued on the socket so far has been read. A ping would not do, since its pong skips
   * the queue. So this opens a stream that does not exist: the refusal waits in the queue like any frame, and costs DSH
   * nothing.
   */
  async drain(): Promise<void> {
    const { clock, ended } = this.#options;
    const { promise, resolve } = Promise.withResolvers<true>();
    const cancel = this.open("bridge/drain", {}, { item: () => resolve(true), end: () => resolve(true) });
    const answered = await within(clock, TIMEOUT_MS, promise).finally(cancel);
    if (ended.aborted) throw broken();
    if (!answered) throw timedOut();
  }

  #receive(json: unknown): void {
    const frame = Frame.safeParse(json).data;
    if (frame?.type === "item") this.#readers.get(frame.streamId)?.item(frame.value);
    else if (frame?.type === "error") this.#end(frame.streamId, this.#options.errorOf(frame.error));
    else if (frame) this.#end(frame.streamId, new HostError("uncertain", "DSH ended a stream"));
  }

  #end(streamId: string, error: HostError): void {
    const reader = this.#readers.get(streamId);
    this.#readers.delete(streamId);
    reader?.end(error);
  }
}
