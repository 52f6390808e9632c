import assert from "node:assert/strict";
import { gzipSync } from "node:zlib";
import * as fc from "fast-check";
import { forAll, forgedAddresses, headerValue, oddPath } from "./generate.ts";
import { startWatchedLab, watchBridge } from "./watch.ts";
import { exchange, UPGRADE } from "./wire.ts";

const FILES = { "index.html": "the page", "app.js": "the script" };
const PATHS = ["/", "/app.js", "/phone", "/phone/health", "/phone/pair"];
const webApp = () =>
  Promise.resolve(
    Object.fromEntries(Object.entries(FILES).map(([name, it]) => [name, gzipSync(it).toString("base64")])),
  );

Deno.test("v2: an odd method, path or header is no fault, and gets no file but the web app's", async () => {
  await using lab = await startWatchedLab({ webApp });
  const { check } = await watchBridge(lab);
  const names = [
    "host",
    "origin",
    "expect",
    "if-none-match",
    "range",
    "upgrade",
    "sec-websocket-protocol",
    "__proto__",
  ];
  const requests = fc.record({
    method: fc.constantFrom("GET", "GET", "GET", "POST", "PUT", "TRACE", "OPTIONS", "BREW"),
    path: fc.oneof(fc.constantFrom(...PATHS), oddPath([...PATHS, "/../deno.json", "//etc/passwd"])),
    headers: fc.tuple(
      fc.constantFrom({}, {}, UPGRADE),
      fc.dictionary(fc.constantFrom(...names), headerValue, { maxKeys: 2 }),
    )
      .map((parts) => Object.assign({}, ...parts)),
  });
  await forAll(requests, 300, async (request) => {
    const { status, text, body } = await exchange(lab.localUrl, request);
    if (status === 200) assert(Object.values(FILES).includes(text) || body.protocolVersion === 2, text);
    else assert([101, 400, 403, 404, 405, 415, 426].includes(status), `${status} ${text}`);
  });
  await check();
});

Deno.test("v2: a foreign Origin gets 403 on every route, whatever it says was forwarded", async () => {
  await using lab = await startWatchedLab({ webApp });
  const { check } = await watchBridge(lab);
  const lookalikes = ["127.0.0.1.a.example", "127.0.0.1@a.example", "a.example/127.0.0.1", "127.0.0.1:1", "localhost"];
  const hosts = fc.oneof(fc.domain(), fc.constantFrom(...lookalikes));
  const origins = fc.oneof(hosts.map((host) => `https://${host}`), fc.constantFrom("null", "", "file://", "127.0.0.1"));
  const routes = [
    ...PATHS.map((path) => ({ method: "GET", path })),
    { method: "POST", path: "/phone/pair" },
    { method: "GET", path: "/phone", headers: UPGRADE },
  ];
  await forAll(fc.tuple(fc.constantFrom(...routes), origins), 100, async ([route, origin]) => {
    const headers = { ...route.headers, origin, "x-forwarded-host": origin.replace("https://", "") };
    assert.equal((await exchange(lab.localUrl, { ...route, headers })).status, 403);
  });
  await check();
});

Deno.test("v2: forged forwarding headers do not lift the limit on bad codes", async () => {
  await using lab = await startWatchedLab();
  const phone = lab.unpairedPhone();
  for (let i = 0; i < 5; i++) await phone.pair("wrong");
  const body = JSON.stringify({ v: 2, code: "wrong", publicKey: phone.publicKey.toString("base64url") });
  await forAll(forgedAddresses, 50, async (headers) => {
    assert.equal((await exchange(lab.localUrl, { path: "/phone/pair", headers, body })).status, 429);
  });
});
