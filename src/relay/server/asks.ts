// The relay's list of one desktop's open asks (approvals and questions that wait for a person), and the delivery of a
// phone's decision. Asks are kept in memory only, and end with the desktop's link.
import { MIB } from "../../runtime/bytes.ts";
import { type Cancel, SECOND } from "../../runtime/clock.ts";
import { heapBytesOf } from "../../runtime/json.ts";
import { type Decision, type Failure, type Fields, type RelayFrame, type SettledBy, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { askKey, type Reader } from "./routing.ts";

const MAX_ASKS = 1024;
const MAX_HEAP_BYTES = 32 * MIB;
/** How long a desktop that has read a decision has to object that the decision came too late. */
const OBJECTION_WAIT_MS = 2 * SECOND;
/** How long to wait for the desktop to take a decision. The app gives up after 30 s. */
const DECISION_WAIT_MS = 20 * SECOND;

export const ASK_TOPICS = ["approval.ask", "question.ask"];
export const UNKNOWN_ASK = "The ask is unknown, has expired or has been answered";

export interface OpenAsk {
  askId: string;
  topic: string;
  payload: Fields;
  askedAt: number;
  expiresAt: number;
}

/** What the asks need of their link. */
interface LinkCallbacks {
  send(frame: RelayFrame): void;
  /** Called when an ask is added or removed, just before the event about it is published. */
  changed(): void;
  /** Calls back once the desktop has read all that was sent before. */
  afterRead(run: () => void): void;
  publish(topic: string, payload: Fields, sessionId: unknown): void;
}

interface AskEntry {
  ask: OpenAsk;
  heapBytes: number;
  cancelExpiry: Cancel;
  /** Set while a phone's decision is on its way. */
  deciding?: { decision: Decision["decision"]; end(failure?: Failure): void } | undefined;
}

export class OpenAsks {
  readonly #link: LinkCallbacks;
  readonly #context: RelayContext;
  readonly #entries = new Map<string, AskEntry>();
  #heapBytes = 0;
  #keys: readonly string[] | undefined;

  constructor(link: LinkCallbacks, context: RelayContext) {
    this.#link = link;
    this.#context = context;
  }

  get keys(): readonly string[] {
    return this.#keys ??= [...this.#entries.keys()].map(askKey);
  }

  list(): OpenAsk[] {
    return this.#entries.values().filter(({ deciding }) => !deciding).map(({ ask }) => ask).toArray();
  }

  /** Adds an ask, or renews its expiry if it is already open. Throws if the desktop's asks exceed the limits. */
  announce(askId: string, topic: string, payload: Fields): void {
    const { clock, settings, metrics } = this.#context;
    const old = this.#entries.get(askId);
    const ttlMs = settings.approvalTtlSeconds * SECOND;
    const ask = { askId, topic, payload, askedAt: old?.ask.askedAt ?? clock.now(), expiresAt: clock.now() + ttlMs };
    const heapBytes = heapBytesOf(payload);
    old?.cancelExpiry();
    const cancelExpiry = clock.after(ttlMs, () => this.#drop(askId, "timeout"));
    this.#heapBytes += heapBytes - (old?.heapBytes ?? 0);
    const entry = Object.assign(old ?? {}, { ask, heapBytes, cancelExpiry }) as AskEntry;
    this.#entries.set(askId, entry);
    if (!old) this.#changed();
    if (this.#entries.size > MAX_ASKS || this.#heapBytes > MAX_HEAP_BYTES) {
      metrics.overflow("asks");
      throw new Error("Too many asks are open");
    }
    if (typeof payload.refused === "string") {
      const code = payload.refusedAs === "gateway_internal" ? payload.refusedAs : "bad_args";
      entry.deciding?.end({ code, message: `The desktop did not take the answer: ${payload.refused}` });
    }
    if (!entry.deciding) this.#link.publish(topic, payload, payload.sessionId);
  }

  settle(askId: string, payload: Fields): void {
    const { ask, deciding, cancelExpiry, heapBytes = 0 } = this.#entries.get(askId) ?? {};
    this.#heapBytes -= heapBytes;
    if (this.#entries.delete(askId)) this.#changed();
    cancelExpiry?.();
    this.#link.publish("approval.settled", payload, ask?.payload.sessionId);
    if (payload.by === "phone" || payload.by === deciding?.decision) deciding?.end();
    else if (payload.by === "link_lost") deciding?.end(unconfirmed("link_lost"));
    else deciding?.end(new V1Error("unknown_ask", UNKNOWN_ASK).failure);
  }

  /** Succeeds only once the desktop has the decision and has not objected to it. */
  decide(askId: string, decision: Decision, reader: Reader): void {
    const { clock } = this.#context;
    const entry = this.#entries.get(askId);
    if (!entry || entry.deciding) throw new V1Error("unknown_ask", UNKNOWN_ASK);
    const deciding = entry.deciding = {
      decision: decision.decision,
      end(failure?: Failure) {
        entry.deciding = undefined;
        cancelTimer();
        reader.end(failure);
      },
    };
    let cancelTimer = clock.after(DECISION_WAIT_MS, () => deciding.end(unconfirmed("timeout")));
    this.#link.send({ t: "approval", askId, ...decision });
    if (entry.ask.payload.confirmsDecision === true) return;
    // The spec does not oblige a desktop to confirm a decision. Unless the desktop has promised to, the decision counts
    // once the desktop has read it and has let the time to object pass.
    this.#link.afterRead(() => {
      if (entry.deciding !== deciding) return;
      cancelTimer();
      const by = decision.decision === "cancelled" ? "cancelled" : "phone";
      cancelTimer = clock.after(OBJECTION_WAIT_MS, () => this.#drop(askId, by));
    });
  }

  dropAll(): void {
    for (const askId of this.#entries.keys()) this.#drop(askId, "link_lost");
  }

  #changed(): void {
    this.#keys = undefined;
    this.#link.changed();
  }

  #drop(askId: string, by: SettledBy): void {
    this.settle(askId, { askId, by });
  }
}

function unconfirmed(code: "timeout" | "link_lost"): Failure {
  return new V1Error(code, "The desktop has not confirmed the decision. If the ask is listed again, it is open")
    .failure;
}
