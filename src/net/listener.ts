import { getRequestListener, type Http2Bindings, type HttpBindings } from "@hono/node-server";
import type { Buffer } from "node:buffer";
import { once } from "node:events";
import { createServer, type IncomingMessage, STATUS_CODES } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { SECOND } from "../runtime/clock.ts";
import { messageOf } from "../runtime/text.ts";

/** Connections that have not become WebSockets. When there are more, the oldest makes room for the newcomer. */
const MAX_PLAIN_CONNECTIONS = 256;
const REQUEST_TIMEOUT_MS = 30 * SECOND;

export interface Routes {
  fetch(request: Request, env: HttpBindings | Http2Bindings): Response | Promise<Response>;
  /** Takes over the socket, and with it the duty to bound and to close it. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

export interface ListenOptions {
  /** All interfaces if unset. */
  host?: string | undefined;
  port: number;
  tls?: { key: string; cert: string };
}

export interface Listener {
  port: number;
  close(): void;
}

export async function listen(routes: Routes, { host, port, tls }: ListenOptions): Promise<Listener> {
  // The adapter's own Request is a stand-in that middleware cannot copy, unless it may replace the global class.
  const handler = getRequestListener(
    ({ url, method, headers, body }, env) => routes.fetch(new Request(url, { method, headers, body }), env),
    { overrideGlobalObjects: false },
  );
  const timeouts = { headersTimeout: REQUEST_TIMEOUT_MS, requestTimeout: REQUEST_TIMEOUT_MS };
  const server = tls
    ? createTlsServer({ ...timeouts, ...tls, minVersion: "TLSv1.2", handshakeTimeout: REQUEST_TIMEOUT_MS }, handler)
    : createServer(timeouts, handler);

  // Keyed by the pair of endpoints, which is all that a TLS socket is known to share with the TCP one under it.
  const plain = new Map<string, Socket>();
  const keyOf = (socket: Socket) => `${socket.localAddress} ${socket.remoteAddress} ${socket.remotePort}`;
  server.on("connection", (socket: Socket) => {
    const key = keyOf(socket);
    plain.set(key, socket);
    socket.once("close", () => plain.get(key) === socket && plain.delete(key));
    const [oldest] = plain;
    if (!oldest || plain.size <= MAX_PLAIN_CONNECTIONS) return;
    plain.delete(oldest[0]);
    oldest[1].destroy();
  });
  server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    plain.delete(keyOf(request.socket));
    routes.upgrade(request, socket, head);
  });

  try {
    await once(server.listen({ port, ...host && { host } }), "listening");
  } catch (error) {
    const cause = (error as { code?: string }).code === "EADDRINUSE" ? "it is already in use" : messageOf(error);
    throw new Error(`Cannot listen on port ${port}${host ? ` of ${host}` : ""}: ${cause}`);
  }
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of plain.values()) socket.destroy();
    },
  };
}

export function refuseUpgrade(socket: Duplex, status: number): void {
  socket.on("error", () => {});
  const response = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`;
  socket.end(response, () => socket.destroy());
}
