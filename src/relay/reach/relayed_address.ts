// The address that a computer has at the relay that it has joined. This puts together the link, the certificate and
// the server for relayed connections, and visits the address now and then to see that our own key answers there.
import { MAX_CLOCK_ERROR_MS } from "../../net/certificates/attempts.ts";
import { servedKey } from "../../net/certificates/fingerprint.ts";
import type { TlsIdentity } from "../../net/certificates/identity.ts";
import { ManagedCertificate } from "../../net/certificates/managed_certificate.ts";
import { serveStreams, type StreamServer } from "../../net/listener.ts";
import type { Routes } from "../../net/routes.ts";
import { type Cancel, type Clock, MINUTE, SECOND } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { describe, type Problem, WRONG_CLOCK } from "../../runtime/problem.ts";
import { proxyFor } from "../../runtime/proxy/settings.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import type { Store } from "../../store/store.ts";
import { ReachLink } from "./link.ts";
import { OTHER_KEY, VISITING, visitProblem } from "./problems.ts";
import { type Join, reachUrlOf, STREAM_WAIT_MS } from "./wire.ts";

const VISIT_MS = { afterSuccess: 15 * MINUTE, afterFailure: MINUTE, wait: STREAM_WAIT_MS + 2 * SECOND };

export interface AddressParts {
  /** What relayed phones are served. */
  routes: Routes;
  identity: TlsIdentity;
  acmeUrl: URL;
  store: Store;
  clock: Clock;
  log: Log;
}

/** The `reach` of `bridge status --json`. */
export interface ReachStatus {
  url: string;
  /** The link is up, the certificate is valid, and no other key has been seen at the address. */
  ready: boolean;
  certificateExpiresAt: number | null;
  /** Also set while it is ready, if a renewal or a visit fails. */
  error?: string;
}

export class RelayedAddress {
  readonly url: URL;
  readonly relayUrl: string;
  readonly certificate: ManagedCertificate;
  readonly #parts: AddressParts;
  readonly #server: StreamServer;
  readonly #link: ReachLink;
  readonly #stopped = new AbortController();
  #visitProblem: Problem | undefined = VISITING;
  #cancelVisit: Cancel | undefined;
  #lastLinkProblem: string | undefined;

