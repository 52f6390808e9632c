// Two things that a TLS server needs, and that Deno's `node:tls` has no public API for: turning off the handshake
// timer, and finding the stream under a TLS socket.
import type { Duplex } from "node:stream";
import type { TLSSocket } from "node:tls";

/**
 * For the option `handshakeTimeout`. Deno's own timer outlives a closed connection, and holds 16 KB of it until it
 * fires, so unauthenticated peers could fill the memory whatever the limit on connections. A negative value starts no
 * timer.
 */
export const NO_HANDSHAKE_TIMER = -1;

interface PrivateFields {
  _parent?: Duplex | null;
  _handle?: { _parentWrap?: { stream?: Duplex } } | null;
}

/**
 * The stream that a TLS socket runs on. A TLS server emits the stream when it arrives and the TLS socket after the
 * handshake, with nothing public to tie the two together.
 */
export function streamUnder(socket: TLSSocket): Duplex | undefined {
  const { _parent: tcpSocket, _handle: handle } = socket as PrivateFields;
  return handle?._parentWrap?.stream ?? tcpSocket ?? undefined;
}
