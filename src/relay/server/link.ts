// The relay's end of one desktop's connection, from the `welcome` until the socket closes. It holds the desktop's
// calls, subscriptions and open asks, and copies each event to the subscriptions that want it.
import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { MIB } from "../../runtime/bytes.ts";
import { type Cancel, every, SECOND } from "../../runtime/clock.ts";
import { oneLine } from "../../runtime/text.ts";
import { type Capability, type DesktopFrame, type Fields, passesFilter, type RelayFrame, V1Error } from "../wire.ts";
import { ASK_TOPICS, OpenAsks } from "./asks.ts";
import { PendingCalls } from "./calls.ts";
import type { RelayContext } from "./context.ts";
import { LINK_LOST, type LocalLink, type Reader, type Request } from "./routing.ts";

/** A desktop with more than this still to read gets no new calls, so that uploads cannot overflow its socket. */
export const BUSY_BACKLOG_BYTES = 16 * MIB;
const MAX_SUBSCRIPTIONS = 8192;
const MAX_AWAITED_PONGS = 2048;

const NEEDED_CAPABILITY: Partial<Record<Request["kind"], Capability>> = {
  call: "ops",
  sub: "events",
  asks: "approvals",
  decide: "approvals",
};

type Subscription = Extract<Request, { kind: "sub" }> & { reader: Reader };

export class DesktopLink implements LocalLink {
  readonly desktopId: string;
  readonly connectedAt: number;
  onAsksChange = () => {};
  readonly #socket: BoundedSocket;
  readonly #context: RelayContext;
  readonly #capabilities: string[];
  readonly #calls: PendingCalls;
  readonly #asks: OpenAsks;
  readonly #subscriptions = new Map<string, Subscription>();
  /** What to run when a pong arrives, by the id of its ping. */
  readonly #awaitedPongs = new Map<string, () => void>();
  #pings = 0;

