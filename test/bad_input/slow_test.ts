// Requests that never end, on the listener that both protocols use.
import assert from "node:assert/strict";
import { readBytes } from "../../src/net/body.ts";
import { listen } from "../../src/net/listener.ts";
import { valueOf } from "../../testkit/v1/app.ts";
import { startRelayLab } from "../../testkit/v1/relay_lab.ts";
import { startWatchedLab, watchBridge } from "./watch.ts";
import { head, openRaw, repeated, statusIn } from "./wire.ts";

const CHUNKED = { "transfer-encoding": "chunked", "content-type": "application/json" };

async function startListener(options) {
  const fetch = async ({ url }, { incoming }) => {
    if (url.endsWith("/unread")) return new Response(null, { status: 404 });
    return new Response(null, { status: await readBytes(incoming, 100) === "too-large" ? 413 : 200 });
  };
  const { port, close } = await listen({ fetch }, { host: "127.0.0.1", port: 0, ...options });
  return { url: `http://127.0.0.1:${port}`, [Symbol.dispose]: close };
}

Deno.test("a request that drips is cut off, also after it has been refused", async () => {
  using server = await startListener({ requestTimeoutMs: 250 });
  async function drip(start, drop) {
    using raw = openRaw(server.url);
    raw.write(start);
    const dripping = setInterval(() => raw.write(drop), 50);
    return statusIn(await raw.closed.finally(() => clearInterval(dripping)));
  }
  const [slowHead, slowBody] = await Promise.all([
    drip("POST / HTTP/1.1\r\nhost: ", "a"),
    drip(head("POST", "/", { "content-length": 100 }), "a"),
    drip(`${head("POST", "/", CHUNKED)}65\r\n${"a".repeat(101)}\r\n`, "1\r\na\r\n"),
    drip(head("POST", "/unread", CHUNKED), "1\r\na\r\n"),
  ]);
  // A close that meets a drop on its way is a reset, which can overtake the reply.
  for (const status of [slowHead, slowBody]) assert([408, NaN].includes(status), String(status));
});

Deno.test("a connection may send 16 requests ahead of their answers, and is dropped for more", async () => {
  using server = await startListener();
  const request = head("GET", "/", {});
  using modest = openRaw(server.url), greedy = openRaw(server.url);
  modest.write(request.repeat(15) + head("GET", "/", { connection: "close" }));
  greedy.write(request.repeat(16) + head("GET", "/", { connection: "close" }));
  assert.deepEqual([(await modest.closed).match(/ 200 /g).length, await greedy.closed], [16, ""]);
});

/** Leaves a body half sent, and another in chunks past the limit, while `meanwhile` runs. */
async function stall(url, { path, headers, limit }, meanwhile) {
  using half = openRaw(url), endless = openRaw(url);
  await half.write(`${head("POST", path, { ...CHUNKED, ...headers })}1\r\n{\r\n`);
  await endless.write(head("POST", path, { ...CHUNKED, ...headers }));
  await endless.write(repeated("1\r\n \r\n", limit + 1));
  assert.equal(await endless.status(), 413);
  await meanwhile();
  half.write("0\r\n\r\n");
  assert.equal(await half.status(), 400);
}

Deno.test("v2: a slow body holds up nobody, and a chunked one is refused at the limit without its end", async () => {
  await using lab = await startWatchedLab();
  const { check } = await watchBridge(lab);
  await stall(lab.localUrl, { path: "/phone/pair", limit: 16_384 }, check);
});

Deno.test("v1: the same, with a token and without", async () => {
  await using lab = await startRelayLab({ maxRequestBytes: 20_000 });
  lab.desktop.echo();
  const op = async () => valueOf(await lab.app.op("home", "session.list"));
  await stall(lab.url, { path: "/api/v1/auth/pair/start", limit: 16_384 }, op);
  await stall(lab.url, { path: "/api/v1/devices/home/op", headers: lab.app.headers, limit: 20_000 }, op);
});
