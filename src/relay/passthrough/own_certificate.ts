// The key and the certificate for a relay's own name, and the record of its address from which join links are made.
// They are among the relay's records, so all nodes of a cluster have the same.
//
// Only the DSH Remote app needs this certificate, and the web app when it asks whether its computer is off. A computer
// knows the relay by the key in its join link.
import { fingerprintOf } from "../../net/certificates/fingerprint.ts";
import { selfSigned } from "../../net/certificates/identity.ts";
import { ManagedCertificate } from "../../net/certificates/managed_certificate.ts";
import type { Certificate } from "../../net/certificates/tls_server.ts";
import type { RelayContext } from "../server/context.ts";
import { UNAVAILABLE } from "../server/records.ts";

interface Options {
  domain: string;
  acmeUrl: URL;
  /** From `--tls-cert`. With it, nothing is ordered. */
  tls?: Certificate | undefined;
}

export class OwnCertificate implements Disposable {
  readonly #options: Options;
  readonly #context: RelayContext;
  /** The relay's key, with a self-signed certificate. */
  #identity: Certificate;
  #managed: ManagedCertificate | undefined;
  #isStopped = false;

  private constructor(options: Options, context: RelayContext, identity: Certificate) {
    this.#options = options;
    this.#context = context;
    this.#identity = identity;
  }

  static async load(options: Options, context: RelayContext): Promise<OwnCertificate> {
    const site = await context.records.get("site", "").catch(unlessOutage);
    return new OwnCertificate(options, context, site?.tls ?? await selfSigned(context.clock.now()));
  }

  /** What to present until {@link serve} gives another. */
  get first(): Certificate {
    return this.#options.tls ?? this.#identity;
  }

  get accountThumbprint(): string | undefined {
    return this.#managed?.accountThumbprint;
  }

  /** Records the address, and keeps a certificate from now on. A node without its Redis does so when that is back. */
  async serve(url: URL, present: (certificate: Certificate) => void): Promise<void> {
    const start = () => this.#start(url, present).catch(unlessOutage);
    this.#context.recordEvents.on("recovered", start);
    await start();
  }

  [Symbol.dispose](): void {
    this.#isStopped = true;
    this.#managed?.stop();
  }

  async #start({ origin: url }: URL, present: (certificate: Certificate) => void): Promise<void> {
    const { records, clock, log } = this.#context;
    const { domain, acmeUrl, tls: files } = this.#options;
    const keyBefore = this.#identity.key;
    await records.update("site", "", (old) => {
      const tls = this.#identity = old?.tls ?? this.#identity;
      // The key in the files can change, so a link must not outlive it.
      const pin = files ? undefined : fingerprintOf(tls.cert);
      return old?.url === url && old.pin === pin ? old : { ...old, url, tls, pin };
    });
    const { key } = this.#identity;
    if (files || (this.#managed && key === keyBefore)) return;
    this.#managed?.stop();
    present(this.#identity);
    this.#managed = await ManagedCertificate.load({
      name: domain,
      key,
      acmeUrl,
      update: (id, change) => records.update("acme", id, change),
      onCertificate: present,
      clock,
      log,
    });
    if (this.#isStopped) return this.#managed.stop();
    this.#managed.logProblem();
    this.#managed.check();
  }
}

function unlessOutage(error: unknown): undefined {
  if (error !== UNAVAILABLE) throw error;
}
