import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { Buffer } from "node:buffer";
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import type { Duplex } from "node:stream";
import { MINUTE, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { isOutOfDescriptors, keepAccepting } from "../runtime/workarounds/keep_accepting.ts";
import { dropRest } from "./body.ts";
import { bind, type Port } from "./port.ts";
import { Crowd } from "./unauthenticated_pool.ts";

/** Connections that have not become WebSockets. */
const MAX_PLAIN_CONNECTIONS = 256;
/** When file descriptors run out, that limit is lowered for a while, but not below this. */
const SHORTAGE = { minConnections: 16, lastsMs: MINUTE };
/** Requests of one connection that wait for their answers. The server itself would take all that arrive. */
const MAX_PIPELINED = 16;
const PARSE_ERROR = -1;
const REQUEST_TIMEOUT_MS = 30 * SECOND;
/** Longer than apps and proxies keep theirs: a POST that meets a closing connection is not sent again. */
const KEEP_ALIVE_MS = 75 * SECOND;
/** Deno's own timer outlives a connection that is cut, and holds 16 KB of it, beyond any count of connections. */
const NO_HANDSHAKE_TIMER = -1;

export interface Bindings extends HttpBindings {
  /** Keeps the connection from being evicted until this response ends. The caller bounds how many it keeps. */
  keep(): void;
}

export interface Routes {
  fetch(request: Request, env: Bindings): Response | Promise<Response>;
  /** Takes over the socket, and with it the duty to bound and to close it. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

export interface ListenOptions extends Port {
  tls?: { key: string; cert: string } | undefined;
  maxPlainConnections?: number;
  /** For a request to arrive. It is checked at this interval too, so a slow one has up to twice as long. */
  requestTimeoutMs?: number;
  log?: Log;
}

export interface Listener {
  port: number;
  close(): void;
}

export async function listen(routes: Routes, options: ListenOptions): Promise<Listener> {
  const { tls, maxPlainConnections = MAX_PLAIN_CONNECTIONS, requestTimeoutMs = REQUEST_TIMEOUT_MS } = options;
  const plain = new Crowd<Socket>(maxPlainConnections);
  const admit = (socket: Socket) => plain.add(socket, socket.remoteAddress)?.destroy();
  // Keyed by the pair of endpoints, which is all that a TLS socket is known to share with the TCP one under it.
  const open = new Map<string, Socket>();
  const keyOf = (socket: Socket) => `${socket.localAddress} ${socket.remoteAddress} ${socket.remotePort}`;
  function exempt(request: IncomingMessage): Socket | undefined {
    const socket = open.get(keyOf(request.socket));
    if (socket) plain.delete(socket);
    return socket;
  }
  const bindingsOf = ({ incoming, outgoing }: HttpBindings): Bindings => ({
    incoming,
    outgoing,
    keep() {
      const socket = exempt(incoming);
      outgoing.once("close", () => socket?.destroyed === false && admit(socket));
    },
  });
  const answer = getRequestListener(
    (request, env) => routes.fetch(request, bindingsOf(env as HttpBindings)),
    // Its cleanup cuts an upload that was refused early, before the caller has read the refusal.
    { overrideGlobalObjects: false, autoCleanupIncoming: false },
  );
  const unanswered = new WeakMap<Socket, number>();
  function handler(incoming: IncomingMessage, outgoing: ServerResponse): void {
    const { socket } = incoming;
    const count = (change: number) => unanswered.set(socket, (unanswered.get(socket) ?? 0) + change).get(socket) ?? 0;
    if (count(1) > MAX_PIPELINED) return abandon(socket);
    outgoing.prependOnceListener("finish", () => {
      count(-1);
      if (!incoming.complete) dropRest(incoming, requestTimeoutMs);
    });
    answer(incoming, outgoing);
  }
  const settings = {
    // The server would refuse these requests, and those with an odd `Expect`, without their being counted.
    requireHostHeader: false,
    headersTimeout: requestTimeoutMs,
    requestTimeout: requestTimeoutMs,
    connectionsCheckingInterval: requestTimeoutMs,
    keepAliveTimeout: KEEP_ALIVE_MS,
  };
  const server = tls
    ? createTlsServer({ ...settings, ...tls, minVersion: "TLSv1.2", handshakeTimeout: NO_HANDSHAKE_TIMER }, handler)
    : createServer(settings, handler);
  const handshakes = new WeakMap<Socket, NodeJS.Timeout>();

  server.on("checkExpectation", handler);
  server.on("connection", (socket: Socket) => {
    const key = keyOf(socket);
    open.set(key, socket);
    if (tls) handshakes.set(socket, setTimeout(() => socket.destroy(), requestTimeoutMs));
    socket.once("close", () => {
      clearTimeout(handshakes.get(socket));
      plain.delete(socket);
      if (open.get(key) === socket) open.delete(key);
    });
    admit(socket);
  });
  server.on("secureConnection", (secure: Socket) => {
    const socket = open.get(keyOf(secure));
    if (socket) clearTimeout(handshakes.get(socket));
  });
  server.on("upgrade", (request: IncomingMessage, socket: Duplex, head: Buffer) => {
    exempt(request);
    routes.upgrade(request, socket, head);
  });

  let shortageEndsAt = 0;
  /** Strangers must not hold the descriptors that phones, the store and calls to DSH need. */
  function freeDescriptors(): void {
    if (performance.now() > shortageEndsAt) plain.max = maxPlainConnections;
    if (plain.size <= SHORTAGE.minConnections || !isOutOfDescriptors()) return;
    shortageEndsAt = performance.now() + SHORTAGE.lastsMs;
    plain.max = Math.max(SHORTAGE.minConnections, Math.floor(plain.size / 2));
    while (plain.size > plain.max) plain.evictExtra()?.destroy();
    options.log?.warn(`Out of file descriptors: keeping only ${plain.max} anonymous connections. Raise \`ulimit -n\`.`);
  }

  await bind(server, options);
  const stopAccepting = keepAccepting(server, freeDescriptors);
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      stopAccepting();
      server.close();
      for (const socket of plain) socket.destroy();
    },
  };
}

/**
 * The parser would go on through what it has read, and the server would keep each of those thousands of requests until
 * the socket has closed. No public call stops it.
 */
function abandon(socket: Socket & { parser?: { onIncoming(): number } }): void {
  if (socket.parser) socket.parser.onIncoming = () => PARSE_ERROR;
  socket.destroy();
}

export function refuseUpgrade(socket: Duplex, status: number, json?: object): void {
  socket.on("error", () => {});
  const body = json ? JSON.stringify(json) : "";
  const head = [
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}`,
    "Connection: close",
    `Content-Length: ${Buffer.byteLength(body)}`,
    ...json ? ["Content-Type: application/json"] : [],
  ];
  socket.end(`${head.join("\r\n")}\r\n\r\n${body}`, () => socket.destroy());
}
