// Lets `node:http` serve a stream that is not a socket. After a response Deno calls `setTimeout` on it, and throws if
// there is none. Such a stream then has no keep-alive timeout, and stays until its peer closes it or it is evicted.
import type { Duplex } from "node:stream";

export function withSetTimeout(stream: Duplex): Duplex {
  return "setTimeout" in stream ? stream : Object.assign(stream, { setTimeout() {} });
}
