import { MIB } from "../../runtime/bytes.ts";
import { type Cancel, SECOND } from "../../runtime/clock.ts";
import { heapBytesOf } from "../../runtime/json.ts";
import { type Decision, type Failure, type Fields, type RelayFrame, type SettledBy, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import { askKey, type Reader } from "./routing.ts";

const MAX_ASKS = 1024;
const MAX_WEIGHT = 32 * MIB;
/** For a desktop that has read a decision to say that it came too late. */
const OBJECTION_MS = 2 * SECOND;
/** Under the 30 s after which the app gives up. */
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
interface Outlet {
  send(frame: RelayFrame): void;
  /** An ask has come or gone. Its event is published next. */
  changed(): void;
  /** Calls back once the desktop has read all that was sent before. */
  afterRead(run: () => void): void;
  publish(topic: string, payload: Fields, sessionId: unknown): void;
}

interface Held {
  ask: OpenAsk;
  weight: number;
  cancelExpiry: Cancel;
  /** Set while a phone's decision is on its way. */
  deciding?: { decision: Decision["decision"]; end(failure?: Failure): void } | undefined;
}

/** One desktop's open asks. They are in memory only, and end with its link. */
export class OpenAsks {
  readonly #outlet: Outlet;
  readonly #context: RelayContext;
  readonly #held = new Map<string, Held>();
  #weight = 0;
  #keys: readonly string[] | undefined;

  constructor(outlet: Outlet, context: RelayContext) {
    this.#outlet = outlet;
    this.#context = context;
  }

  get keys(): readonly string[] {
    return this.#keys ??= [...this.#held.keys()].map(askKey);
  }

  list(): OpenAsk[] {
    return this.#held.values().filter(({ deciding }) => !deciding).map(({ ask }) => ask).toArray();
  }

  /** A repeat renews the ask. Throws if the desktop has more than can be held. */
  announce(askId: string, topic: string, payload: Fields): void {
    const { clock, settings, metrics } = this.#context;
    const old = this.#held.get(askId);
    const ttlMs = settings.approvalTtlSeconds * SECOND;
    const ask = { askId, topic, payload, askedAt: old?.ask.askedAt ?? clock.now(), expiresAt: clock.now() + ttlMs };
    const weight = heapBytesOf(payload);
    old?.cancelExpiry();
    const cancelExpiry = clock.after(ttlMs, () => this.#drop(askId, "timeout"));
    this.#weight += weight - (old?.weight ?? 0);
    const held = Object.assign(old ?? {}, { ask, weight, cancelExpiry }) as Held;
    this.#held.set(askId, held);
    if (!old) this.#changed();
    if (this.#held.size > MAX_ASKS || this.#weight > MAX_WEIGHT) {
      metrics.overflow("asks");
      throw new Error("Too many asks are open");
    }
    if (typeof payload.refused === "string") {
      const code = payload.refusedAs === "gateway_internal" ? payload.refusedAs : "bad_args";
      held.deciding?.end({ code, message: `The desktop did not take the answer: ${payload.refused}` });
    }
    if (!held.deciding) this.#outlet.publish(topic, payload, payload.sessionId);
  }

  settle(askId: string, payload: Fields): void {
    const { ask, deciding, cancelExpiry, weight = 0 } = this.#held.get(askId) ?? {};
    this.#weight -= weight;
    if (this.#held.delete(askId)) this.#changed();
    cancelExpiry?.();
    this.#outlet.publish("approval.settled", payload, ask?.payload.sessionId);
    if (payload.by === "phone" || payload.by === deciding?.decision) deciding?.end();
    else if (payload.by === "link_lost") deciding?.end(unsure("link_lost"));
    else deciding?.end(new V1Error("unknown_ask", UNKNOWN_ASK).failure);
  }

  /** Succeeds only once the desktop has the decision and has not objected to it. */
  decide(askId: string, decision: Decision, reader: Reader): void {
    const { clock } = this.#context;
    const held = this.#held.get(askId);
    if (!held || held.deciding) throw new V1Error("unknown_ask", UNKNOWN_ASK);
    const deciding = held.deciding = {
      decision: decision.decision,
      end(failure?: Failure) {
        held.deciding = undefined;
        cancelTimer();
        reader.end(failure);
      },
    };
    let cancelTimer = clock.after(DECISION_WAIT_MS, () => deciding.end(unsure("timeout")));
    this.#outlet.send({ t: "approval", askId, ...decision });
    if (held.ask.payload.confirmsDecision === true) return;
    // The spec does not oblige a desktop to confirm a decision.
    this.#outlet.afterRead(() => {
      if (held.deciding !== deciding) return;
      cancelTimer();
      const by = decision.decision === "cancelled" ? "cancelled" : "phone";
      cancelTimer = clock.after(OBJECTION_MS, () => this.#drop(askId, by));
    });
  }

  dropAll(): void {
    for (const askId of this.#held.keys()) this.#drop(askId, "link_lost");
  }

  #changed(): void {
    this.#keys = undefined;
    this.#outlet.changed();
  }

  #drop(askId: string, by: SettledBy): void {
    this.settle(askId, { askId, by });
  }
}

function unsure(code: "timeout" | "link_lost"): Failure {
  return new V1Error(code, "The desktop has not confirmed the decision. If the ask is listed again, it is open")
    .failure;
}
