// Keeps a trusted certificate for one name and one key: orders it, renews it, and says why if it cannot.
//
// A certificate authority (CA) allows few orders and fewer failures. So each attempt is written down before it is made,
// with the wait that follows it, and neither a crash loop nor a second node can add attempts.
import { createPrivateKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import { type Cancel, type Clock, DAY, HOUR, MINUTE, SECOND } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { PrivateJwk, type Stored } from "../../store/records.ts";
import { describe, type Problem } from "../problem.ts";
import { AcmeClient, AcmeError, thumbprintOf } from "./acme.ts";
import { acmeProblem } from "./acme_problems.ts";
import type { Certificate } from "./tls_server.ts";

/** The wait after each failure in a row. Let's Encrypt allows five failed checks of one name in an hour. */
const WAIT_MINUTES = [1, 4, 16, 30, 30, 30, 60, 120, 240, 360];
/** A `Retry-After` beyond this is taken for a fault. The longest of Let's Encrypt's limits lasts a week. */
const MAX_WAIT_MS = 8 * DAY;
const ATTEMPT_MS = MINUTE;
/** Timers stand still while a computer sleeps, so the date is looked at this often and no long timer is set. */
const CHECK_MS = { valid: MINUTE, due: 2 * SECOND };
/** A share, because authorities keep shortening the lifetime. */
const RENEW_AFTER_SHARE = 2 / 3;
export const MAX_CLOCK_ERROR_MS = 10 * MINUTE;

type State = Stored<"acme">;
type Times = { renewsAt: number; expiresAt: number };

/** Changes the record with this id in one step. `change` may be called again, and returns `old` to change nothing. */
type UpdateState = (id: string, change: (old: State | undefined) => State) => Promise<unknown>;

interface Options {
  name: string;
  /** In PEM. Only its public half leaves this process. */
  key: string;
  acmeUrl: URL;
  update: UpdateState;
  /** Called for a stored certificate too, and for one that another node has got. */
  onCertificate(certificate: Certificate): void;
  /** Asked just before an attempt. False if the CA's check could not be answered now. */
  canBeChecked?(): Promise<boolean>;
  clock: Clock;
  log: Log;
}

export class ManagedCertificate {
  readonly #options: Options;
  readonly #stopped = new AbortController();
  #state: State;
  #served: { cert: string } & Times | undefined;
  #isChecking = false;
  #cancelCheck: Cancel | undefined;
  /** Set if the last check could not read or write the record. */
  #fault: string | undefined;

  private constructor(options: Options) {
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    this.#options = options;
    this.#state = { accountKey: PrivateJwk.parse(privateKey.export({ format: "jwk" })), failures: 0 };
  }

  /** Nothing is ordered before the first {@link check}. */
  static async load(options: Options): Promise<ManagedCertificate> {
    const managed = new ManagedCertificate(options);
    // To take up an order that a stop has cut short places no new one, so there is no need to wait.
    await managed.#update((old) => old.orderUrl && !old.failure ? { ...old, wait: undefined } : old);
    return managed;
  }

  get accountThumbprint(): string {
    return thumbprintOf(this.#state.accountKey);
  }

  /** Both are known once the CA has been reached. */
  get account(): Pick<State, "accountUrl" | "termsUrl"> {
    return { accountUrl: this.#state.accountUrl, termsUrl: this.#state.termsUrl };
  }

  get expiresAt(): number | undefined {
    return this.#served?.expiresAt;
  }

  get isValid(): boolean {
    return this.#options.clock.now() < (this.expiresAt ?? 0);
  }

  /** There can be one while the certificate is still valid, if it cannot be renewed. */
  get problem(): Problem | undefined {
    const { failure, wait } = this.#state;
    if (this.#fault) return acmeProblem({ type: "local", detail: this.#fault });
    if (!this.#isDue) return undefined;
    if (failure && wait) {
      const next = new Date(wait.since + wait.ms).toLocaleString(undefined, {
        dateStyle: "medium",
        timeStyle: "short",
      });
      return acmeProblem({ ...failure, detail: `${failure.detail}; the next try is at ${next}` });
    }
    return this.isValid ? undefined : { summary: "A certificate is being ordered.", advice: "", isPending: true };
  }

  logProblem(): void {
    const [{ problem }, { name, log }] = [this, this.#options];
    if (problem && !problem.isPending) log.warn(`No new certificate for ${name}: ${describe(problem)}`);
  }

  /** For a person who has mended the cause. It ends a wait of our own, but not one that the CA has asked for. */
  async skipWait(): Promise<void> {
    if (this.#isChecking) return;
    await this.#update((old) =>
      old.wait?.isFromCa && this.#isWaiting(old) ? old : { ...old, failure: undefined, wait: undefined }
    );
  }

  /** Orders a certificate if one is due, now and from now on. */
  async check(): Promise<void> {
    const { canBeChecked, clock, log } = this.#options;
    if (this.#isChecking || this.#stopped.signal.aborted) return;
    this.#isChecking = true;
    this.#cancelCheck?.();
    try {
      await this.#update((old) => old);
      const isWanted = this.#isDue && !this.#isWaiting(this.#state);
      if (isWanted && await canBeChecked?.() !== false && await this.#claimAttempt()) await this.#attempt();
      this.#fault = undefined;
    } catch (error) {
      if (!this.#fault && !this.#stopped.signal.aborted) log.warn(`Cannot keep the certificate: ${messageOf(error)}`);
      this.#fault = messageOf(error);
    }
    this.#isChecking = false;
    const untilDue = (this.#served?.renewsAt ?? 0) - clock.now();
    if (this.#stopped.signal.aborted) return;
    this.#cancelCheck = clock.after(
      untilDue > 0 ? Math.min(untilDue, CHECK_MS.valid) : CHECK_MS.due,
      () => this.check(),
    );
  }

  stop(): void {
    this.#cancelCheck?.();
    this.#stopped.abort();
  }

  get #isDue(): boolean {
    return this.#options.clock.now() >= (this.#served?.renewsAt ?? 0);
  }

  #isWaiting({ wait }: State): boolean {
    const now = this.#options.clock.now();
    // A wait that begins in the future was set by a clock that has been corrected since.
    return wait !== undefined && now < wait.since + wait.ms && now > wait.since - MAX_CLOCK_ERROR_MS;
  }

  /** Counts the attempt as failed until it succeeds. False during a wait, or if another node was first. */
  async #claimAttempt(): Promise<boolean> {
    const [now, { cert }] = [this.#options.clock.now(), this.#state];
    let isClaimed = false;
    await this.#update((old) => {
      isClaimed = !this.#isWaiting(old) && old.cert === cert;
      if (!isClaimed) return old;
      const minutes = WAIT_MINUTES[old.failures] ?? Math.max(...WAIT_MINUTES);
      return { ...old, failures: old.failures + 1, wait: { since: now, ms: minutes * MINUTE } };
    });
    return isClaimed;
  }

  async #attempt(): Promise<void> {
    const { name, key, acmeUrl, clock, log } = this.#options;
    const signal = AbortSignal.any([this.#stopped.signal, AbortSignal.timeout(ATTEMPT_MS)]);
    const save = (fields: Partial<State>) => this.#update((old) => ({ ...old, ...fields }));
    const { accountKey, cert: before } = this.#state;
    let hasOrdered = false;
    try {
      const ca = await AcmeClient.open(acmeUrl, accountKey, signal);
      // By a clock that is far ahead every certificate is due, and so would be each new one.
      if (clock.now() - ca.time > MAX_CLOCK_ERROR_MS && ca.time < (this.#served?.renewsAt ?? 0)) {
        throw new AcmeError("clock", `The certificate authority's time is ${new Date(ca.time).toISOString()}`);
      }
      const terms = ca.termsUrl ? `, and accepting its terms at ${ca.termsUrl}` : "";
      log.info(`Ordering a certificate for ${name} from ${acmeUrl.host}${terms}`);
      await save({ termsUrl: ca.termsUrl, accountUrl: await ca.logIn() });
      hasOrdered = true;
      const orderUrl = this.#state.orderUrl ?? await ca.order(name);
      await save({ orderUrl });
      const cert = await ca.complete(orderUrl, await (await import("./x509.ts")).signingRequest(key, name));
      const leaf = this.#leafOf(cert);
      if (!leaf) {
        throw Object.assign(new AcmeError("malformed", "Its certificate is not for our key"), { endsOrder: true });
      }
      // A success has a wait too, in case the new certificate is due at once.
      const wait = { since: clock.now(), ms: Math.min(HOUR, (leaf.expiresAt - leaf.renewsAt) / 2) };
      await save({ cert, failures: 0, failure: undefined, wait, orderUrl: undefined });
      log.info(`Got a certificate for ${name}, good until ${new Date(leaf.expiresAt).toISOString()}`);
    } catch (error) {
      if (!(error instanceof AcmeError) || this.#stopped.signal.aborted) throw error;
      const isNew = error.type !== this.#state.failure?.type;
      await this.#update((old) => old.cert === before ? failed(old, error, { now: clock.now(), hasOrdered }) : old);
      if (isNew || hasOrdered) this.logProblem();
    }
  }

  /** There is a record for each name and CA, so that a mistyped flag costs no certificate. */
  async #update(change: (old: State) => State): Promise<void> {
    const { name, key, acmeUrl, update, onCertificate } = this.#options;
    this.#stopped.signal.throwIfAborted();
    let state = this.#state;
    await update(`${name} ${acmeUrl}`, (old = this.#state) => state = change(old));
    const { cert } = this.#state = state;
    const leaf = cert !== this.#served?.cert && cert && this.#leafOf(cert);
    if (!leaf) return;
    this.#served = { cert, ...leaf };
    onCertificate({ key, cert });
  }

  /** The times of the first certificate of a chain, if it is one for our key. */
  #leafOf(chain: string): Times | undefined {
    try {
      const leaf = new X509Certificate(chain);
      if (!leaf.checkPrivateKey(createPrivateKey(this.#options.key))) return undefined;
      const [from, expiresAt] = [Date.parse(leaf.validFrom), Date.parse(leaf.validTo)];
      return { expiresAt, renewsAt: from + (expiresAt - from) * RENEW_AFTER_SHARE };
    } catch {
      return undefined;
    }
  }
}

function failed(old: State, error: AcmeError, { now, hasOrdered }: { now: number; hasOrdered: boolean }): State {
  const { type, message, endsOrder, retryAfterMs = 0 } = error;
  // Only what the CA counts makes the wait grow. A laptop without a network would otherwise wait for hours.
  const isCounted = hasOrdered || (type !== "unreachable" && type !== "clock");
  const ownMs = isCounted && type !== "busy" ? old.wait?.ms ?? MINUTE : MINUTE;
  return {
    ...old,
    failures: old.failures - (isCounted ? 0 : 1),
    failure: { type, detail: oneLine(message, 400) },
    wait: { since: now, ms: Math.min(retryAfterMs, MAX_WAIT_MS) || ownMs, isFromCa: retryAfterMs > 0 },
    orderUrl: endsOrder ? undefined : old.orderUrl,
  };
}
