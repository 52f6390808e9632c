import { type Cancel, type Clock, MINUTE } from "../runtime/clock.ts";
import type { PushToken } from "../store/records.ts";
import type { PushMessage, Verdict } from "./provider.ts";

const MAX_PARCELS = 512;
/** From a first wait of a second, these span about half an hour. */
const MAX_ATTEMPTS = 12;
/** An attempt that may have rung the phone counts as this many, so that a slow provider rings it four times at most. */
const UNANSWERED_WEIGHT = 3;
const MAX_WAIT_MS = 30 * MINUTE;
/** Most urgent first. A full outbox drops from the other end. */
const URGENCY = ["test", "ask", "news", "widget"] as const;

/** One message on its way to one device. */
export interface Parcel {
  /** A parcel replaces one with the same key. */
  key: string;
  deviceId: string;
  /** A test is for a person who waits: it passes holds and is not retried. */
  urgency: typeof URGENCY[number];
  message: PushMessage;
  /** Asked just before each attempt. Undefined if the device should no longer get the message. */
  token(): PushToken | undefined;
}

/** `withdrawn` is no failure: the message was replaced, or there was no longer any need for it. */
export type Outcome = { result: "sent" | "withdrawn" } | { result: "failed"; cause: string };

interface OutboxOptions {
  send(token: PushToken, message: PushMessage): Promise<Verdict>;
  clock: Clock;
  /** Hears how each attempt went. With no `token`, the outbox itself gave the parcel up. */
  onVerdict(parcel: Parcel, verdict: Verdict, token?: PushToken): void;
}

interface Entry {
  parcel: Parcel;
  attempts: number;
  failures: number;
  cause?: string;
  /** Set while it waits for its next attempt. */
  cancelWait?: Cancel | undefined;
  resolve(outcome: Outcome): void;
}

/** The pushes that wait. Each server has one request at a time, which is all that Apple promises to take. */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #entries = new Map<string, Entry>();
  readonly #sending = new Map<string, { entry: Entry; done: Promise<void> }>();
  /** By device id, or "" for all that have the iOS app. */
  readonly #holds = new Map<string, Cancel>();
  #stopped = false;

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  get size(): number {
    return this.#entries.size;
  }

  deliver(parcel: Parcel): Promise<Outcome> {
    if (this.#stopped) return Promise.resolve({ result: "withdrawn" });
    const { promise, resolve } = Promise.withResolvers<Outcome>();
    const replaced = this.#entries.get(parcel.key);
    if (replaced) this.#finish(replaced, { result: "withdrawn" });
    this.#entries.set(parcel.key, { parcel, attempts: 0, failures: 0, resolve });
    if (this.size > MAX_PARCELS) {
      const least = [...this.#entries.values()].reduce((least, entry) => rank(entry) > rank(least) ? entry : least);
      this.#giveUp(least, `More than ${MAX_PARCELS} notifications were waiting, so one was dropped.`);
    }
    this.#pump();
    return promise;
  }

  /** Withdraws what is no longer needed, without waiting for its turn. */
  sweep(): void {
    for (const entry of this.#entries.values()) if (!entry.parcel.token()) this.#finish(entry, { result: "withdrawn" });
  }

  /** Resolves when nothing is being sent, and whatever is left is waiting for a retry. */
  async idle(): Promise<void> {
    while (this.#sending.size > 0) await Promise.all(this.#sending.values().map(({ done }) => done));
  }

  stop(): void {
    this.#stopped = true;
    for (const entry of this.#entries.values()) this.#finish(entry, { result: "withdrawn" });
    for (const cancel of this.#holds.values()) cancel();
  }

  #pump(): void {
    const inFlight = new Set(this.#sending.values().map(({ entry }) => entry));
    const due = [...this.#entries.values()].filter((entry) => !entry.cancelWait && !inFlight.has(entry));
    for (const entry of due.sort((a, b) => rank(a) - rank(b))) {
      const { parcel } = entry;
      const token = parcel.token();
      if (!token) this.#finish(entry, { result: "withdrawn" });
      else if (this.#options.clock.now() >= parcel.message.expiresAt) {
        this.#giveUp(entry, entry.cause ?? "The notification was out of date before it could be sent.");
      } else if (!this.#sending.has(serverOf(token)) && !this.#isHeld(parcel, token)) {
        this.#sending.set(serverOf(token), { entry, done: this.#attempt(entry, token) });
      }
    }
  }

  async #attempt(entry: Entry, token: PushToken): Promise<void> {
    const { send, onVerdict } = this.#options;
    const verdict = await send(token, entry.parcel.message);
    this.#sending.delete(serverOf(token));
    if (this.#stopped) return;
    onVerdict(entry.parcel, verdict, token);
    this.#obey(entry, verdict);
    this.#pump();
  }

  #obey(entry: Entry, verdict: Verdict): void {
    const { parcel } = entry;
    const weight = verdict.action === "retry" && verdict.maybeSent ? UNANSWERED_WEIGHT : 1;
    const waitMs = verdict.action === "retry" ? Math.min(MAX_WAIT_MS, verdict.afterMs * 2 ** entry.failures) : 0;
    entry.attempts += weight;
    if (verdict.action === "retry") entry.failures += weight;
    if (verdict.action === "retry" && verdict.holds) this.#hold(verdict.holds === "all" ? "" : parcel.deviceId, waitMs);
    if (this.#entries.get(parcel.key) !== entry) return;
    if (verdict.action === "sent") return this.#finish(entry, { result: "sent" });
    if (verdict.action === "again") {
      if (entry.attempts >= MAX_ATTEMPTS) this.#giveUp(entry, entry.cause ?? "The provider keeps asking for a login.");
      return;
    }
    if (verdict.action !== "retry" || parcel.urgency === "test" || entry.attempts >= MAX_ATTEMPTS) {
      return this.#finish(entry, { result: "failed", cause: verdict.cause });
    }
    entry.cause = verdict.cause;
    entry.cancelWait = this.#after(waitMs, () => entry.cancelWait = undefined);
  }

  #hold(name: string, ms: number): void {
    this.#holds.get(name)?.();
    this.#holds.set(name, this.#after(ms, () => this.#holds.delete(name)));
  }

  #isHeld({ urgency, deviceId }: Parcel, { environment }: PushToken): boolean {
    return urgency !== "test" && ((environment !== "web" && this.#holds.has("")) || this.#holds.has(deviceId));
  }

  #after(ms: number, release: () => void): Cancel {
    return this.#options.clock.after(ms, () => {
      release();
      this.#pump();
    });
  }

  #giveUp(entry: Entry, cause: string): void {
    this.#options.onVerdict(entry.parcel, { action: "drop", cause });
    this.#finish(entry, { result: "failed", cause });
  }

  #finish(entry: Entry, outcome: Outcome): void {
    this.#entries.delete(entry.parcel.key);
    entry.cancelWait?.();
    entry.resolve(outcome);
  }
}

function serverOf({ environment, token }: PushToken): string {
  return environment === "web" ? new URL(token).origin : environment;
}

function rank({ parcel }: Entry): number {
  return URGENCY.indexOf(parcel.urgency);
}
