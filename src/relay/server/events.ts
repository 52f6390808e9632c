import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { RateLimit } from "../../net/rate_limit.ts";
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, every, MINUTE, SECOND } from "../../runtime/clock.ts";
import { messageOf } from "../../runtime/text.ts";
import { type Failure, parseFrame, PhoneFrame, PROTOCOL_VERSION, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { outflow, TOO_SLOW } from "./outflow.ts";
import { knownDesktop, mayUse, type Phone } from "./registry.ts";
import type { News, Request } from "./routing.ts";

const MAX_SUBSCRIPTIONS = 256;
const MAX_WAITING_FRAMES = 1024;
/** Each goes on to a desktop, whose link a phone must not be able to fill. */
const CHANGES = { count: 600, windowMs: MINUTE };
const TRY_AGAIN = 1013;
/** A subscription outlasts these, and is sent again when its desktop is back. */
const AWAY = ["device_offline", "link_lost"];

interface Subscription {
  desktopId: string;
  request: Request;
  /** Undefined while the desktop is away. */
  cancel?: Cancel | undefined;
}

/** One phone's events socket. */
export class EventSocket {
  readonly #phoneId = `phone-${randomHex(5)}`;
  readonly #socket: BoundedSocket;
  readonly #phone: Phone;
  readonly #context: RelayContext;
  readonly #write: (text: string) => void;
  readonly #changes: RateLimit;
  readonly #subscriptions = new Map<string, Subscription>();

  constructor(socket: BoundedSocket, phone: Phone, context: RelayContext) {
    const { routing, settings, clock, log } = context;
    this.#socket = socket;
    this.#phone = phone;
    this.#context = context;
    this.#changes = new RateLimit(clock, CHANGES);
    this.#write = outflow({
      write: (bytes, onWritten) => socket.send(bytes, onWritten),
      overflow: () => this.#giveUp(TOO_SLOW.failure),
    }, context);
    const stopListening = routing.listen((news) => this.#hear(news));
    // A phone that only listens would otherwise look dead, to the relay and to a proxy.
    const stopPinging = every(clock, settings.heartbeatSeconds * SECOND, () => socket.ping());
    socket.closing.addEventListener("abort", () => {
      stopListening();
      stopPinging();
      for (const { cancel } of this.#subscriptions.values()) cancel?.();
    });

    // One at a time, so that an `unsub` cannot overtake its `sub`.
    let queue = Promise.resolve();
    let waiting = 0;
    socket.onMessage = (data) => {
      if (++waiting > MAX_WAITING_FRAMES) return this.#giveUp({ code: "rate_limited", message: "Too many frames" });
      queue = queue.then(() => this.#accept(String(data))).catch((error) => {
        log.warn(`An events socket failed: ${messageOf(error)}`);
        this.#giveUp({ code: "gateway_internal", message: "The relay failed; its log has the cause" });
      }).finally(() => waiting--);
    };
    this.#send({ t: "ready", phoneId: this.#phoneId, protocol: PROTOCOL_VERSION });
  }

  async #accept(text: string): Promise<void> {
    const frame = parseFrame(PhoneFrame, text);
    const id = ["string", "number"].includes(typeof frame.id) ? frame.id : null;
    try {
      if (frame.t === "ping") return this.#send({ t: "pong", id });
      if (frame.t === "sub") await this.#subscribe(frame);
      else if (frame.t === "unsub") this.#unsubscribe(frame.id);
      else throw new V1Error("bad_args", frame.message);
      this.#send({ t: "ack", id, ok: true });
    } catch (error) {
      if (!(error instanceof V1Error)) throw error;
      this.#send({ t: "error", id, error: error.failure });
    }
  }

  async #subscribe({ id, deviceId: desktopId, topics, args }: Extract<PhoneFrame, { t: "sub" }>): Promise<void> {
    const { records } = this.#context;
    const { capabilities } = await knownDesktop(records, this.#phone, desktopId);
    if (this.#socket.closing.aborted) return;
    if (!capabilities.includes("events")) throw new V1Error("op_not_supported", "The desktop sends no events");
    const request = { kind: "sub", id: `${this.#phoneId}:${id}`, topics, filter: args ?? {} } as const;
    const old = this.#subscriptions.get(id);
    // The app repeats its subscriptions all the time.
    if (old?.desktopId === desktopId && JSON.stringify(old.request) === JSON.stringify(request)) return;
    if ((!old && this.#subscriptions.size >= MAX_SUBSCRIPTIONS) || this.#changes.take("") > 0) {
      throw new V1Error(
        "rate_limited",
        `A socket may hold ${MAX_SUBSCRIPTIONS} subscriptions, and make ${CHANGES.count} a minute`,
      );
    }
    const subscription = { desktopId, request };
    this.#subscriptions.set(id, subscription);
    this.#open(id, subscription);
    old?.cancel?.();
  }

  #unsubscribe(id: string): void {
    this.#subscriptions.get(id)?.cancel?.();
    this.#subscriptions.delete(id);
  }

  #open(id: string, subscription: Subscription): void {
    const { desktopId, request } = subscription;
    const head = `{"t":"evt","subId":${JSON.stringify(id)},"deviceId":${JSON.stringify(desktopId)},"topic":`;
    let isOver = false;
    const cancel = this.#context.routing.open(desktopId, request, {
      item: (topic, json) => this.#write(`${head}${JSON.stringify(topic)},"payload":${json}}`),
      end: (error) => {
        isOver = true;
        subscription.cancel = undefined;
        if (!error || AWAY.includes(error.code)) return;
        this.#subscriptions.delete(id);
        this.#send({ t: "error", id, error });
      },
    });
    if (!isOver) subscription.cancel = cancel;
  }

  #hear(news: News): void {
    if (news.type !== "status" || !mayUse(this.#phone, news.desktopId)) return;
    const { desktopId: deviceId, connected } = news;
    this.#send({ t: "evt", subId: null, deviceId, topic: "device.status", payload: { deviceId, connected } });
    if (!connected || this.#socket.closing.aborted) return;
    for (const [id, subscription] of this.#subscriptions) {
      if (subscription.desktopId === deviceId && !subscription.cancel) this.#open(id, subscription);
    }
  }

  #send(frame: object): void {
    this.#write(JSON.stringify(frame));
  }

  #giveUp(error: Failure): void {
    this.#socket.send(Buffer.from(JSON.stringify({ t: "error", id: null, error })));
    this.#socket.close(TRY_AGAIN, error.code);
  }
}
