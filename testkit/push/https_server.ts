// The TLS server on loopback behind each fake push service. It records every request, and lets a test script the
// replies.
import { once } from "node:events";
import { createSecureServer } from "node:http2";
import { createServer } from "node:https";
import { buffer } from "node:stream/consumers";
import { Inbox } from "../inbox.ts";
import { newTlsIdentity } from "../net/certificate.ts";

/**
 * `answer(call)` returns the reply as `{status, body, headers}`. If that is a 200 and the test has put a reply in
 * `script`, that one is used instead: such an object, a promise of one, or a function that is given the response.
 */
export async function startFakeHttpsServer({ http2 }, answer) {
  const { key, cert } = await newTlsIdentity();
  const inbox = new Inbox();
  const connections = [];
  const script = [];
  const server = (http2 ? createSecureServer : createServer)({ key, cert }, async (request, response) => {
    const connection = connections.indexOf(http2 ? request.stream.session : request.socket);
    const bytes = await buffer(request).catch(() => {});
    if (!bytes) return;
    const call = { method: request.method, path: request.url, headers: request.headers, bytes, connection };
    const usual = answer(call);
    const scripted = usual.status === 200 ? script.shift() : undefined;
    inbox.put(call);
    if (typeof scripted === "function") return scripted(response);
    const { status, body, headers } = await scripted ?? usual;
    if (!response.destroyed && !response.stream?.destroyed) {
      response.writeHead(status, headers).end(typeof body === "object" ? JSON.stringify(body) : body);
    }
  });
  server.on(http2 ? "session" : "secureConnection", (connection) => connections.push(connection.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `https://127.0.0.1:${server.address().port}`,
    cert,
    script,
    connections,
    calls: inbox.all,
    /** The oldest call that passes `test` and has not been taken. */
    next: (test = (_) => true) => inbox.take(test),
    close() {
      server.close();
      for (const connection of connections) connection.destroy();
    },
  };
}
