// Makes the client with which `fetch` reaches an outside address, through the proxy that `settings.ts` chooses.
import { isIPv6 } from "node:net";
import { createHttpClient } from "../workarounds/env_proxy.ts";
import { type Proxy, ProxyError } from "./settings.ts";

export function fetchClient(proxy: Proxy | undefined, options: Deno.CreateHttpClientOptions = {}): Deno.HttpClient {
  if (!proxy) return createHttpClient(options);
  const { variable, scheme, host, port, login } = proxy;
  // Deno would look the address up as a name, brackets and all.
  if (scheme === "socks5h" && isIPv6(host)) {
    throw new ProxyError(`${variable} has to give a SOCKS proxy by a name, such as localhost, and not an IPv6 address`);
  }
  const url = `${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return createHttpClient({ ...options, proxy: { url, ...login && { basicAuth: login } } });
}
