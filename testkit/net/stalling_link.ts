// A TCP proxy that can stop passing on what the server sends, to simulate a client that has stopped reading. A test
// cannot simply pause its own TLS socket, because Deno goes on reading from it.
import { pipeBothWays, startTcpHop } from "./tcp_hop.ts";

export async function startStallingLink(url) {
  const target = new URL(url);
  const hop = await startTcpHop(() => target.port, pipeBothWays);
  let stalled = [];
  return {
    url: `${target.protocol}//127.0.0.1:${hop.port}`,
    /** Stalls the open connections, but not later ones. Resolves when a client next sends on one of them. */
    stall() {
      stalled = [...hop.pairs];
      for (const { upstream } of stalled) upstream.unpipe();
      return new Promise((resolve) => stalled.forEach(({ downstream }) => downstream.once("data", resolve)));
    },
    flow: () => stalled.forEach(({ downstream, upstream }) => upstream.pipe(downstream)),
    [Symbol.dispose]: hop[Symbol.dispose],
  };
}
