// Makes the HTTPS server that presents a certificate, and cuts off a handshake that stalls.
import type { ServerOptions } from "node:http";
import { createServer, type Server } from "node:https";
import type { Duplex } from "node:stream";
import { type Cancel, systemClock } from "../../runtime/clock.ts";
import { NO_HANDSHAKE_TIMER, streamUnder } from "../../runtime/workarounds/tls_sockets.ts";

const MIN_VERSION = "TLSv1.2";

/** Both in PEM. */
export interface Certificate {
  key: string;
  cert: string;
}

interface TlsServerOptions {
  http: ServerOptions;
  handshakeTimeoutMs: number;
  /** Called after a handshake and before its first request, with the TLS socket and the stream that it runs on. */
  onSecure(socket: Duplex, stream: Duplex): void;
}

/** Connections that are open keep the certificate that they began with. */
export function setCertificate(server: Server, { key, cert }: Certificate): void {
  server.setSecureContext({ key, cert, minVersion: MIN_VERSION });
}

export function createTlsServer({ key, cert }: Certificate, options: TlsServerOptions): Server {
  const { http, handshakeTimeoutMs, onSecure } = options;
  const server = createServer({ ...http, key, cert, minVersion: MIN_VERSION, handshakeTimeout: NO_HANDSHAKE_TIMER });
  const timeouts = new WeakMap<Duplex, Cancel>();
  server.on("connection", (stream: Duplex) => {
    const cancel = systemClock.after(handshakeTimeoutMs, () => stream.destroy());
    timeouts.set(stream.on("close", cancel), cancel);
  });
  server.prependListener("secureConnection", (socket) => {
    const stream = streamUnder(socket);
    if (!stream) return;
    const cancel = timeouts.get(stream);
    if (cancel) stream.off("close", cancel);
    cancel?.();
    timeouts.delete(stream);
    onSecure(socket, stream);
  });
  return server;
}
