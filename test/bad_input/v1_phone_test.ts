import assert from "node:assert/strict";
import * as fc from "fast-check";
import { API } from "../../src/relay/server/api.ts";
import { PhoneFrame } from "../../src/relay/wire.ts";
import { redisTest } from "../../testkit/system/redis.ts";
import { refusal, valueOf } from "../../testkit/v1/app.ts";
import { startClusterLab, startRelayLab } from "../../testkit/v1/relay_lab.ts";
import {
  forAll,
  forgedAddresses,
  headerValue,
  noise,
  notAnObject,
  oddPath,
  oddText,
  pick,
  spoilt,
} from "./generate.ts";
import { faultsIn, startWatchedRelay } from "./watch.ts";
import { exchange, head, KIB, MIB, openRaw, UPGRADE } from "./wire.ts";

/** A valid value for every field of every body and frame. */
const FIELDS = {
  deviceName: "a",
  code: "123456",
  op: "session.list",
  args: { sessionIds: ["s1"] },
  decision: "approved",
  answers: [{ id: "q", selected: ["A"], custom: "a" }],
  id: "a",
  deviceId: "home",
  topics: ["session.event"],
};
const ROUTES = Object.values(API).map(({ method, path, ...route }) => (
  { ...route, method: method.toUpperCase(), path: path.replace("approvals/:id", "approvals/a1").replace(":id", "home") }
));

Deno.test("v1: a body with one wrong value gets bad_args on every route, and goes no further", async () => {
  await using lab = await startWatchedRelay();
  const requests = ROUTES.filter(({ body }) => body).map(({ path, body }) => {
    const valid = pick({ ...FIELDS, args: {} }, Object.keys(body.shape));
    const bodies = fc.oneof({ weight: 4, arbitrary: spoilt(valid) }, notAnObject(valid), noise);
    return fc.record({ path: fc.constant(path), body: bodies });
  });
  await forAll(fc.oneof(...requests), 300, async (request) => {
    assert.equal(refusal(await exchange(lab.url, { ...request, headers: lab.app.headers })), "400 bad_args");
  });
  await lab.check();
});

Deno.test("v1: without the right token, no Origin, cookie or forwarding header opens a route", async () => {
  await using lab = await startWatchedRelay({ trustProxyHeaders: "true" });
  const routes = [...ROUTES.filter(({ isPublic }) => !isPublic), {
    method: "GET",
    path: "/api/v1/events",
    more: UPGRADE,
  }];
  const tokens = fc.oneof(headerValue, fc.constantFrom("__proto__", lab.connector.token, lab.app.token.slice(1)));
  const inputs = fc.tuple(fc.constantFrom(...routes), tokens, forgedAddresses);
  await forAll(inputs, 100, async ([{ method, path, more }, token, forged]) => {
    const browser = { origin: "https://a.example", cookie: `token=${lab.app.token}` };
    const headers = { ...more, ...forged, ...browser, authorization: `Bearer ${token}` };
    assert.equal(refusal(await exchange(lab.url, { method, path, headers })), "401 unauthorized");
  });
  await lab.check();
});

Deno.test("v1: an odd method, path, query or header is no fault", async () => {
  await using lab = await startWatchedRelay();
  lab.desktop.echo();
  const paths = [...ROUTES.map(({ path }) => path), "/api/v1/events", "/api/v1/attach?token=a"];
  const queries = ROUTES.flatMap(({ path, query }) => Object.keys(query?.shape ?? {}).map((key) => `${path}?${key}=1`));
  const odd = fc.dictionary(fc.constantFrom("host", "expect", "sec-websocket-protocol"), headerValue, { maxKeys: 1 });
  const requests = fc.record({
    method: fc.constantFrom("GET", "GET", "POST", "TRACE", "BREW"),
    path: oddPath([...paths, ...queries]),
    headers: fc.tuple(fc.constantFrom({}, {}, UPGRADE), fc.constantFrom({}, lab.app.headers), odd)
      .map((parts) => Object.assign({}, ...parts)),
  });
  await forAll(requests, 300, async (request) => {
    const { status, text } = await exchange(lab.url, request);
    assert([101, 200, 400, 401, 404, 405].includes(status), `${status} ${text}`);
  });
  await lab.bystander.sync();
  assert.deepEqual(faultsIn(lab), []);
});

