// Works out the addresses at which phones can reach the bridge: on the LAN, at a relay that it has joined, through a
// tunnel, or at `--public-url`. They are looked up each time, since a laptop changes networks while the bridge runs.
import { isIPv6 } from "node:net";
import { bestAddress, isLoopback, isSpecificAddress, lanAddresses } from "../net/interfaces.ts";
import type { Port } from "../net/port.ts";
import type { PublicAddress } from "../net/public_address.ts";
import type { Tunnel } from "../net/tunnel/tunnel.ts";
import type { Destination } from "../phone/auth/pairing.ts";
import type { RouteHints } from "../protocol/login.ts";
import type { RelayedAddress } from "../relay/reach/relayed_address.ts";
import { describe } from "../runtime/problem.ts";
import { UsageError } from "../runtime/usage_error.ts";

const NO_CERTIFICATE = "This address has no certificate yet, so the DeepPilot app works and a browser does not.";

interface Listening {
  /** The value of `--host`. */
  host: string | undefined;
  port: number;
  fingerprint: string;
  /** A public address whose certificate phones trust without a pin. */
  remote: URL | undefined;
}

interface AddressParts extends Pick<Listening, "host" | "fingerprint"> {
  /** The TLS port, which is known only once the bridge listens. */
  port(): number;
  publicAddress: PublicAddress | undefined;
  tunnel: Tunnel | undefined;
  relayed(): RelayedAddress | undefined;
}

export class Addresses {
  readonly #parts: AddressParts;

  constructor(parts: AddressParts) {
    this.#parts = parts;
  }

  get lanUrl(): string {
    return `https://${advertisedHost(this.#parts.host)}:${this.#parts.port()}`;
  }

  get publicUrl(): URL | undefined {
    return this.#parts.tunnel?.url ?? this.#parts.publicAddress?.url;
  }

  /** The address that pairing advertises. */
  get url(): string {
    return (this.#usableRelayed?.url ?? this.publicUrl)?.origin ?? this.lanUrl;
  }

  /**
   * The Android app uses `remote` without the pin, even if it has paired at that very address. So a device that has
   * paired at a relay is never given a relay's address, and keeps to the one that it has pinned. On Wi-Fi that app
   * tries the LAN first. Both facts are read from its source. What the iOS app does is unknown.
   */
  routes(pairedAtRelay: boolean): RouteHints {
    const { host, port, fingerprint, publicAddress } = this.#parts;
    const relayed = pairedAtRelay ? undefined : this.#parts.relayed();
    const isRelayedTrusted = relayed?.certificate.isValid && !relayed.isTakenOver;
    const remote = isRelayedTrusted ? relayed.url : publicAddress?.servesOwnKey ? undefined : this.publicUrl;
    return routeHints({ host, port: port(), fingerprint, remote });
  }

  /**
   * The address and the pin for a pairing link, with a warning if the link may not work. A public address gets the pin
   * only if it is seen to serve the bridge's own key. A tunnel is not probed, since it always has its own certificate.
   */
  async forPairing(): Promise<Omit<Destination, "audience"> & { warning: string | undefined }> {
    const { fingerprint, publicAddress } = this.#parts;
    const relayed = this.#usableRelayed;
    if (relayed) {
      const { error } = relayed.status();
      const warning = relayed.certificate.isValid ? error : `${NO_CERTIFICATE} ${error}`;
      return { host: this.url, tlsFingerprint: fingerprint, isRelayed: true, warning };
    }
    const isReached = await publicAddress?.check() ?? true;
    const isPinned = !this.publicUrl || (isReached && publicAddress?.servesOwnKey);
    return { host: this.url, tlsFingerprint: isPinned ? fingerprint : undefined, warning: this.#warning(isReached) };
  }

  get #usableRelayed(): RelayedAddress | undefined {
    const relayed = this.#parts.relayed();
    return relayed?.isUsable ? relayed : undefined;
  }

  #warning(isReached: boolean): string | undefined {
    const { url } = this;
    const problem = this.#parts.relayed()?.problem;
    if (problem) return `This link does not go through the relay. ${describe(problem)}`;
    const tunnel = this.#parts.tunnel?.status();
    if (tunnel?.connected === false) {
      return `The tunnel is down${this.publicUrl ? "" : ", so this link is for the LAN only"}. ${tunnel.error}`;
    }
    if (!isReached) {
      return `This computer cannot reach ${url}, so the link has no pin. ` +
        "It will work only if that address has a certificate that phones trust.";
    }
    if (!isLoopback(new URL(url))) return undefined;
    return `A phone cannot reach ${url}. Join a network, or check --host and --public-url of \`serve\`.`;
  }
}

function advertisedHost(host: string | undefined): string {
  const listened = () => Deno.networkInterfaces().filter(({ family }) => host !== "0.0.0.0" || family === "IPv4");
  const address = isSpecificAddress(host) ? host : bestAddress(listened()) ?? "127.0.0.1";
  return isIPv6(address) ? `[${address}]` : address;
}

/** The TLS port and the plain HTTP port, in that order. */
export function portsOf(flags: { host?: string | undefined; port: number; localPort: number }): [Port, Port] {
  if (flags.port !== 0 && flags.port === flags.localPort) throw new UsageError("--port and --local-port must differ");
  return [{ host: flags.host, port: flags.port }, { host: "127.0.0.1", port: flags.localPort, flag: "--local-port" }];
}

export function routeHints(
  { host, port, fingerprint, remote }: Listening,
  interfaces = Deno.networkInterfaces(),
): RouteHints {
  const addresses = lanAddresses(interfaces).filter((address) => !isSpecificAddress(host) || address === host);
  const urls = addresses.map((address) => `https://${address}:${port}`);
  return {
    ...urls.length > 0 && { lan: { urls, tlsFingerprint: fingerprint } },
    ...remote && { remote: { url: remote.origin } },
  };
}
