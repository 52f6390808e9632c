// Sends pushes for the iOS app through the push relay, a server of the app's publisher that holds the APNs key. The
// bridge first enrols there to get a credential, with an enrolment key that the app supplies. Until an app has supplied
// one, the relay is not contacted.
import * as z from "zod";
import { randomToken } from "../runtime/bytes.ts";
import { type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { AppleToken, Stored } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { relayNotification } from "./apns_message.ts";
import { Reason, relayedResultOf } from "./apns_reasons.ts";
import { Endpoint, type Reply } from "./endpoint.ts";
import type { AppleProvider, AttemptResult, PushMessage } from "./provider.ts";

/**
 * Two phones can have builds with different enrolment keys. Several are kept, so that a wrong key evicts no right one.
 */
const MAX_ENROLL_KEYS = 3;
const ENROLL_RETRY_MS = MINUTE;
/** The longest that the relay's `Retry-After` can put off the next enrolment. */
const MAX_ENROLL_RETRY_MS = 30 * MINUTE;

const Enrolled = z.object({ token: z.string().regex(/^[!-~]{1,4096}$/) });
const Pushed = z.object({ outcome: z.string(), reason: Reason });

type Failure = Extract<AttemptResult, { action: "retry" | "drop" }>;

interface PushRelayOptions {
  url: URL;
  /** Only for the log: previews are taken out before a message gets here. */
  preview: boolean;
  caCerts?: string[];
  store: Store;
  clock: Clock;
  log: Log;
}

export class PushRelay implements AppleProvider {
  readonly name = "relay";
  readonly #options: PushRelayOptions;
  readonly #endpoint: Endpoint;
  readonly #enrollment: Stored<"pushRelay">;
  /** The failed enrolments that are too recent to try again, by enrolment key. */
  readonly #failures = new Map<string, { failure: Failure; at: number }>();
  #enrolling: Promise<Failure | undefined> | undefined;
  /**
   * Set from a 401 until the relay accepts a credential. A second 401 in that time shows that enrolling again at once
   * does not help, so the bridge backs off.
   */
  #rejected = false;
  #hasLoggedPrivacyNote = false;

  private constructor(options: PushRelayOptions, enrollment: Stored<"pushRelay">) {
    this.#options = options;
    this.#endpoint = new Endpoint(options.url, options.clock, { caCerts: options.caCerts ?? [] });
    this.#enrollment = enrollment;
    if (this.ready) this.#logPrivacyNote();
  }

  static async load(options: PushRelayOptions): Promise<PushRelay> {
    const url = options.url.href;
    const stored = await options.store.get("pushRelay");
    // If the URL has changed, the stored keys and credential belong to another relay, and must not be sent to this one.
    return new PushRelay(options, stored?.url === url ? stored : { url, clientId: `u_${randomToken(16)}`, keys: [] });
  }

  get ready(): boolean {
    return this.#enrollment.token !== undefined;
  }

  get configured(): boolean {
    return this.#enrollment.keys.length > 0;
  }

  async enroll(enrollKey: string): Promise<string | undefined> {
    if (!this.#enrollment.keys.includes(enrollKey)) await this.#save({ keys: this.#keysWith(enrollKey) });
    return this.ready ? undefined : (await this.#enrollOnce())?.cause;
  }

  async send({ token: deviceToken, environment }: AppleToken, message: PushMessage): Promise<AttemptResult> {
    const { token } = this.#enrollment;
    // The notice may be settled while the bridge enrols. So nothing is sent now, and the outbox checks and tries again.
    if (!token) return await this.#enrollOnce() ?? { action: "retryNow" };
    const notification = relayNotification(message);
    const headers = { authorization: `Bearer ${token}` };
    const reply = await this.#endpoint.post("/v1/push", headers, { deviceToken, environment, notification });
    if ("cause" in reply) return { action: "retry", afterMs: SECOND, ...reply };
    if (reply.status === 401) return this.#discardCredential(token);
    if (reply.status === 200) this.#rejected = false;
    return resultOfPush(reply);
  }

  /** The relay has no health check, so it is sent a push with no device token, which it can only refuse. */
  async probe(): Promise<string | undefined> {
    const { token } = this.#enrollment;
    if (!token) return (await this.#enrollOnce())?.cause;
    const reply = await this.#endpoint.post("/v1/push", { authorization: `Bearer ${token}` }, {});
    if ("cause" in reply) return reply.cause;
    const result = reply.status === 401 ? await this.#discardCredential(token) : resultOfPush(reply);
    if (result.action === "retryNow") return this.probe();
    return "cause" in result && ![200, 400, 422].includes(reply.status) ? result.cause : undefined;
  }

  close(): void {
    this.#endpoint.close();
  }

  async #discardCredential(token: string): Promise<AttemptResult> {
    if (token !== this.#enrollment.token) return { action: "retryNow" };
    const isRepeat = this.#rejected;
    this.#rejected = true;
    await this.#save({ token: undefined });
    const cause = "The push relay answered 401. It refuses the credential that it has just issued.";
    return isRepeat ? { action: "retry", cause, afterMs: ENROLL_RETRY_MS, throttles: "all" } : { action: "retryNow" };
  }

  #enrollOnce(): Promise<Failure | undefined> {
    return this.#enrolling ??= this.#tryKeys().finally(() => this.#enrolling = undefined);
  }

  /** Tries the enrolment keys in order. It moves on to the next only if the relay refuses a key, not if it is down. */
  async #tryKeys(): Promise<Failure | undefined> {
    const now = this.#options.clock.now();
    for (const [key, { failure, at }] of this.#failures) {
      if (Math.abs(now - at) >= (failure.action === "retry" ? failure.afterMs : ENROLL_RETRY_MS)) {
        this.#failures.delete(key);
      }
    }
    const recent = [...this.#failures.values()].map(({ failure }) => failure);
    const outage = recent.find(({ action }) => action === "retry");
    if (outage) return outage;
    let failure = recent.at(-1);
    for (const key of this.#enrollment.keys) {
      if (this.#failures.has(key) || this.#failures.size >= MAX_ENROLL_KEYS) continue;
      failure = await this.#tryKey(key);
      if (failure) this.#failures.set(key, { failure, at: now });
      if (failure?.action !== "drop") break;
    }
    return failure;
  }

  async #tryKey(enrollKey: string): Promise<Failure | undefined> {
    const reply = await this.#endpoint.post("/v1/enroll", {}, { clientId: this.#enrollment.clientId, enrollKey });
    if ("cause" in reply) return { action: "retry", cause: reply.cause, afterMs: ENROLL_RETRY_MS };
    if (reply.status === 403) {
      return { action: "drop", cause: "The push relay answered 403. It does not accept the app's enrolment key." };
    }
    const token = reply.status === 200 && Enrolled.safeParse(reply.json).data?.token;
    if (!token) {
      const cause = `The push relay answered ${reply.status} to enrolment, and gave no credential.`;
      const afterMs = Math.min(MAX_ENROLL_RETRY_MS, Math.max(ENROLL_RETRY_MS, reply.retryAfterMs ?? 0));
      return { action: "retry", cause, afterMs };
    }
    await this.#save({ token, keys: [...new Set([enrollKey, ...this.#enrollment.keys])] });
    this.#logPrivacyNote();
  }

  /** Adds a key to the list. The first key, which last worked, always stays. Of the others, the oldest is dropped. */
  #keysWith(newest: string): string[] {
    const { keys } = this.#enrollment;
    return [...keys.slice(0, 1), newest, ...keys.slice(1)].slice(0, MAX_ENROLL_KEYS);
  }

  async #save(fields: Partial<Stored<"pushRelay">>): Promise<void> {
    const { store, log } = this.#options;
    await store.commit({ kind: "pushRelay", value: Object.assign(this.#enrollment, fields) })
      .catch((error) => log.warn(`Cannot store the enrolment with the push relay: ${messageOf(error)}`));
  }

  #logPrivacyNote(): void {
    const { url, preview, log } = this.#options;
    if (this.#hasLoggedPrivacyNote) return;
    this.#hasLoggedPrivacyNote = true;
    log.info(
      `Offline notifications go through ${url.origin}, a third party. ` +
        (preview
          ? "It sees their previews: titles, commands and the ends of replies. " +
            "--no-push-preview leaves those out, and --no-push sends nothing."
          : "They carry no preview."),
    );
  }
}

function resultOfPush({ status, retryAfterMs, json }: Reply): AttemptResult {
  const answered = `The push relay answered ${status}.`;
  if (status === 429) {
    const afterMs = retryAfterMs ?? MINUTE;
    return { action: "retry", cause: `${answered} This bridge has sent too much.`, afterMs, throttles: "all" };
  }
  if (status >= 500) {
    const retry = { action: "retry", cause: `${answered} The fault is on its side.`, afterMs: 5 * SECOND } as const;
    return retryAfterMs ? { ...retry, afterMs: retryAfterMs, throttles: "all" } : retry;
  }
  const pushed = status === 200 && Pushed.safeParse(json).data;
  if (!pushed) return { action: "drop", cause: `${answered} It did not take the notification.` };
  const { outcome, reason } = pushed;
  if (outcome === "sent") return { action: "sent" };
  const cause = `The push relay could not deliver the notification${reason ? ` (${reason})` : ""}.`;
  // Without a reason of Apple's, the likely cause is the relay's own link to Apple.
  return relayedResultOf(reason) ??
    (outcome === "invalid-token" ? { action: "drop", cause } : { action: "retry", cause, afterMs: MINUTE });
}
