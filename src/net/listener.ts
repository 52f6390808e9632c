// Serves routes on a TCP port, or on streams that come from elsewhere. When file descriptors run out, a port drops
// connections that have not logged in.
import { closeSync, openSync } from "node:fs";
import type { AddressInfo, Server } from "node:net";
import process from "node:process";
import type { Duplex } from "node:stream";
import { MINUTE } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { keepAccepting } from "../runtime/workarounds/keep_accepting.ts";
import { startRequestTimeouts } from "../runtime/workarounds/request_timeouts.ts";
import { HttpServer, type HttpServerOptions } from "./http_server.ts";
import { bind, type Port } from "./port.ts";
import type { Routes } from "./routes.ts";
import { UnauthenticatedPool } from "./unauthenticated_pool.ts";

/** Connections that have not become WebSockets. */
const MAX_PLAIN_CONNECTIONS = 256;
/** When file descriptors run out, that limit is lowered for a while, but not below this. */
const SHORTAGE = { minConnections: 16, lastsMs: MINUTE };

export interface ListenOptions extends Port, HttpServerOptions {
  maxPlainConnections?: number;
  log?: Log;
}

export type StreamServer = Pick<HttpServer, "accept" | "setCertificate" | "close">;

interface Listener extends StreamServer {
  port: number;
}

export async function listen(routes: Routes, options: ListenOptions): Promise<Listener> {
  const pool = new UnauthenticatedPool<Duplex>(options.maxPlainConnections ?? MAX_PLAIN_CONNECTIONS);
  const http = new HttpServer(routes, pool, options);
  const { port, stopAccepting } = await openPort(http.server, pool, options);
  return {
    port,
    accept: (stream, peerAddress) => http.accept(stream, peerAddress),
    setCertificate: (certificate) => http.setCertificate(certificate),
    close() {
      stopAccepting();
      http.close();
    },
  };
}

/** Serves routes on the streams that it is handed, with the limits that a port has. */
export function serveStreams(
  routes: Routes,
  options: HttpServerOptions,
  pool = new UnauthenticatedPool<Duplex>(MAX_PLAIN_CONNECTIONS),
): StreamServer {
  const http = new HttpServer(routes, pool, options);
  startRequestTimeouts(http.server);
  return http;
}

/** Binds `server`, which keeps its callers in `pool` until they have logged in. */
export async function openPort(server: Server, pool: UnauthenticatedPool<Duplex>, options: Port & { log?: Log }) {
  const [maxPlainConnections, { log }] = [pool.max, options];
  let shortageEndsAt = 0;
  /** Unauthenticated peers must not hold the descriptors that phones, the store and calls to DSH need. */
  function freeDescriptors(): void {
    if (performance.now() > shortageEndsAt) pool.max = maxPlainConnections;
    if (pool.size <= SHORTAGE.minConnections || !isOutOfDescriptors()) return;
    shortageEndsAt = performance.now() + SHORTAGE.lastsMs;
    pool.max = Math.max(SHORTAGE.minConnections, Math.floor(pool.size / 2));
    while (pool.size > pool.max) pool.evictExtra()?.destroy();
    log?.warn(`Out of file descriptors: keeping only ${pool.max} anonymous connections. Raise \`ulimit -n\`.`);
  }

  await bind(server, options);
  return { port: (server.address() as AddressInfo).port, stopAccepting: keepAccepting(server, freeDescriptors) };
}

/** Whether the process, or the whole system, has as many files and sockets open as it may. */
function isOutOfDescriptors(): boolean {
  try {
    closeSync(openSync(process.execPath, "r"));
    return false;
  } catch (error) {
    return ["EMFILE", "ENFILE"].includes((error as { code?: string }).code ?? "");
  }
}
