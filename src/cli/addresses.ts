// Where phones can reach the bridge. Looked up each time, since a laptop changes networks while the bridge runs.
import { isIPv6 } from "node:net";
import { bestAddress, lanAddresses } from "../net/address.ts";
import type { RouteHints } from "../phone/wire.ts";

export interface Listening {
  /** The value of `--host`. */
  host: string | undefined;
  port: number;
  fingerprint: string;
  /** An address whose certificate phones trust by themselves. */
  remote: URL | undefined;
}

export function advertisedHost(host: string | undefined): string {
  if (isOneAddress(host)) return isIPv6(host) ? `[${host}]` : host;
  return bestAddress(ipv4Interfaces()) ?? "127.0.0.1";
}

export function routeHints({ host, port, fingerprint, remote }: Listening, interfaces = ipv4Interfaces()): RouteHints {
  const addresses = lanAddresses(interfaces).filter((address) => !isOneAddress(host) || address === host);
  const urls = addresses.map((address) => `https://${address}:${port}`);
  return {
    ...urls.length > 0 && { lan: { urls, tlsFingerprint: fingerprint } },
    ...remote && { remote: { url: remote.origin } },
  };
}

function isOneAddress(host: string | undefined): host is string {
  return !!host && host !== "0.0.0.0" && host !== "::";
}

function ipv4Interfaces() {
  return Deno.networkInterfaces().filter(({ family }) => family === "IPv4");
}