Deno.test("v1: forged forwarding headers do not lift the pairing limit, behind a proxy or not", async () => {
  await using direct = await startRelayLab({ pairAttemptsPerHour: 1 });
  await using proxied = await startRelayLab({ pairAttemptsPerHour: 1, trustProxyHeaders: "true" });
  const start = (lab, headers) => exchange(lab.url, { path: API.pairStart.path, headers, body: "{}" });
  for (const lab of [direct, proxied]) valueOf(await lab.pair("start", {}, "192.0.2.1"));
  await forAll(forgedAddresses, 50, async (forged) => {
    const passedOn = { ...forged, "x-forwarded-for": `${forged["x-forwarded-for"] ?? ""}, 192.0.2.1` };
    assert.equal(refusal(await start(direct, forged)), "429 rate_limited");
    assert.equal(refusal(await start(proxied, passedOn)), "429 rate_limited");
    // As from a proxy that passes the caller's headers on unchanged.
    assert([200, 429].includes((await start(proxied, forged)).status));
  });
});

redisTest("v1: strangers on many addresses cannot fill Redis with their counts", async () => {
  await using lab = await startClusterLab({ trustProxyHeaders: "true", pairAttemptsPerHour: 1 }, {
    isSingleNode: true,
  });
  const counted = () => lab.redis.call("KEYS", "bridge:rate:pairing-attempts:*");
  valueOf(await lab.pair("start", {}, "192.0.2.1"));
  lab.clock.jump(1);
  const others = Array.from({ length: 4095 }, (_, i) => [lab.clock.now(), `other-${i}`]);
  await lab.redis.call("ZADD", "bridge:rates:pairing-attempts", ...others.flat());
  valueOf(await lab.pair("start", {}, "192.0.2.2"));
  assert.equal(refusal(await lab.pair("start", {}, "192.0.2.2")), "429 rate_limited");
  assert.deepEqual(await counted(), ["bridge:rate:pairing-attempts:192.0.2.2"]);
  assert.equal(await lab.redis.call("ZCARD", "bridge:rates:pairing-attempts"), 4096);
});

Deno.test("v1: a bad frame on the events socket gets bad_args, and goes no further", async () => {
  await using lab = await startWatchedRelay();
  const socket = await lab.app.connect();
  const frames = PhoneFrame.options.flatMap(({ shape: { t, ...shape } }) => {
    const valid = { t: t.value, ...pick(FIELDS, Object.keys(shape)) };
    // A ping's id may be a number too.
    return [spoilt(valid, { except: t.value === "ping" ? ["id"] : [] }), notAnObject(valid)];
  });
  await forAll(fc.oneof(...frames, noise, oddText.map((t) => JSON.stringify({ t: `?${t}` }))), 400, async (frame) => {
    socket.ws.send(frame);
    assert.equal((await socket.next("error")).error.code, "bad_args");
  });
  await lab.check();
});

Deno.test("v1: half a pair and __proto__ do not pass the relay, in either direction", async () => {
  await using lab = await startRelayLab();
  const [odd, mended] = ['{"__proto__":{"a":1},"text":"a\\ud800"}', '{"text":"a\ufffd"}'];
  const reply = lab.app.request("/devices/home/op", `{"op":"session.list","args":${odd}}`);
  const { id, args } = await lab.desktop.next("req");
  lab.desktop.send(`{"t":"res","id":"${id}","ok":true,"value":${odd}}`);
  assert.deepEqual([args, valueOf(await reply)].map((it) => JSON.stringify(it)), [mended, mended]);
});

Deno.test("v1: a token's subscriptions are bounded over all its sockets, and give their room back", async () => {
  await using lab = await startRelayLab();
  const [hoarder, modest] = [await lab.app.connect(), await lab.app.connect()];
  const filter = { sessionIds: Array(1000).fill("x".repeat(200)) };
  const subscribe = (socket, id) => socket.subscribe(id, "home", ["session.event"], filter);
  for (let i = 0; i < 31; i++) assert.equal((await subscribe(hoarder, `s${i}`)).t, "ack");
  hoarder.send({ t: "unsub", id: "s0" });
  await hoarder.sync();
  await subscribe(modest, "fits");
  await hoarder.sync();
  assert.equal((await subscribe(modest, "evicts")).t, "ack");
  assert.deepEqual([await hoarder.closed, hoarder.got("error")[0].error.code], [1013, "rate_limited"]);
});

Deno.test("v1: of a token's unfinished uploads, the largest makes room", async () => {
  await using lab = await startRelayLab({ maxRequestBytes: 32 * MIB });
  using uploads = new DisposableStack();
  const headers = { ...lab.app.headers, "content-length": 32 * MIB };
  const [largest] = [32 * MIB - KIB, 22 * MIB, 22 * MIB, 22 * MIB].map((bytes) => {
    const raw = uploads.use(openRaw(lab.url));
    raw.write(head("POST", "/api/v1/devices/home/op", headers));
    raw.write(new Uint8Array(bytes));
    return raw;
  });
  assert.equal(await largest.status(), 429);
  lab.desktop.echo();
  valueOf(await lab.app.op("home", "session.list"));
});
