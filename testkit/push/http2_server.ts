// A TLS server on loopback that speaks only HTTP/2, and lets a test end each connection by itself. It is made of
// `Deno.serve`, since the library under Deno's `node:http2` now and then crashes the whole test process.
import { Buffer } from "node:buffer";
import { pipeBothWays, startTcpHop } from "../net/tcp_hop.ts";

/** The entry for HTTP/2 in a ClientHello's list of protocols. `Deno.serve` always chooses it if it is there. */
const OFFERS_HTTP2 = "\x02h2";

/**
 * `reply(call, connection)` resolves to `{status, headers, body}`, or to nothing to leave the request unanswered. Each
 * of `connections` has `close()`, which sends GOAWAY and waits for the end, and `destroy()`.
 */
export async function startHttp2Server(tls, reply) {
  const connections = [];
  let server;
  // Each connection gets a server of its own, since only a whole server can be told to shut down.
  const hop = await startTcpHop(() => (server = serve(connections.length)).addr.port, (pair) => {
    const [own, { downstream, upstream }] = [server, pair];
    const closed = new Promise((resolve) => downstream.once("close", resolve));
    const destroy = () => [downstream, upstream].forEach((end) => end.destroy());
    connections.push({ closed, destroy, close: () => Promise.all([own.shutdown(), closed]) });
    closed.then(() => own.shutdown());
    pipeBothWays(pair);
    downstream.once("data", (hello) => hello.includes(OFFERS_HTTP2) || destroy());
  });

  function serve(index) {
    return Deno.serve({ ...tls, hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
      const { method, url } = request;
      const headers = Object.fromEntries(request.headers);
      const bytes = await request.bytes().then(Buffer.from, () => {});
      const connection = connections[index];
      const call = { method, path: url.slice(new URL(url).origin.length), headers, bytes, connection: index };
      const answer = bytes && await Promise.race([reply(call, connection), connection.closed.then(() => {})]);
      if (answer) return new Response(answer.body, answer);
      await connection.closed;
      return new Response(null, { status: 500 });
    });
  }

  return { port: hop.port, connections, close: hop[Symbol.dispose] };
}
