// The queue of pushes that wait to be sent, most urgent first, with retries and backoff. Each server is sent one
// request at a time, which is all that Apple promises to accept. A provider makes one attempt, and says what to do
// next. Only `LiveActivities` retries by itself, since each of its attempts needs the newest state.
import { type Cancel, type Clock, MINUTE } from "../runtime/clock.ts";
import type { PushToken } from "../store/records.ts";
import type { AttemptResult, PushMessage } from "./provider.ts";

const MAX_WAITING = 512;
/** With a first wait of one second that doubles each time, this many attempts span about half an hour. */
const MAX_ATTEMPTS = 12;
/**
 * A request that got no answer may still have rung the phone. It counts as this many attempts, so that a slow provider
 * rings the phone four times at most.
 */
const UNANSWERED_WEIGHT = 3;
const MAX_WAIT_MS = 30 * MINUTE;
/** Most urgent first. `info` is a finished turn or an error. A full outbox drops the least urgent push. */
const URGENCY = ["test", "ask", "info", "activity", "widget"] as const;
/** Throttles on all the iOS app's tokens. What a widget or an activity has brought on must not hold back an approval. */
const [ALL, ALL_BUT_ASKS] = ["all", "all but asks"];

/** One message on its way to one device. */
export interface OutgoingPush {
  /** A push replaces a waiting push with the same key. */
  key: string;
  deviceId: string;
  /**
   * A person is waiting for the result of a `test`, so it ignores throttles and is not retried. Nor is an `activity`,
   * whose sender has a newer state by then.
   */
  urgency: typeof URGENCY[number];
  message: PushMessage;
  /** Called just before each attempt. Returns undefined if the device should no longer get the message. */
  token(): PushToken | undefined;
}

/**
 * `withdrawn` is no failure: the message was replaced, or there was no longer any need for it. `retryAfterMs` is set if
 * another attempt could succeed, and `isOverQuota` if the provider has asked the whole bridge to wait.
 */
export type Outcome = { result: "sent" | "withdrawn" } | {
  result: "failed";
  cause: string;
  retryAfterMs?: number;
  isOverQuota?: boolean;
};

interface OutboxOptions {
  send(token: PushToken, message: PushMessage): Promise<AttemptResult>;
  clock: Clock;
  /** Called after each attempt. Also called, with no `token`, when the outbox itself gives a push up. */
  onAttempt(push: OutgoingPush, result: AttemptResult, token?: PushToken): void;
}

interface Entry {
  push: OutgoingPush;
  attempts: number;
  failures: number;
  cause?: string;
  /** Set while the push waits for its next attempt. */
  cancelWait?: Cancel | undefined;
  resolve(outcome: Outcome): void;
}

export class Outbox {
  readonly #options: OutboxOptions;
  readonly #entries = new Map<string, Entry>();
  /** The request in flight to each server. */
  readonly #sending = new Map<string, { entry: Entry; done: Promise<void> }>();
  /** The tokens that are sent nothing until a timer ends, by `tokenNameOf`, `ALL` or `ALL_BUT_ASKS`. */
  readonly #throttles = new Map<string, Cancel>();
  #stopped = false;

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  get size(): number {
    return this.#entries.size;
  }

