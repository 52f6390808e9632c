// Drops an HTTP connection together with the requests that have been read from it and not yet parsed.
//
// After `socket.destroy()` the parser goes on through what it has read. That can be thousands of pipelined requests,
// and the server keeps each until the socket has closed. No public call stops it, so this uses the private
// `socket.parser`.
import type { Duplex } from "node:stream";

const PARSE_ERROR = -1;

export function destroyAndStopParsing(socket: Duplex & { parser?: { onIncoming(): number } }): void {
  if (socket.parser) socket.parser.onIncoming = () => PARSE_ERROR;
  socket.destroy();
}
