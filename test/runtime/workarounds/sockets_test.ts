// Each test shows Deno's fault without the workaround, and then that the workaround fixes it. If only the first half
// fails after an upgrade of Deno, the workaround can go.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { duplexPair } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { connect as connectTls, createServer as createTlsServer } from "node:tls";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { freeWhenWritten } from "../../../src/runtime/workarounds/free_chunk.ts";
import { startRequestTimeouts } from "../../../src/runtime/workarounds/request_timeouts.ts";
import { destroyAndStopParsing } from "../../../src/runtime/workarounds/stop_parsing.ts";
import { NO_HANDSHAKE_TIMER, streamUnder } from "../../../src/runtime/workarounds/tls_sockets.ts";
import { ROOT, startDeno } from "../../../testkit/bridge/cli.ts";
import { eventually } from "../../../testkit/inbox.ts";
import { newTlsIdentity } from "../../../testkit/net/certificate.ts";
import { findProgram } from "../../../testkit/system/programs.ts";

const HOST = "127.0.0.1";
const STRACE = findProgram("strace");
const ignore = () => {};

async function listening(server) {
  await once(server.listen(0, HOST), "listening");
  return { port: server.address().port, [Symbol.dispose]: () => server.close() };
}

const SERVER_THAT_WAITS = `
  const { createServer } = await import("node:net");
  const { keepAccepting } = await import("./src/runtime/workarounds/keep_accepting.ts");
  const server = createServer((socket) => socket.end("accepted"));
  server.listen(0, "${HOST}", () => console.log("port", server.address().port));
  Deno.addSignalListener("SIGUSR2", () => keepAccepting(server));
`;

Deno.test("after a failed accept, a server accepts again only with keepAccepting", { ignore: !STRACE }, async () => {
  const inject = ["-e", "trace=accept4", "-e", "inject=accept4:error=ECONNABORTED:when=1"];
  const via = [STRACE, "-D", "-f", "--seccomp-bpf", "-o", "/dev/stdout", ...inject];
  await using server = startDeno(["eval", "--quiet", SERVER_THAT_WAITS], { cwd: ROOT, via });
  const [, port] = await server.printed(/port (\d+)\n/);
  let reply;
  const caller = connect(Number(port), HOST).on("data", (data) => reply = String(data));
  await server.printed(/INJECTED/);
  await sleep(500);
  assert.equal(reply, undefined, "Deno now accepts again by itself");
  Deno.kill(server.pid, "SIGUSR2");
  assert.equal(await eventually(() => reply), "accepted");
  caller.destroy();
});

Deno.test("a destroyed connection's pipelined requests go on arriving, unless its parser is stopped", async () => {
  async function requestsAfter(drop) {
    let count = 0;
    using server = await listening(createHttpServer(({ socket }) => (count++, drop(socket))));
    const caller = connect(server.port, HOST).on("error", ignore).resume();
    caller.write("GET / HTTP/1.1\r\nhost: a\r\n\r\n".repeat(100));
    await new Promise((resolve) => caller.once("close", resolve));
    return count;
  }
  assert.equal(await requestsAfter((socket) => socket.destroy()), 100, "destroy() now stops the parser");
  assert.equal(await requestsAfter(destroyAndStopParsing), 1);
});

Deno.test("Deno's handshake timer keeps a connection that was cut, and NO_HANDSHAKE_TIMER does not", async () => {
  const certificate = await newTlsIdentity();
  async function cutConnection(handshakeTimeout) {
    const tls = createTlsServer({ ...certificate, handshakeTimeout });
    using server = await listening(tls);
    const { promise, resolve } = Promise.withResolvers();
    tls.on("connection", (socket) => socket.once("close", () => resolve(new WeakRef(socket))).destroy());
    connect(server.port, HOST).on("error", ignore).resume();
    return await promise;
  }
  const [withTimer, without] = [await cutConnection(600_000), await cutConnection(NO_HANDSHAKE_TIMER)];
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  await eventually(() => (collectGarbage({ type: "major", flavor: "last-resort" }), !without.deref()));
  assert(withTimer.deref(), "Deno now clears its timer");
});

Deno.test("streamUnder finds the stream of a TLS socket, which none of its public fields holds", async () => {
  const tls = createTlsServer(await newTlsIdentity());
  using server = await listening(tls);
  const [clientEnd, serverEnd] = duplexPair();
  const ways = [() => connect(server.port, HOST), () => (tls.emit("connection", serverEnd), clientEnd)];
  for (const open of ways) {
    const [arrived, secured] = [once(tls, "connection"), once(tls, "secureConnection")];
    const caller = connectTls({ socket: open(), rejectUnauthorized: false }).on("error", ignore);
    const [[stream], [socket]] = [await arrived, await secured];
    const publicFields = [];
    for (const name in socket) if (!name.startsWith("_") && socket[name] === stream) publicFields.push(name);
    assert.deepEqual(publicFields, []);
    assert(streamUnder(socket) === stream);
    for (const end of [caller, socket]) end.destroy();
  }
});

Deno.test("an HTTP server without a port times out a slow request only with startRequestTimeouts", async () => {
  const http = createHttpServer({ headersTimeout: 10, requestTimeout: 10, connectionsCheckingInterval: 10 });
  using front = await listening(createServer((socket) => http.emit("connection", socket)));
  let reply = "";
  const socket = connect(front.port, HOST).on("error", ignore).on("data", (data) => reply += data);
  socket.write("GET / HT");
  await sleep(200);
  assert.equal(reply, "");
  socket.destroy();

  startRequestTimeouts(http);
  const next = connect(front.port, HOST).on("error", ignore);
  next.write("GET / HT");
  assert.match(String(await once(next, "data")), /^HTTP\/1.1 408/);
  next.destroy();
  http.close();
});

Deno.test("each read has a buffer of its own, so freeing a written chunk harms no other", async () => {
  const chunks = [];
  using echo = await listening(createServer((socket) =>
    socket.on("data", (chunk) => {
      chunks.push(chunk);
      socket.write(chunk, freeWhenWritten(chunk));
    })
  ));
  const sent = randomBytes(8_000_000);
  assert(sent.equals(await buffer(connect(echo.port, HOST).end(sent))));
  assert(chunks.reduce((held, { length }) => held + length, 0) < sent.length / 2);
  assert.equal(freeWhenWritten(Buffer.alloc(20_000).subarray(10_000)), undefined);
});
