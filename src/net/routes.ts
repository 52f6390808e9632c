// What a server of either protocol gives a listener: a handler for HTTP requests, and one for WebSocket upgrades.
import type { HttpBindings } from "@hono/node-server";
import { Buffer } from "node:buffer";
import { type IncomingMessage, STATUS_CODES } from "node:http";
import type { Duplex } from "node:stream";

export interface Bindings extends HttpBindings {
  /** Who is calling. Use it for limits: `incoming.socket` has no address if it is not a TCP socket. */
  peerAddress: string;
  /**
   * Takes the connection out of the unauthenticated pool, so that it cannot be evicted, until this response ends. The
   * route must bound how many connections it keeps.
   */
  keep(): void;
}

export interface Upgrade {
  request: IncomingMessage;
  stream: Duplex;
  /** The bytes that came after the request. */
  head: Buffer;
  peerAddress: string;
}

export interface Routes {
  fetch(request: Request, env: Bindings): Response | Promise<Response>;
  /** Takes over the stream, and with it the duty to bound and to close it. */
  upgrade(upgrade: Upgrade): void;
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
