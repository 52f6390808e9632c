// Opens a TCP or TLS connection to an address, directly or through a proxy. `runtime/proxy/settings.ts` says which.
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import { connect as connectTls, type ConnectionOptions, type TLSSocket } from "node:tls";
import { MAX_SOCKS_FIELD_BYTES, type Proxy, ProxyError, withProxy } from "../runtime/proxy/settings.ts";
import { messageOf } from "../runtime/text.ts";
import { hostOf, isTls, portOf } from "../runtime/urls.ts";
import { trustDenoCert } from "../runtime/workarounds/deno_cert.ts";

export interface DialOptions {
  proxy?: Proxy | undefined;
  /** The IP address to use without a proxy, which saves looking up the name. */
  address?: string | undefined;
  /** Ends the attempt, and not the connection that it has made. */
  signal: AbortSignal;
}

type Trust = Pick<ConnectionOptions, "ca" | "rejectUnauthorized">;

/** The caller has to listen for `close`. An error only destroys the socket. */
export async function dial(url: URL, { proxy, address, signal }: DialOptions): Promise<Socket> {
  if (proxy) return await dialThrough(proxy, url, signal);
  // Such a name always means this computer (RFC 6761), but few resolvers know that.
  const host = address ?? (/\.localhost\.?$/.test(url.hostname) ? "127.0.0.1" : hostOf(url));
  return await opened(connect({ host, port: portOf(url), noDelay: true }), "connect", signal);
}

/** Takes any certificate. Before it sends anything, the caller has to check `authorized`, or the key. */
export async function dialTls(url: URL, options: DialOptions): Promise<TLSSocket> {
  const trust = { rejectUnauthorized: false, ...await trustDenoCert() };
  return await startTls(await dial(url, options), hostOf(url), { trust, signal: options.signal });
}

/** For the `createConnection` of a request or a WebSocket. If the URL asks for TLS, the certificate is checked. */
export async function dialUrl(url: URL, { trust = {}, ...options }: DialOptions & { trust?: Trust }): Promise<Socket> {
  const socket = await dial(url, options);
  return isTls(url) ? await startTls(socket, hostOf(url), { trust, signal: options.signal }) : socket;
}

function startTls(socket: Socket, host: string, { trust, signal }: { trust: Trust; signal: AbortSignal }) {
  const secure = connectTls({ socket, host, ...!isIP(host) && { servername: host }, ...trust });
  return opened(secure.once("close", () => socket.destroy()), "secureConnect", signal);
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

async function dialThrough(proxy: Proxy, url: URL, signal: AbortSignal): Promise<Socket> {
  const { scheme, host, port } = proxy;
  let socket: Socket | undefined;
  const abandon = () => socket?.destroy();
  signal.addEventListener("abort", abandon);
  try {
    socket = await opened(connect({ host, port, noDelay: true }), "connect", signal);
    if (scheme === "https") socket = await startTls(socket, host, { trust: await trustDenoCert(), signal });
    await (scheme === "socks5h" ? askSocksProxy : askHttpProxy)(socket, proxy, url);
    signal.throwIfAborted();
    return socket;
  } catch (error) {
    abandon();
    throw new ProxyError(withProxy(signal.aborted ? "no answer in time" : messageOf(error), proxy));
  } finally {
    signal.removeEventListener("abort", abandon);
  }
}

async function askHttpProxy(socket: Socket, { login }: Proxy, url: URL): Promise<void> {
  const target = `${url.hostname}:${portOf(url)}`;
  const credentials = login && new TextEncoder().encode(`${login.username}:${login.password}`).toBase64();
  const headers = { host: target, ...credentials && { "proxy-authorization": `Basic ${credentials}` } };
  const asked = request({ createConnection: () => socket, method: "CONNECT", path: target, headers });
  const [{ statusCode }] = await once(asked.on("error", () => {}).end(), "connect") as [IncomingMessage];
  if (statusCode !== 200) throw new Error(`HTTP ${statusCode}`);
}

async function askSocksProxy(socket: Socket, { host, port, login }: Proxy, url: URL): Promise<void> {
  // The library would throw from an event handler, which ends the process.
  if (url.hostname.length > MAX_SOCKS_FIELD_BYTES) throw new Error("the name is too long");
  const { SocksClient } = await import("socks");
  if (socket.destroyed) throw new Error("the connection was closed");
  await SocksClient.createConnection({
    existing_socket: socket,
    command: "connect",
    proxy: { type: 5, host, port, ...login && { userId: login.username, password: login.password } },
    destination: { host: hostOf(url), port: portOf(url) },
  });
  // The library resumes the socket a moment later, and whatever then arrived before its next reader would be lost.
  await setImmediate();
  Object.assign(socket, { readableFlowing: null });
}
