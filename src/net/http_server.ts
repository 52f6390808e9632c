// Serves HTTP, with or without TLS, on any stream whose peer has an address. It bounds what callers can make it hold
// before they have logged in: how many connections, how many requests ahead of their answers, and for how long.
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { Server as TlsServer } from "node:https";
import type { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { SECOND } from "../runtime/clock.ts";
import { destroyAndStopParsing } from "../runtime/workarounds/stop_parsing.ts";
import { withSetTimeout } from "../runtime/workarounds/stream_timeout.ts";
import { dropRest } from "./body.ts";
import { type Certificate, createTlsServer, setCertificate } from "./certificates/tls_server.ts";
import type { Bindings, Routes } from "./routes.ts";
import type { UnauthenticatedPool } from "./unauthenticated_pool.ts";

/** How many requests of one connection may wait for their answers. Node's server would take all that arrive. */
const MAX_PIPELINED = 16;
const REQUEST_TIMEOUT_MS = 30 * SECOND;
/** Longer than apps and proxies keep an idle connection, since they do not retry a POST that meets a closing one. */
const KEEP_ALIVE_MS = 75 * SECOND;

export interface HttpServerOptions {
  /** Without it, plain HTTP. */
  tls?: Certificate | undefined;
  /**
   * The time for a request to arrive. It is also the interval of the check, so a slow request has up to twice as long.
   */
  requestTimeoutMs?: number;
}

interface Connection {
  /** The raw stream, below any TLS. */
  stream: Duplex;
  peerAddress: string;
  unanswered: number;
}

export class HttpServer {
  readonly server: Server;
  readonly #pool: UnauthenticatedPool<Duplex>;
  /** By the stream, and also by the TLS socket on top of it. */
  readonly #connections = new WeakMap<Duplex, Connection>();

  /** A connection is in `pool`, and can be evicted from it, unless it is a WebSocket or a route keeps it. */
  constructor(routes: Routes, pool: UnauthenticatedPool<Duplex>, options: HttpServerOptions) {
    const { tls, requestTimeoutMs = REQUEST_TIMEOUT_MS } = options;
    const http = {
      // Node would itself refuse a request without a `Host`, or with an odd `Expect`, and such requests would then not
      // count against `MAX_PIPELINED`.
      requireHostHeader: false,
      headersTimeout: requestTimeoutMs,
      requestTimeout: requestTimeoutMs,
      connectionsCheckingInterval: requestTimeoutMs,
      keepAliveTimeout: KEEP_ALIVE_MS,
    };
    const onSecure = (socket: Duplex, stream: Duplex) => this.#connections.set(socket, this.#connectionOf(stream));
    const answer = getRequestListener(
      (request, env) => routes.fetch(request, this.#bindingsOf(env as HttpBindings)),
      // Hono's cleanup would cut off an upload that was refused early, before the caller has read the refusal.
      { overrideGlobalObjects: false, autoCleanupIncoming: false },
    );
    const onRequest = (incoming: IncomingMessage, outgoing: ServerResponse) => {
      const connection = this.#connectionOf(incoming.socket);
      if (++connection.unanswered > MAX_PIPELINED) return destroyAndStopParsing(incoming.socket);
      outgoing.prependOnceListener("finish", () => {
        connection.unanswered--;
        if (!incoming.complete) dropRest(incoming, requestTimeoutMs);
      });
      answer(incoming, outgoing);
    };
    this.#pool = pool;
    this.server = tls
      ? createTlsServer(tls, { http, handshakeTimeoutMs: requestTimeoutMs, onSecure })
      : createServer(http);
    this.server.on("request", onRequest).on("checkExpectation", onRequest);
    this.server.on("connection", (stream: Duplex) => {
      stream.on("close", () => pool.delete(stream));
      this.#addToPool(this.#connectionOf(stream));
    });
    this.server.on("upgrade", (request, stream, head) => {
      const { stream: below, peerAddress } = this.#connectionOf(stream);
      pool.delete(below);
      routes.upgrade({ request, stream, head, peerAddress });
    });
  }

  /** Serves a stream that did not come through the port, under the same limits. */
  accept(stream: Duplex, peerAddress: string): void {
    this.#connections.set(stream, { stream, peerAddress, unanswered: 0 });
    this.server.emit("connection", withSetTimeout(stream));
  }

  /** For a server with TLS. No connection is dropped. */
  setCertificate(certificate: Certificate): void {
    if (this.server instanceof TlsServer) setCertificate(this.server, certificate);
  }

  /** WebSockets and kept connections are left for their owners to close. */
  close(): void {
    this.server.close();
    for (const stream of this.#pool) stream.destroy();
  }

  #connectionOf(stream: Duplex): Connection {
    return this.#connections.getOrInsertComputed(
      stream,
      () => ({ stream, peerAddress: (stream as Socket).remoteAddress ?? "", unanswered: 0 }),
    );
  }

  #addToPool({ stream, peerAddress }: Connection): void {
    this.#pool.add(stream, peerAddress)?.destroy();
  }

  #bindingsOf({ incoming, outgoing }: HttpBindings): Bindings {
    const connection = this.#connectionOf(incoming.socket);
    const keep = () => {
      this.#pool.delete(connection.stream);
      outgoing.once("close", () => connection.stream.destroyed || this.#addToPool(connection));
    };
    return { incoming, outgoing, peerAddress: connection.peerAddress, keep };
  }
}
