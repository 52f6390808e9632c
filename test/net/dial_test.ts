import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { dial, dialUrl } from "../../src/net/dial.ts";
import { getJson } from "../../src/net/get_json.ts";
import { fetchClient } from "../../src/runtime/proxy/fetch_client.ts";
import { ProxyError } from "../../src/runtime/proxy/settings.ts";
import { eventually } from "../../testkit/inbox.ts";
import { startFakeHttpsServer } from "../../testkit/push/https_server.ts";
import { MICROSOCKS, startSocks } from "../../testkit/system/socks.ts";

const { signal } = new AbortController();
const proxyAt = (port, more) => ({ variable: "ALL_PROXY", scheme: "socks5h", host: "127.0.0.1", port, ...more });
const hasIpv6 = Deno.networkInterfaces().some(({ address }) => address === "::1");

for (const host of ["127.0.0.1", "::1"]) {
  const ignore = !MICROSOCKS || (host === "::1" && !hasIpv6);
  Deno.test(`a SOCKS proxy at ${host} is passed with the right password only`, { ignore }, async () => {
    const login = { username: "me@corp", password: "p@:/#%40 密" };
    await using socks = await startSocks({ host, login });
    using parts = new DisposableStack();
    const server = await startFakeHttpsServer({ http2: false }, () => ({ status: 200, body: { ok: true } }));
    parts.defer(server.close);
    const url = new URL(server.url);
    const bySocket = async (proxy) =>
      (await getJson(await dialUrl(url, { proxy, trust: { ca: server.cert }, signal }), url, signal)).json;
    const byFetch = async (proxy) =>
      (await fetch(url, { client: parts.use(fetchClient(proxy, { caCerts: [server.cert] })) })).json();
    if (host === "::1") await assert.rejects(byFetch(proxyAt(socks.port, { host })), /ALL_PROXY has to give .* a name/);
    const ways = host === "::1" ? [bySocket] : [bySocket, byFetch];
    for (const get of ways) {
      assert.deepEqual(await get(proxyAt(socks.port, { host, login })), { ok: true });
      await assert.rejects(get(proxyAt(socks.port, { host, login: { ...login, password: "wrong" } })));
      await assert.rejects(get(proxyAt(socks.port, { host })));
    }
    assert.equal(server.calls.length, ways.length);
  });
}

for (const scheme of ["http", "https", "socks5h"]) {
  Deno.test(`a ${scheme} proxy that is silent, hangs up or talks nonsense is named, and its socket closed`, async () => {
    await using server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    const proxy = proxyAt(server.address().port, { scheme });
    const faults = [(_, attempt) => attempt.abort(), (socket) => socket.end(), (socket) => socket.write("SSH-2.0\r\n")];
    for (const fault of faults) {
      const attempt = new AbortController();
      const failure = dial(new URL("https://relay.test"), { proxy, signal: attempt.signal }).catch((error) => error);
      const [socket] = await once(server, "connection");
      await once(socket.on("error", () => {}), "data");
      fault(socket, attempt);
      assert(await failure instanceof ProxyError);
      assert.match((await failure).message, /, through the proxy in ALL_PROXY$/);
      await eventually(() => socket.destroyed);
    }
  });
}
