import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import { duplexPair } from "node:stream";
import { connect as connectTls } from "node:tls";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { listen } from "../../src/net/listener.ts";
import { eventually } from "../../testkit/inbox.ts";
import { newTlsIdentity } from "../../testkit/net/certificate.ts";
import { openRaw } from "../bad_input/wire.ts";

const HOST = "127.0.0.1";
/** The head of a TLS record whose body never comes. */
const HALF_A_HELLO = Uint8Array.of(22, 3, 1, 2, 0);

/** It echoes on a connection that asks for an upgrade. */
async function startListener(options) {
  const tls = await newTlsIdentity();
  const upgrade = ({ stream }) => stream.on("error", () => {}).pipe(stream).write("upgraded");
  const { port, close } = await listen({ upgrade }, { host: HOST, port: 0, tls, ...options });
  return { port, [Symbol.dispose]: close };
}

function beginHandshake(port) {
  const raw = openRaw(`https://${HOST}:${port}`);
  raw.write(HALF_A_HELLO);
  return raw;
}

Deno.test("a TLS handshake that stalls is cut off, and a connection whose handshake is over is not", async () => {
  using server = await startListener({ requestTimeoutMs: 2000 });
  const upgraded = connectTls({ host: HOST, port: server.port, rejectUnauthorized: false });
  upgraded.write("GET / HTTP/1.1\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n");
  await once(upgraded, "data");
  await beginHandshake(server.port).closed;
  upgraded.write("still here");
  assert.equal(String(await Promise.race([once(upgraded, "data"), once(upgraded, "close")])), "still here");
  upgraded.destroy();
});

Deno.test("nothing is kept of a connection that is cut or evicted during its TLS handshake", async () => {
  using server = await startListener({ maxPlainConnections: 4, requestTimeoutMs: 600_000 });
  const accepted = [];
  const onAccept = ({ socket }) => accepted.push(new WeakRef(socket));
  subscribe("net.server.socket", onAccept);
  const callers = Array.from({ length: 20 }, () => beginHandshake(server.port));
  await eventually(() => accepted.length === callers.length).finally(() => unsubscribe("net.server.socket", onAccept));
  for (const { socket } of callers) socket.destroy();

  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  await eventually(() => (collect(), accepted.every((socket) => !socket.deref())));
});

for (const isTls of [false, true]) {
  Deno.test(`any stream is served ${isTls ? "with" : "without"} TLS, and counts under the address given`, async () => {
    const routes = {
      fetch: (_, { peerAddress }) => new Response(`<${peerAddress}>`),
      upgrade: ({ stream, peerAddress }) => stream.write(`<${peerAddress}>`),
    };
    const tls = isTls ? await newTlsIdentity() : undefined;
    const listener = await listen(routes, { host: HOST, port: 0, tls, maxPlainConnections: 2 });
    using parts = new DisposableStack();
    parts.defer(listener.close);
    async function call(peerAddress, headers = "") {
      const [clientEnd, serverEnd] = duplexPair();
      listener.accept(parts.adopt(serverEnd, () => serverEnd.destroy()), peerAddress);
      const caller = isTls ? connectTls({ socket: clientEnd, rejectUnauthorized: false }) : clientEnd;
      let reply = "";
      caller.on("error", () => {}).on("data", (data) => reply += data).write(
        `GET / HTTP/1.1\r\nhost: a\r\n${headers}\r\n`,
      );
      assert.equal(await eventually(() => /<(.*)>/.exec(reply)?.[1]), peerAddress);
      return serverEnd;
    }
    const upgraded = await call("192.0.2.2", "connection: upgrade\r\nupgrade: echo\r\n");
    const streams = [upgraded, await call("192.0.2.1"), await call("192.0.2.2"), await call("192.0.2.2")];
    assert.deepEqual(streams.map(({ destroyed }) => destroyed), [false, false, true, false]);
  });
}
