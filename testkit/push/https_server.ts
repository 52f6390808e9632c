// The TLS server on loopback behind each fake push service. It records every request, and lets a test script the
// replies.
import { once } from "node:events";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { Inbox } from "../inbox.ts";
import { newTlsIdentity } from "../net/certificate.ts";
import { startHttp2Server } from "./http2_server.ts";

/**
 * `answer(call)` returns the reply as `{status, body, headers}`. If that is a 200 and the test has put a reply in
 * `script`, that one is used instead: such an object, a promise of one, or a function. The function is given the
 * response, or over HTTP/2 the connection, and no reply is sent unless it returns one.
 */
export async function startFakeHttpsServer({ http2 }, answer) {
  const { key, cert } = await newTlsIdentity();
  const inbox = new Inbox();
  const script = [];
  const { port, connections, close } = await (http2 ? startHttp2Server : startHttp1Server)({ key, cert }, reply);

  async function reply(call, target) {
    const usual = answer(call);
    const scripted = usual.status === 200 ? script.shift() : undefined;
    inbox.put(call);
    const { status, body, headers } = typeof scripted === "function" ? scripted(target) ?? {} : await scripted ?? usual;
    return status && { status, headers, body: typeof body === "object" ? JSON.stringify(body) : body };
  }

  return {
    url: `https://127.0.0.1:${port}`,
    cert,
    script,
    connections,
    calls: inbox.all,
    /** The oldest call that passes `test` and has not been taken. */
    next: (test = (_) => true) => inbox.take(test),
    close,
  };
}

async function startHttp1Server(tls, reply) {
  const connections = [];
  const server = createServer(tls, async (request, response) => {
    const { method, url: path, headers, socket } = request;
    const bytes = await buffer(request).catch(() => {});
    const call = { method, path, headers, bytes, connection: connections.indexOf(socket) };
    const answer = bytes && await reply(call, response);
    if (answer && !response.destroyed) response.writeHead(answer.status, answer.headers).end(answer.body);
  });
  server.on("secureConnection", (connection) => connections.push(connection.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  function close() {
    server.close();
    for (const connection of connections) connection.destroy();
  }
  return { port: server.address().port, connections, close };
}