  deliver(push: OutgoingPush): Promise<Outcome> {
    if (this.#stopped) return Promise.resolve({ result: "withdrawn" });
    const { promise, resolve } = Promise.withResolvers<Outcome>();
    const replaced = this.#entries.get(push.key);
    if (replaced) this.#finish(replaced, { result: "withdrawn" });
    this.#entries.set(push.key, { push, attempts: 0, failures: 0, resolve });
    if (this.size > MAX_WAITING) {
      const least = [...this.#entries.values()].reduce((least, entry) => rank(entry) > rank(least) ? entry : least);
      this.#giveUp(least, `More than ${MAX_WAITING} notifications were waiting, so one was dropped.`);
    }
    this.#sendDue();
    return promise;
  }

  /** Withdraws what is no longer needed, without waiting for its turn. */
  withdrawUnneeded(): void {
    for (const entry of this.#entries.values()) if (!entry.push.token()) this.#finish(entry, { result: "withdrawn" });
  }

  /** Resolves when nothing is being sent, and whatever is left is waiting for a retry. */
  async idle(): Promise<void> {
    while (this.#sending.size > 0) await Promise.all(this.#sending.values().map(({ done }) => done));
  }

  stop(): void {
    this.#stopped = true;
    for (const entry of this.#entries.values()) this.#finish(entry, { result: "withdrawn" });
    for (const cancel of this.#throttles.values()) cancel();
  }

  #sendDue(): void {
    const inFlight = new Set(this.#sending.values().map(({ entry }) => entry));
    const due = [...this.#entries.values()].filter((entry) => !entry.cancelWait && !inFlight.has(entry));
    for (const entry of due.sort((a, b) => rank(a) - rank(b))) {
      const { push } = entry;
      const token = push.token();
      if (!token) this.#finish(entry, { result: "withdrawn" });
      else if (this.#options.clock.now() >= push.message.expiresAt) {
        this.#giveUp(entry, entry.cause ?? "The notification was out of date before it could be sent.");
      } else if (!this.#sending.has(serverOf(token)) && !this.#isThrottled(push, token)) {
        this.#sending.set(serverOf(token), { entry, done: this.#attempt(entry, token) });
      }
    }
  }

  async #attempt(entry: Entry, token: PushToken): Promise<void> {
    const { send, onAttempt } = this.#options;
    const result = await send(token, entry.push.message);
    this.#sending.delete(serverOf(token));
    if (this.#stopped) return;
    onAttempt(entry.push, result, token);
    this.#applyResult(entry, result);
    this.#sendDue();
  }

  #applyResult(entry: Entry, result: AttemptResult): void {
    const { push } = entry;
    const weight = result.action === "retry" && result.maybeSent ? UNANSWERED_WEIGHT : 1;
    const waitMs = result.action === "retry" ? Math.min(MAX_WAIT_MS, result.afterMs * 2 ** entry.failures) : 0;
    entry.attempts += weight;
    if (result.action === "retry") entry.failures += weight;
    if (result.action === "retry" && result.throttles) {
      const all = push.message.kind === "alert" ? ALL : ALL_BUT_ASKS;
      this.#throttle(result.throttles === "all" ? all : tokenNameOf(push), waitMs);
    }
    if (this.#entries.get(push.key) !== entry) return;
    if (result.action === "sent") return this.#finish(entry, { result: "sent" });
    if (result.action === "retryNow") {
      if (entry.attempts >= MAX_ATTEMPTS) this.#giveUp(entry, entry.cause ?? "The provider keeps asking for a login.");
      return;
    }
    if (result.action !== "retry") return this.#finish(entry, { result: "failed", cause: result.cause });
    if (push.urgency === "test" || push.urgency === "activity" || entry.attempts >= MAX_ATTEMPTS) {
      const isOverQuota = result.throttles === "all";
      return this.#finish(entry, { result: "failed", cause: result.cause, retryAfterMs: waitMs, isOverQuota });
    }
    entry.cause = result.cause;
    entry.cancelWait = this.#after(waitMs, () => entry.cancelWait = undefined);
  }

  #throttle(name: string, ms: number): void {
    this.#throttles.get(name)?.();
    this.#throttles.set(name, this.#after(ms, () => this.#throttles.delete(name)));
  }

  #isThrottled(push: OutgoingPush, { environment }: PushToken): boolean {
    if (push.urgency === "test") return false;
    const shared = environment === "web" ? [] : push.urgency === "ask" ? [ALL] : [ALL, ALL_BUT_ASKS];
    return [...shared, tokenNameOf(push)].some((name) => this.#throttles.has(name));
  }

  #after(ms: number, release: () => void): Cancel {
    return this.#options.clock.after(ms, () => {
      release();
      this.#sendDue();
    });
  }

  #giveUp(entry: Entry, cause: string): void {
    this.#options.onAttempt(entry.push, { action: "drop", cause });
    this.#finish(entry, { result: "failed", cause });
  }

  #finish(entry: Entry, outcome: Outcome): void {
    this.#entries.delete(entry.push.key);
    entry.cancelWait?.();
    entry.resolve(outcome);
  }
}

function serverOf({ environment, token }: PushToken): string {
  return environment === "web" ? new URL(token).origin : environment;
}

/** Apple counts pushes for each token, so too many to a Live Activity are no reason to hold back an approval. */
function tokenNameOf({ deviceId, message }: OutgoingPush): string {
  return `${deviceId} ${message.kind}`;
}

function rank({ push }: Entry): number {
  return URGENCY.indexOf(push.urgency);
}