  constructor(socket: BoundedSocket, hello: { desktopId: string; capabilities: string[] }, context: RelayContext) {
    const { clock, settings } = context;
    this.desktopId = hello.desktopId;
    this.#socket = socket;
    this.#context = context;
    this.connectedAt = clock.now();
    this.#capabilities = hello.capabilities;
    this.#calls = new PendingCalls((frame) => socket.send(Buffer.from(frame)), context);
    this.#asks = new OpenAsks({
      send: (frame) => sendFrame(socket, frame),
      changed: () => this.onAsksChange(),
      afterRead: (run) => this.#ping(run),
      publish: (topic, payload, sessionId) => this.#publish(topic, payload, sessionId),
    }, context);
    const stopHeartbeat = every(clock, settings.heartbeatSeconds * SECOND, () => this.#ping());
    this.ended.addEventListener("abort", () => {
      stopHeartbeat();
      this.#calls.failAll(LINK_LOST);
      this.#asks.dropAll();
      for (const { reader } of this.#subscriptions.values()) reader.end(LINK_LOST);
      this.#subscriptions.clear();
    });
  }

  get ended(): AbortSignal {
    return this.#socket.closing;
  }

  get askKeys(): readonly string[] {
    return this.#asks.keys;
  }

  open(request: Request, reader: Reader): Cancel {
    const needed = NEEDED_CAPABILITY[request.kind];
    if (needed && !this.#capabilities.includes(needed)) {
      throw new V1Error("op_not_supported", `The desktop lacks the capability "${needed}"`);
    }
    switch (request.kind) {
      case "call":
        if (this.#socket.backlog <= BUSY_BACKLOG_BYTES) return this.#calls.start(request, reader);
        this.#context.metrics.overflow("slow_desktop");
        throw new V1Error("device_busy", "The desktop's link is full");
      case "sub":
        return this.#subscribe({ ...request, reader });
      case "asks":
      case "load":
        reader.item("value", JSON.stringify(request.kind === "asks" ? this.#asks.list() : this.#calls.size));
        reader.end();
        return () => {};
      case "decide":
        this.#asks.decide(request.askId, request.decision, reader);
        return () => {};
      default:
        throw new V1Error("op_not_supported", "This link serves only protocol v1");
    }
  }

  close(code: number, reason: string): void {
    this.#socket.close(code, reason);
  }

  accept(frame: Exclude<DesktopFrame, { t: "hello" }>): void {
    switch (frame.t) {
      case "res":
      case "stream":
        return this.#calls.accept(frame);
      case "evt":
        return this.#event(frame.topic, frame.payload);
      case "ping":
        return sendFrame(this.#socket, { t: "pong", id: frame.id });
      case "pong":
        this.#awaitedPongs.get(frame.id)?.();
        this.#awaitedPongs.delete(frame.id);
    }
  }

  /** Fails a call whose answer exceeded the JSON limits. */
  failCall(id: string, message: string): void {
    this.#calls.fail(id, new V1Error("payload_too_large", message).failure);
  }

  #ping(onPong?: () => void): void {
    const id = `p-${++this.#pings}`;
    if (onPong) this.#awaitedPongs.set(id, onPong);
    this.#awaitedPongs.delete(`p-${this.#pings - MAX_AWAITED_PONGS}`);
    sendFrame(this.#socket, { t: "ping", id });
  }

  /** A repeated id takes the place of the earlier subscription, with no gap between them. */
  #subscribe(subscription: Subscription): Cancel {
    const { id, topics, filter, resumes, reader } = subscription;
    if (this.#subscriptions.size >= MAX_SUBSCRIPTIONS && !this.#subscriptions.has(id)) {
      this.#context.metrics.overflow("subscriptions");
      throw new V1Error("device_busy", "The desktop has too many subscriptions");
    }
    this.#subscriptions.set(id, subscription);
    sendFrame(this.#socket, { t: "sub", id, topics, args: filter });
    reader.item("open", "null");
    for (const { topic, payload } of resumes ? this.#asks.list() : []) {
      if (wants(subscription, topic, payload.sessionId)) reader.item(topic, JSON.stringify(payload));
    }
    return () => {
      if (this.#subscriptions.get(id) !== subscription) return;
      this.#subscriptions.delete(id);
      sendFrame(this.#socket, { t: "unsub", id });
    };
  }

  #event(topic: string, payload: Fields): void {
    const { settings, log } = this.#context;
    const { askId, sessionId } = payload;
    if (settings.debugEvents) log.info(`Event ${oneLine(topic, 40)} from "${this.desktopId}"`);
    // `device.status` says which desktops are connected, so only the relay may send it.
    if (topic === "device.status") return;
    const isAsk = typeof askId === "string" && this.#capabilities.includes("approvals");
    if (isAsk && ASK_TOPICS.includes(topic)) this.#asks.announce(askId, topic, payload);
    else if (isAsk && topic === "approval.settled") this.#asks.settle(askId, payload);
    else this.#publish(topic, payload, sessionId);
  }

  #publish(topic: string, payload: Fields, sessionId: unknown): void {
    let json: string | undefined;
    for (const subscription of this.#subscriptions.values()) {
      if (wants(subscription, topic, sessionId)) subscription.reader.item(topic, json ??= JSON.stringify(payload));
    }
  }
}

export function wants(
  { topics, filter }: Extract<Request, { kind: "sub" }>,
  topic: string,
  sessionId?: unknown,
): boolean {
  // The app clears a card on `approval.settled`, but never subscribes to that topic. So subscribing to asks implies it.
  const isImplied = topic === "approval.settled" && topics.some((topic) => ASK_TOPICS.includes(topic));
  return (isImplied || topics.includes(topic)) && passesFilter(filter, sessionId);
}

export function sendFrame(socket: BoundedSocket, frame: RelayFrame): void {
  socket.send(Buffer.from(JSON.stringify(frame)));
}
