import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { SCOPES } from "../../src/protocol/constants.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { call } from "../../testkit/v2/phone.ts";

const MINUTE = 60_000;

Deno.test("an invitation is what the apps insist on, and its pin is the key that is served", async () => {
  await using lab = await startLab();
  const { link, ...invitation } = await lab.admin.invite(SCOPES);
  const { code, audience, tlsFingerprint, expiresAt } = invitation;
  assert.partialDeepStrictEqual(invitation, { v: 2, type: "deeppilot-pairing", host: lab.url });
  assert.equal(expiresAt, lab.clock.now() + 5 * MINUTE);
  assert.match(code, /^[\w-]{32}$/);
  assert.match(audience, /^deeppilot:[\w-]{22}$/);
  assert(link.startsWith("deeppilot://pair?h=https%3A%2F%2F"));
  const query = Object.fromEntries(new URL(link).searchParams);
  assert.deepEqual(query, { h: lab.url, c: code, f: tlsFingerprint, a: audience, e: String(expiresAt) });

  const phone = lab.unpairedPhone();
  const { status, pin, body } = await phone.pair(code);
  assert.deepEqual([status, pin], [201, tlsFingerprint]);
  assert.deepEqual(body, { ok: true, v: 2, deviceId: phone.id, audience, scopes: SCOPES, tlsFingerprint });
});

Deno.test("a code works once, even when ten phones race for it", async () => {
  await using lab = await startLab();
  const code = await lab.code();
  const results = await Promise.all(Array.from({ length: 10 }, () => lab.unpairedPhone().pair(code)));
  assert.equal(results.filter(({ status }) => status === 201).length, 1);
  assert.equal((await lab.admin.devices()).length, 1);
});

Deno.test("a code works for five minutes, and not after a restart", async () => {
  await using lab = await startLab();
  const [early, late] = [await lab.code(), await lab.code()];
  lab.clock.jump(5 * MINUTE - 1);
  assert.equal((await lab.unpairedPhone().pair(early)).status, 201);
  lab.clock.jump(1);
  assert.equal((await lab.unpairedPhone().pair(late)).status, 401);
  assert.deepEqual(await lab.admin.codeState(late), { state: "expired" });
  const code = await lab.code();
  await lab.restart();
  assert.equal((await lab.unpairedPhone().pair(code)).status, 401);
});

Deno.test("bad codes are throttled, and a good one passes all the same", async () => {
  await using lab = await startLab();
  const phone = lab.unpairedPhone();
  for (let i = 0; i < 5; i++) assert.equal((await phone.pair("wrong")).status, 401);
  const { status, headers } = await phone.pair("wrong");
  assert.deepEqual([status, headers["retry-after"]], [429, "600"]);
  assert.equal((await phone.pair(await lab.code())).status, 201);
  lab.clock.jump(10 * MINUTE);
  assert.equal((await phone.pair("wrong")).status, 401);
});

Deno.test("a full registry answers 409, and the code works once a device is revoked", async () => {
  await using lab = await startLab();
  const first = await lab.pairPhone();
  for (let i = 1; i < 64; i++) await lab.pairPhone();
  const [phone, code] = [lab.unpairedPhone(), await lab.code()];
  assert.equal((await phone.pair(code)).status, 409);
  assert.equal((await first.pair(await lab.code())).status, 201);
  await lab.admin.revoke(first.id);
  assert.equal((await phone.pair(code)).status, 201);
});

Deno.test("a device gets the known scopes that it asks for, within those of the code", async () => {
  await using lab = await startLab();
  const granted = async (offered, scopes) =>
    (await lab.unpairedPhone().pair(await lab.code(offered), { scopes })).body.scopes;
  assert.deepEqual(await granted(SCOPES, [...SCOPES, "schedule.manage"]), SCOPES);
  assert.deepEqual(await granted(SCOPES, ["prompt.send"]), ["prompt.send"]);
  assert.deepEqual(await granted(["sessions.read"], SCOPES), ["sessions.read"]);
  assert.deepEqual(await granted(["sessions.read"], undefined), ["sessions.read"]);
});

Deno.test("a bad pairing request is refused and does not use up the code", async () => {
  await using lab = await startLab();
  const [phone, code, url] = [lab.unpairedPhone(), await lab.code(), `${lab.url}/phone/pair`];
  const key = (...parts) => Buffer.concat(parts).toString("base64url");
  const body = { v: 2, code, publicKey: key(phone.publicKey) };
  const cases = [
    [400, { body: "{" }],
    [400, { body: "[]" }],
    [400, { body: { ...body, v: 1 } }],
    [400, { body: { ...body, deviceName: 5 } }],
    [400, { body: { ...body, publicKey: "!" } }],
    [400, { body: { ...body, publicKey: key(phone.publicKey.subarray(0, 33), Buffer.alloc(32, 1)) } }],
    [400, { body: { ...body, publicKey: key(Buffer.of(2), phone.publicKey.subarray(1, 33)) } }],
    [403, { body: { ...body, code: "wrong" }, headers: { origin: "https://elsewhere.example" } }],
    [403, { body, headers: { origin: "null" } }],
    [405, {}],
    [413, { body: { ...body, deviceName: "x".repeat(20_000) } }],
    [413, { body: { ...body, deviceName: "x".repeat(20_000) }, headers: { "transfer-encoding": "chunked" } }],
    [415, { body, headers: { "content-type": "text/plain" } }],
  ];
  for (const [status, request] of cases) {
    assert.partialDeepStrictEqual(await call(url, request), { status, body: { ok: false } });
  }
  assert.equal((await call(url, { body, headers: { origin: lab.url } })).status, 201);
});

Deno.test("a pairing works as a reverse proxy passes it on: chunked, and with the port in its Host", async () => {
  await using lab = await startLab();
  const body = { v: 2, code: await lab.code(), publicKey: lab.unpairedPhone().publicKey.toString("base64url") };
  const headers = { "transfer-encoding": "chunked", host: "Mac.example:443", origin: "https://mac.example" };
  assert.equal((await call(`${lab.localUrl}/phone/pair`, { body, headers })).status, 201);
});

Deno.test("a device's name is stored as one harmless line", async () => {
  await using lab = await startLab();
  const phone = lab.unpairedPhone("小明的\n\x1b[2Jphone\u202e");
  await phone.pair(await lab.code());
  await phone.connect();
  assert.equal((await lab.admin.devices())[0].deviceName, "小明的 [2Jphone");
});

Deno.test("health is public and minimal, on both ports", async () => {
  await using lab = await startLab();
  const health = async (url) => (await call(`${url}/phone/health`)).body;
  const { version } = await lab.admin.status();
  const expected = { ok: true, enabled: true, protocolVersion: 2, serverVersion: version, dataPlane: true };
  assert.deepEqual(await health(lab.url), expected);
  await lab.dshDown();
  await lab.admin.setPaused(true);
  assert.deepEqual(await health(lab.localUrl), { ...expected, enabled: false, dataPlane: false });
});
