// Serves one phone's events WebSocket on the relay. The phone subscribes to topics of its desktops, and gets their
// events, as well as `device.status` when a desktop connects or disconnects.
import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import type { OwnerBudget, Reservation } from "../../net/memory_budget.ts";
import { RateLimit } from "../../net/rate_limit.ts";
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, every, MINUTE, SECOND } from "../../runtime/clock.ts";
import { heapBytesOf } from "../../runtime/json.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { messageOf } from "../../runtime/text.ts";
import { type Failure, parseFrame, PhoneFrame, PROTOCOL_VERSION, RELAY_FAULT, TRY_AGAIN, V1Error } from "../wire.ts";
import { boundedWriter, TOO_SLOW } from "./bounded_writer.ts";
import type { RelayContext } from "./context.ts";
import { knownDesktop, type Phone } from "./registry.ts";
import { isOffline, type Request } from "./routing.ts";

const MAX_SUBSCRIPTIONS = 256;
const MAX_WAITING_FRAMES = 1024;
/** Each new or changed subscription is sent on to a desktop, and a phone must not be able to flood that link. */
const SUBSCRIBE_RATE = { count: 600, windowMs: MINUTE };

/** A subscription outlasts its desktop's link, and is sent again when the desktop is back. */
interface Subscription {
  id: string;
  desktopId: string;
  request: Extract<Request, { kind: "sub" }>;
  heapBytes: number;
  /** Undefined while the desktop is offline. */
  cancel?: Cancel | undefined;
}

export class EventSocket {
  readonly #phoneId = `phone-${randomHex(5)}`;
  readonly #socket: BoundedSocket;
  readonly #phone: Phone;
  readonly #context: RelayContext;
  readonly #write: (text: string) => void;
  readonly #subscribeLimit: RateLimit;
  readonly #subscriptions = new Map<string, Subscription>();
  /** Charges the subscriptions' heap bytes to the token's memory budget. */
  readonly #reservation: Reservation;

  constructor(
    socket: BoundedSocket,
    { phone, budget }: { phone: Phone; budget: OwnerBudget },
    context: RelayContext,
  ) {
    const { routing, metrics, settings, clock, log } = context;
    this.#socket = socket;
    this.#phone = phone;
    this.#context = context;
    this.#subscribeLimit = new RateLimit(clock, SUBSCRIBE_RATE);
    this.#reservation = budget(() => {
      metrics.overflow("subscriptions");
      this.#closeWithError({ code: "rate_limited", message: "This token's subscriptions are too large" });
    });
    this.#write = boundedWriter({
      write: (bytes, onWritten) => socket.send(bytes, onWritten),
      overflow: () => this.#closeWithError(TOO_SLOW.failure),
    }, context);
    const stopListening = routing.watch(phone.desktops, (id, connected) => this.#onDesktopStatus(id, connected));
    // A phone that only listens would otherwise look dead, to the relay and to a proxy.
    const stopPinging = every(clock, settings.heartbeatSeconds * SECOND, () => socket.ping());
    socket.closing.addEventListener("abort", () => {
      stopListening();
      stopPinging();
      for (const { cancel } of this.#subscriptions.values()) cancel?.();
      this.#subscriptions.clear();
      this.#reservation.clear();
    });

    // One at a time, so that an `unsub` cannot overtake its `sub`.
    const frames = new SerialQueue();
    let waiting = 0;
    socket.onMessage = (data) => {
      if (++waiting > MAX_WAITING_FRAMES) {
        metrics.overflow("phone_frames");
        return this.#closeWithError({ code: "rate_limited", message: "Too many frames" });
      }
      frames.run(() => this.#accept(data)).catch((error) => {
        log.warn(`An events socket failed: ${messageOf(error)}`);
        this.#closeWithError(RELAY_FAULT);
      }).finally(() => waiting--);
    };
    this.#send({ t: "ready", phoneId: this.#phoneId, protocol: PROTOCOL_VERSION });
  }

  async #accept(data: Buffer): Promise<void> {
    const frame = parseFrame(PhoneFrame, data);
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
    // The app repeats its subscriptions all the time, so an unchanged subscription is not sent on.
    if (old?.desktopId === desktopId && JSON.stringify(old.request) === JSON.stringify(request)) return;
    if ((!old && this.#subscriptions.size >= MAX_SUBSCRIPTIONS) || this.#subscribeLimit.take("") > 0) {
      throw new V1Error(
        "rate_limited",
        `A socket may hold ${MAX_SUBSCRIPTIONS} subscriptions, and make ${SUBSCRIBE_RATE.count} a minute`,
      );
    }
    const subscription = { id, desktopId, request, heapBytes: heapBytesOf(request) };
    this.#reservation.add(subscription.heapBytes - (old?.heapBytes ?? 0));
    if (this.#socket.closing.aborted) return;
    this.#subscriptions.set(id, subscription);
    // The old subscription is cancelled only once the new one is in place, so that no event is missed in between.
    await this.#open(subscription, { resumes: false });
    old?.cancel?.();
  }

  #unsubscribe(id: string): void {
    const subscription = this.#subscriptions.get(id);
    if (!subscription) return;
    subscription.cancel?.();
    this.#subscriptions.delete(id);
    this.#reservation.add(-subscription.heapBytes);
  }

  /** Resolves when the subscription is in place at the desktop's link, or is not going to be. */
  #open(subscription: Subscription, { resumes }: { resumes: boolean }): Promise<void> {
    const { id, desktopId, request } = subscription;
    const head = `{"t":"evt","subId":${JSON.stringify(id)},"deviceId":${JSON.stringify(desktopId)},"topic":`;
    const { promise, resolve } = Promise.withResolvers<void>();
    let state = "opening" as "opening" | "open" | "ended";
    const cancel = this.#context.routing.open(desktopId, { ...request, resumes }, {
      item: (topic, json) => {
        if (state === "open") return this.#write(`${head}${JSON.stringify(topic)},"payload":${json}}`);
        state = "open";
        resolve();
      },
      end: (error) => {
        state = "ended";
        resolve();
        this.#onSubscriptionEnd(subscription, error);
      },
    });
    if (state !== "ended") subscription.cancel = () => resolve(cancel());
    return promise;
  }

  #onSubscriptionEnd(subscription: Subscription, error: Failure | undefined): void {
    const { id } = subscription;
    subscription.cancel = undefined;
    if (error?.code === "messages_lost") return this.#closeWithError(error);
    if (this.#subscriptions.get(id) !== subscription || this.#socket.closing.aborted) return;
    if (error && !isOffline(error)) {
      this.#unsubscribe(id);
      this.#send({ t: "error", id, error });
    }
  }

  #onDesktopStatus(deviceId: string, connected: boolean): void {
    this.#send({ t: "evt", subId: null, deviceId, topic: "device.status", payload: { deviceId, connected } });
    if (!connected || this.#socket.closing.aborted) return;
    for (const subscription of this.#subscriptions.values()) {
      if (subscription.desktopId === deviceId && !subscription.cancel) this.#open(subscription, { resumes: true });
    }
  }

  #send(frame: object): void {
    this.#write(JSON.stringify(frame));
  }

  #closeWithError(error: Failure): void {
    this.#socket.send(Buffer.from(JSON.stringify({ t: "error", id: null, error })));
    this.#socket.close(TRY_AGAIN, error.code);
  }
}
