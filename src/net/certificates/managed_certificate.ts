// Keeps a trusted certificate for one name and one key: orders it, renews it, and says why if it cannot.
import { createPrivateKey, generateKeyPairSync, X509Certificate } from "node:crypto";
import { type Cancel, type Clock, HOUR, MINUTE, SECOND } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { describe, type Problem } from "../../runtime/problem.ts";
import { localTime, messageOf } from "../../runtime/text.ts";
import { PrivateJwk } from "../../store/records.ts";
import { AcmeClient, AcmeError, thumbprintOf } from "./acme.ts";
import { acmeProblem } from "./acme_problems.ts";
import * as attempts from "./attempts.ts";
import type { Certificate } from "./tls_server.ts";

/** Timers stand still while a computer sleeps, so the date is looked at this often and no long timer is set. */
const CHECK_MS = { valid: MINUTE, due: 2 * SECOND };
/** A share, because authorities keep shortening the lifetime. */
const RENEW_AFTER_SHARE = 2 / 3;

/** Another node is making the attempt, or has got the certificate meanwhile. */
class OvertakenError extends Error {}

type State = attempts.State;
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
  /** Asked just before an attempt. False if the certificate authority's check could not be answered now. */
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
  #isAttempting = false;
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
    await managed.#update(attempts.afterStart);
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
    return this.#now < (this.expiresAt ?? 0);
  }

  /** There can be one while the certificate is still valid, if it cannot be renewed. */
  get problem(): Problem | undefined {
    const { failure, failures, wait } = this.#state;
    if (this.#fault) return acmeProblem({ type: "local", detail: this.#fault });
    if (!this.#isDue) return undefined;
    const isCutShort = !this.#isAttempting && failures > 0 && attempts.isWaiting(this.#state, this.#now);
    if (wait && (failure || isCutShort)) {
      const { type = "interrupted", detail } = failure ?? {};
      const next = `the next try is at ${localTime(wait.since + wait.ms)}`;
      return acmeProblem({ type, detail: detail ? `${detail}; ${next}` : next });
    }
    return this.isValid ? undefined : { summary: "A certificate is being ordered.", advice: "", isPending: true };
  }

  logProblem(): void {
    const [{ problem }, { name, log }] = [this, this.#options];
    if (problem && !problem.isPending) log.warn(`No new certificate for ${name}: ${describe(problem)}`);
  }

  /** For a person who has mended the cause. */
  async skipWait(): Promise<void> {
    if (!this.#isAttempting) await this.#update((old) => attempts.withoutWait(old, this.#now));
  }

  /** Orders a certificate if one is due, now and from now on. */
  async check(): Promise<void> {
    const { canBeChecked, clock, log } = this.#options;
    if (this.#isChecking || this.#stopped.signal.aborted) return;
    this.#isChecking = true;
    this.#cancelCheck?.();
    try {
      await this.#update((old) => old);
      const isWanted = this.#isDue && !attempts.isWaiting(this.#state, this.#now);
      this.#isAttempting = isWanted && await canBeChecked?.() !== false;
      if (this.#isAttempting) await this.#attempt();
      this.#fault = undefined;
    } catch (error) {
      if (!this.#fault && !this.#stopped.signal.aborted) log.warn(`Cannot keep the certificate: ${messageOf(error)}`);
      this.#fault = messageOf(error);
    }
    this.#isChecking = this.#isAttempting = false;
    const untilDue = (this.#served?.renewsAt ?? 0) - this.#now;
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

  get #now(): number {
    return this.#options.clock.now();
  }

  get #isDue(): boolean {
    return this.#now >= (this.#served?.renewsAt ?? 0);
  }

  /** Does nothing if another node was first. */
  async #attempt(): Promise<void> {
    const { cert, failure: failureBefore } = this.#state;
    const save = async (change: (old: State) => State | false) => {
      let changed: State | false = false;
      await this.#update((old) => (changed = old.cert === cert && change(old)) || old);
      if (!changed) throw new OvertakenError();
    };
    try {
      await save((old) => !attempts.isWaiting(old, this.#now) && attempts.beforeAttempt(old, this.#now));
      await this.#order(save).catch(async (error) => {
        if (!(error instanceof AcmeError) || this.#stopped.signal.aborted) throw error;
        await save((old) => attempts.afterFailure(old, error, this.#now));
        if (error.type !== failureBefore?.type || error.endsOrder) this.logProblem();
      });
    } catch (error) {
      if (!(error instanceof OvertakenError)) throw error;
    }
  }

  async #order(save: (change: (old: State) => State) => Promise<void>): Promise<void> {
    const { name, key, acmeUrl, log } = this.#options;
    const signal = AbortSignal.any([this.#stopped.signal, AbortSignal.timeout(attempts.ATTEMPT_MS)]);
    const ca = await AcmeClient.open(acmeUrl, this.#state.accountKey, signal);
    // By a clock that is far ahead every certificate is due, and so would be each new one.
    if (this.#now - ca.time > attempts.MAX_CLOCK_ERROR_MS && ca.time < (this.#served?.renewsAt ?? 0)) {
      throw new AcmeError("clock", `The certificate authority's time is ${new Date(ca.time).toISOString()}`);
    }
    const { termsUrl } = ca;
    const terms = termsUrl ? `, and accepting its terms at ${termsUrl}` : "";
    log.info(`Ordering a certificate for ${name} from ${acmeUrl.host}${terms}`);
    await save((old) => old.orderUrl ? old : attempts.beforeOrder(old, this.#now));
    const accountUrl = await ca.logIn();
    await save((old) => ({ ...old, termsUrl, accountUrl }));
    const orderUrl = this.#state.orderUrl ?? await ca.order(name);
    await save((old) => ({ ...old, orderUrl }));
    const cert = await ca.complete(orderUrl, await (await import("./x509.ts")).signingRequest(key, name));
    const leaf = this.#leafOf(cert);
    if (!leaf) throw new AcmeError("malformed", "Its certificate is not for our key", { endsOrder: true });
    // A success has a wait too, in case the new certificate is due at once.
    const wait = { since: this.#now, ms: Math.min(HOUR, (leaf.expiresAt - leaf.renewsAt) / 2) };
    await save((old) => ({ ...old, cert, failures: 0, failure: undefined, wait, orderUrl: undefined }));
    log.info(`Got a certificate for ${name}, good until ${new Date(leaf.expiresAt).toISOString()}`);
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