  private constructor(join: Join, parts: AddressParts, server: StreamServer, certificate: ManagedCertificate) {
    this.url = reachUrlOf(join);
    this.relayUrl = join.relayUrl;
    this.certificate = certificate;
    this.#parts = parts;
    this.#server = server;
    this.#link = new ReachLink({
      join,
      account: certificate.accountThumbprint,
      // Marked, so that whatever the relay claims, a relayed caller never shares a limit with one on the LAN.
      onStream: (stream, phoneAddress) => server.accept(stream, `relay:${phoneAddress}`),
      onChange: () => this.#onLinkChange(),
      clock: parts.clock,
    });
  }

  /** Nothing is dialled before {@link start}. */
  static async load(join: Join, parts: AddressParts): Promise<RelayedAddress> {
    const { routes, identity, store } = parts;
    // A server of its own, so that strangers who come through the relay cannot evict those on the LAN.
    using opened = new DisposableStack();
    const server = opened.adopt(serveStreams(routes, { tls: identity }), (server) => server.close());
    const updates = new SerialQueue();
    const certificate = await ManagedCertificate.load({
      ...parts,
      name: reachUrlOf(join).hostname,
      key: identity.key,
      update: (id, change) =>
        updates.run(async () => {
          const old = (await store.list("acme")).get(id);
          const value = change(old);
          if (value !== old) await store.commit({ kind: "acme", id, value });
        }),
      onCertificate: (certificate) => server.setCertificate(certificate),
      canBeChecked: () => address.#link.probe(),
    });
    const address: RelayedAddress = new RelayedAddress(join, parts, server, certificate);
    opened.move();
    return address;
  }

  get isConnected(): boolean {
    return !this.#link.problem;
  }

  /** Whether another key was seen there, and ours has not been seen since. Phones must then not be sent there. */
  get isTakenOver(): boolean {
    return this.#visitProblem === OTHER_KEY;
  }

  /**
   * Whether an app that pins the key can be sent there. A certificate shows that the name works for others, whatever
   * this computer's own DNS says.
   */
  get isUsable(): boolean {
    const hasArrived = !this.#visitProblem || this.#visitProblem === VISITING;
    return this.isConnected && !this.isTakenOver && (hasArrived || this.certificate.isValid);
  }

  /** The one to mend first. */
  get problem(): Problem | undefined {
    if (this.isTakenOver) return OTHER_KEY;
    const minutes = Math.round(Math.abs(this.#link.clockErrorMs) / MINUTE);
    const clock = minutes * MINUTE > MAX_CLOCK_ERROR_MS
      ? { ...WRONG_CLOCK, detail: `It differs from the relay's by ${minutes} minutes, so one of the two is wrong` }
      : undefined;
    return this.#link.problem ?? this.certificate.problem ?? clock ?? this.#visitProblem;
  }

  status(): ReachStatus {
    const { problem, certificate } = this;
    return {
      url: this.url.origin,
      ready: this.isConnected && certificate.isValid && !this.isTakenOver,
      certificateExpiresAt: certificate.expiresAt ?? null,
      ...problem && problem !== VISITING && { error: describe(problem) },
    };
  }

  start(): void {
    this.certificate.logProblem();
    this.#link.start();
  }

  /** For a person who has mended a cause: tries again at once whatever has failed. */
  async retry(): Promise<void> {
    await this.certificate.skipWait();
    if (!this.isTakenOver) this.#visitProblem = VISITING;
    if (await this.#link.probe()) this.#useLink();
    else this.#link.start();
  }

  /** Connects to the address as a phone would, and looks at the key. */
  async visit(): Promise<void> {
    const { identity, clock, log } = this.#parts;
    if (!this.isConnected) return;
    let problem;
    try {
      if ((await this.#keyAt(this.url)).fingerprint !== identity.fingerprint) problem = OTHER_KEY;
    } catch (error) {
      problem = this.isTakenOver ? OTHER_KEY : visitProblem(error, this.url);
    }
    if (this.#stopped.signal.aborted) return;
    const isNews = problem === OTHER_KEY || problem?.summary !== this.#visitProblem?.summary;
    if (problem && isNews && this.isConnected) log.warn(`${this.url.origin}: ${describe(problem)}`);
    this.#visitProblem = problem;
    this.#cancelVisit?.();
    this.#cancelVisit = clock.after(VISIT_MS[problem ? "afterFailure" : "afterSuccess"], () => this.visit());
  }

  /** The link works without a trusted certificate at the relay's own name, so nothing else shows that it lacks one. */
  relayLacksCertificate(): Promise<boolean> {
    return this.#keyAt(new URL(this.relayUrl)).then(({ isTrusted }) => !isTrusted, () => false);
  }

  stop(): void {
    this.#stopped.abort();
    this.#cancelVisit?.();
    this.certificate.stop();
    this.#link.stop();
    this.#server.close();
  }

  async #keyAt(url: URL): ReturnType<typeof servedKey> {
    const signal = AbortSignal.any([this.#stopped.signal, AbortSignal.timeout(VISIT_MS.wait)]);
    return await servedKey(url, { proxy: proxyFor(url), signal });
  }

  #onLinkChange(): void {
    const [{ problem }, { log }] = [this.#link, this.#parts];
    if (problem && problem.summary !== this.#lastLinkProblem) log.warn(describe(problem));
    this.#lastLinkProblem = problem?.summary;
    if (problem) return;
    log.info(`Phones can reach this computer through the relay, at ${this.url.origin}`);
    this.#useLink();
  }

  #useLink(): void {
    this.certificate.check();
    this.visit();
  }
}
