// Opens a TCP or TLS connection to an https address: directly, or through the proxy that HTTPS_PROXY names.
import { once } from "node:events";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as tlsRequest } from "node:https";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls, type TLSSocket } from "node:tls";
import { urlToHttpOptions } from "node:url";
// @ts-types="@types/proxy-from-env"
import { getProxyForUrl } from "proxy-from-env";
import { messageOf } from "../runtime/text.ts";
import { trustDenoCert } from "../runtime/workarounds/deno_cert.ts";

/** The proxy cannot be used or reached, or it refuses. The message leaves out its address, which can hold a password. */
export class ProxyError extends Error {}

export interface DialOptions {
  proxy?: URL | undefined;
  /** The IP address to use without a proxy, which saves looking up the name. */
  address?: string | undefined;
  /** Ends the attempt, and not the connection that it has made. */
  signal: AbortSignal;
}

/** The proxy that the environment names for an https or wss address, if any. */
export function proxyFor(url: URL): URL | undefined {
  const proxy = getProxyForUrl(url.href.replace(/^wss/, "https"));
  if (!proxy) return undefined;
  // The library gives a bare host:port the target's scheme, where every other tool takes it as plain HTTP.
  const isBare = !["https_proxy", "all_proxy"].flatMap((name) => [name, name.toUpperCase()])
    .some((name) => Deno.env.get(name) === proxy);
  const address = URL.parse(isBare ? proxy.replace(/^https/, "http") : proxy);
  if (address && /^https?:$/.test(address.protocol)) return address;
  throw new ProxyError(
    "The relay can be reached only through an http:// or https:// proxy. Check HTTPS_PROXY and ALL_PROXY",
  );
}

/** The caller has to listen for `close`. An error only destroys the socket. */
export async function dial(url: URL, { proxy, address, signal }: DialOptions): Promise<Socket> {
  const port = Number(url.port || 443);
  if (proxy) return await tunnel(`${url.hostname}:${port}`, proxy, signal);
  // Such a name always means this computer (RFC 6761), but few resolvers know that.
  const host = address ?? (url.hostname.endsWith(".localhost") ? "127.0.0.1" : hostOf(url));
  return await opened(connect({ host, port, noDelay: true }), "connect", signal);
}

/** Takes any certificate. Before it sends anything, the caller has to check `authorized`, or the key. */
export async function dialTls(url: URL, options: DialOptions): Promise<TLSSocket> {
  const [host, trust] = [hostOf(url), await trustDenoCert()];
  const socket = await dial(url, options);
  const secure = connectTls({
    socket,
    host,
    ...!isIP(host) && { servername: host },
    rejectUnauthorized: false,
    ...trust,
  });
  return await opened(secure.once("close", () => socket.destroy()), "secureConnect", options.signal);
}

function hostOf({ hostname }: URL): string {
  return hostname.replace(/^\[|\]$/g, "");
}

async function opened<S extends Socket>(socket: S, event: string, signal: AbortSignal): Promise<S> {
  try {
    await once(socket.on("error", () => {}), event, { signal });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

/** `https-proxy-agent` does this only for an HTTP request, and a stream needs the bare socket. */
async function tunnel(target: string, proxy: URL, signal: AbortSignal): Promise<Socket> {
  const { hostname, port, auth } = urlToHttpOptions(proxy);
  const isTls = proxy.protocol === "https:";
  const request = (isTls ? tlsRequest : plainRequest)({
    hostname,
    port,
    method: "CONNECT",
    path: target,
    headers: {
      host: target,
      ...auth && { "proxy-authorization": `Basic ${new TextEncoder().encode(auth).toBase64()}` },
    },
    agent: false,
    // Node would otherwise check the proxy's certificate against the name in the `host` header.
    ...isTls && { servername: isIP(hostOf(proxy)) ? "" : proxy.hostname, ...await trustDenoCert() },
  });
  try {
    const answered = once(request.on("error", () => {}).end(), "connect", { signal });
    const [{ statusCode }, socket] = await answered as [IncomingMessage, Socket];
    if (statusCode === 200) return socket.on("error", () => {}).setNoDelay();
    socket.destroy();
    throw new Error(`it answered ${statusCode}`);
  } catch (error) {
    request.destroy();
    throw new ProxyError(signal.aborted ? "it gave no answer" : messageOf(error));
  }
}
