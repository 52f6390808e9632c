import * as z from "zod";
import { randomToken } from "../runtime/bytes.ts";
import { type Clock, MINUTE, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { AppleToken, Stored } from "../store/records.ts";
import type { Store } from "../store/store.ts";
import { Reason, relayedVerdictOf } from "./apns_reasons.ts";
import { Endpoint, type Reply } from "./endpoint.ts";
import type { Provider, PushMessage, Verdict } from "./provider.ts";

/** Two phones can have builds with different keys, and a wrong key must not push out the right one. */
const MAX_ENROLL_KEYS = 3;
const ENROLL_RETRY_MS = MINUTE;

const Enrolled = z.object({ token: z.string().regex(/^[!-~]{1,4096}$/) });
const Pushed = z.object({ outcome: z.string(), reason: Reason });

type Failure = Extract<Verdict, { action: "retry" | "drop" }>;

interface PushRelayOptions {
  url: URL;
  /** Only for the log: previews are taken out before a message gets here. */
  preview: boolean;
  caCerts?: string[];
  store: Store;
  clock: Clock;
  log: Log;
}

/** The app publisher's server, which holds the APNs key. It is not contacted until an app brings a key to enrol with. */
export class PushRelay implements Provider {
  readonly name = "relay";
  readonly #options: PushRelayOptions;
  readonly #endpoint: Endpoint;
  readonly #enrollment: Stored<"pushRelay">;
  /** By key, for the last minute. */
  readonly #failures = new Map<string, { failure: Failure; at: number }>();
  #enrolling: Promise<Failure | undefined> | undefined;
  /** Set from a 401 until the relay takes a credential. Another 401 meanwhile is not cured by enrolling at once. */
  #rejected = false;
  #disclosed = false;

  private constructor(options: PushRelayOptions, enrollment: Stored<"pushRelay">) {
    this.#options = options;
    this.#endpoint = new Endpoint(options.url, options.clock, { caCerts: options.caCerts ?? [] });
    this.#enrollment = enrollment;
    if (this.ready) this.#disclose();
  }

  static async load(options: PushRelayOptions): Promise<PushRelay> {
    const url = options.url.href;
    const stored = await options.store.get("pushRelay");
    // One relay's secrets are never shown to another.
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

  async send({ token: deviceToken, environment }: AppleToken, message: PushMessage): Promise<Verdict> {
    const { token } = this.#enrollment;
    // Enrolling takes time, in which the notice may have been settled.
    if (!token) return await this.#enrollOnce() ?? { action: "again" };
    const notification = message.kind === "alert" ? message.alert : { kind: "widget" };
    const headers = { authorization: `Bearer ${token}` };
    const reply = await this.#endpoint.post("/v1/push", headers, { deviceToken, environment, notification });
    if ("cause" in reply) return { action: "retry", afterMs: SECOND, ...reply };
    if (reply.status === 401) return this.#discard(token);
    if (reply.status === 200) this.#rejected = false;
    return verdictOfPush(reply);
  }

  /** It has no call for this, so it gets a push for no device, which it can only refuse. */
  async probe(): Promise<string | undefined> {
    const { token } = this.#enrollment;
    if (!token) return (await this.#enrollOnce())?.cause;
    const reply = await this.#endpoint.post("/v1/push", { authorization: `Bearer ${token}` }, {});
    if ("cause" in reply) return reply.cause;
    const verdict = reply.status === 401 ? await this.#discard(token) : verdictOfPush(reply);
    if (verdict.action === "again") return this.probe();
    return "cause" in verdict && ![200, 400, 422].includes(reply.status) ? verdict.cause : undefined;
  }

  close(): void {
    this.#endpoint.close();
  }

  async #discard(token: string): Promise<Verdict> {
    if (token !== this.#enrollment.token) return { action: "again" };
    const isRepeat = this.#rejected;
    this.#rejected = true;
    await this.#save({ token: undefined });
    const cause = "The push relay answered 401. It refuses the credential that it has just issued.";
    return isRepeat ? { action: "retry", cause, afterMs: ENROLL_RETRY_MS, holds: "all" } : { action: "again" };
  }

  #enrollOnce(): Promise<Failure | undefined> {
    return this.#enrolling ??= this.#tryKeys().finally(() => this.#enrolling = undefined);
  }

  /** Goes on to another key only if the relay refuses this one. */
  async #tryKeys(): Promise<Failure | undefined> {
    const now = this.#options.clock.now();
    for (const [key, { at }] of this.#failures) if (Math.abs(now - at) >= ENROLL_RETRY_MS) this.#failures.delete(key);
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
    const later = (cause: string): Failure => ({ action: "retry", cause, afterMs: ENROLL_RETRY_MS });
    if ("cause" in reply) return later(reply.cause);
    if (reply.status === 403) {
      return { action: "drop", cause: "The push relay answered 403. It does not accept the app's enrolment key." };
    }
    const token = reply.status === 200 && Enrolled.safeParse(reply.json).data?.token;
    if (!token) return later(`The push relay answered ${reply.status} to enrolment, and gave no credential.`);
    await this.#save({ token, keys: [...new Set([enrollKey, ...this.#enrollment.keys])] });
    this.#disclose();
  }

  /** The first key is the one that last worked, and stays. The others make room, oldest first. */
  #keysWith(newest: string): string[] {
    const { keys } = this.#enrollment;
    return [...keys.slice(0, 1), newest, ...keys.slice(1)].slice(0, MAX_ENROLL_KEYS);
  }

  async #save(fields: Partial<Stored<"pushRelay">>): Promise<void> {
    const { store, log } = this.#options;
    await store.commit({ kind: "pushRelay", value: Object.assign(this.#enrollment, fields) })
      .catch((error) => log.warn(`Cannot store the enrolment with the push relay: ${messageOf(error)}`));
  }

  #disclose(): void {
    const { url, preview, log } = this.#options;
    if (this.#disclosed) return;
    this.#disclosed = true;
    log.info(
      `Offline notifications go through ${url.origin}, a third party. ` +
        (preview
          ? "It sees their previews: titles, commands and the ends of replies. " +
            "--no-push-preview leaves those out, and --no-push sends nothing."
          : "They carry no preview."),
    );
  }
}

function verdictOfPush({ status, headers, json }: Reply): Verdict {
  const answered = `The push relay answered ${status}.`;
  if (status === 429) {
    const afterMs = Math.max(SECOND, Number(headers.get("retry-after")) * SECOND || MINUTE);
    return { action: "retry", cause: `${answered} This bridge has sent too much.`, afterMs, holds: "all" };
  }
  if (status >= 500) return { action: "retry", cause: `${answered} The fault is on its side.`, afterMs: 5 * SECOND };
  const pushed = status === 200 && Pushed.safeParse(json).data;
  if (!pushed) return { action: "drop", cause: `${answered} It did not take the notification.` };
  const { outcome, reason } = pushed;
  if (outcome === "sent") return { action: "sent" };
  const cause = `The push relay could not deliver the notification${reason ? ` (${reason})` : ""}.`;
  // Without a reason of Apple's, the likely cause is the relay's own link to Apple.
  return relayedVerdictOf(reason) ??
    (outcome === "invalid-token" ? { action: "drop", cause } : { action: "retry", cause, afterMs: MINUTE });
}
