// Opens a TCP port and serves routes on it. When file descriptors run out, it drops connections that have not logged
// in.
import { closeSync, openSync } from "node:fs";
import type { AddressInfo } from "node:net";
import process from "node:process";
import type { Duplex } from "node:stream";
import { MINUTE } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { keepAccepting } from "../runtime/workarounds/keep_accepting.ts";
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

interface Listener extends Pick<HttpServer, "accept" | "close"> {
  port: number;
}

export async function listen(routes: Routes, options: ListenOptions): Promise<Listener> {
  const { maxPlainConnections = MAX_PLAIN_CONNECTIONS, log } = options;
  const pool = new UnauthenticatedPool<Duplex>(maxPlainConnections);
  const http = new HttpServer(routes, pool, options);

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

  await bind(http.server, options);
  const stopAccepting = keepAccepting(http.server, freeDescriptors);
  return {
    port: (http.server.address() as AddressInfo).port,
    accept: (stream, peerAddress) => http.accept(stream, peerAddress),
    close() {
      stopAccepting();
      http.close();
    },
  };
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
