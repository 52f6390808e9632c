// A "hop" is a TCP proxy on loopback, which a test puts between a client and a server to cut or disturb their link.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * Connects each caller to the loopback port that `target()` gives, or drops it if none. `wire` passes on the bytes of
 * each pair of sockets: `downstream` leads to the caller, and `upstream` to the target.
 */
export async function startTcpHop(target, wire) {
  const pairs = new Set();
  const destroy = ({ downstream, upstream }) => [downstream, upstream].forEach((end) => end.destroy());
  const server = createServer({ noDelay: true }, (downstream) => {
    const port = target();
    if (!port) return void downstream.destroy();
    const pair = { downstream, upstream: connect({ port, host: "127.0.0.1", noDelay: true }) };
    for (const end of [downstream, pair.upstream]) end.on("error", () => {});
    pairs.add(pair);
    wire(pair);
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 2048 }), "listening");
  const { port } = server.address();
  function cut() {
    pairs.forEach(destroy);
    pairs.clear();
  }
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    pairs,
    cut,
    [Symbol.dispose]() {
      server.close();
      cut();
    },
  };
}

/** The plain way to wire a pair. */
export function pipeBothWays({ downstream, upstream }) {
  for (const end of [downstream, upstream]) end.on("error", () => [downstream, upstream].forEach((it) => it.destroy()));
  downstream.pipe(upstream).pipe(downstream);
}
