// Which web pages may call the bridge: its own, and those from which a device is paired.
import assert from "node:assert/strict";
import { hostname } from "node:os";
import { startLab } from "../../testkit/bridge/lab.ts";
import { call } from "../../testkit/v2/phone.ts";

const [APP, STRANGER] = ["https://laptop.example", "https://elsewhere.example"];

/** The status, and the origin that may read the reply. */
async function seenFrom(origin, url, options) {
  const response = await fetch(url, { ...options, headers: { origin, ...options?.headers } });
  await response.body?.cancel();
  return [response.status, response.headers.get("access-control-allow-origin")];
}

async function pairFrom(lab, origin) {
  const phone = lab.unpairedPhone();
  const { status, headers } = await phone.pair(await lab.code(), {}, { origin });
  assert.deepEqual([status, headers["access-control-allow-origin"]], [201, origin]);
  return phone;
}

Deno.test("a foreign page can ask to pair only while there is a code, and gets in only with that code", async () => {
  await using lab = await startLab();
  const preflight = (origin) => seenFrom(origin, `${lab.localUrl}/phone/pair`, { method: "OPTIONS" });
  const phone = lab.unpairedPhone();
  assert.deepEqual(await preflight(APP), [403, null]);
  const code = await lab.code();
  assert.deepEqual(await preflight(APP), [204, APP]);
  for (const fields of [{}, { v: 1 }]) assert.equal((await phone.pair("wrong", fields, { origin: APP })).status, 403);
  for (const origin of ["null", "http://laptop.example", "https://*", "https://a.example; script-src *"]) {
    assert.deepEqual(await preflight(origin), [403, null]);
    assert.equal((await phone.pair(code, {}, { origin })).status, 403);
  }
  assert.deepEqual(await seenFrom(APP, `${lab.localUrl}/phone/health`), [403, null]);
  await assert.rejects(phone.dial({ origin: APP }), /403/);

  lab.clock.tick(5 * 60_000);
  assert.deepEqual(await preflight(APP), [403, null]);
  assert.equal((await phone.pair(code, {}, { origin: APP })).status, 403);
  assert.deepEqual(await lab.admin.devices(), []);
});

Deno.test("an origin is let in for its own devices, over a restart, until the last of them is revoked", async () => {
  await using lab = await startLab();
  const [first, second, native] = [await pairFrom(lab, APP), await pairFrom(lab, APP), await lab.pairPhone()];
  await lab.restart();
  const health = (origin, query = "") => seenFrom(origin, `${lab.localUrl}/phone/health${query}`);
  assert.deepEqual((await lab.admin.devices()).map(({ origin }) => origin).sort(), [APP, APP, undefined]);
  assert.deepEqual([await health(APP), await health(STRANGER)], [[200, APP], [403, null]]);
  await first.connect({}, { origin: APP });
  for (const origin of [STRANGER, `${APP}:8443`]) await assert.rejects(first.dial({ origin }), /403/);
  const socket = await native.dial({ origin: APP });
  socket.send("c2s.auth.prove", native.proof(socket.challenge));
  assert.equal((await socket.closed)[0], 4401);

  await lab.admin.revoke(first.id);
  await second.connect({}, { origin: APP });
  await lab.admin.revoke(second.id);
  await assert.rejects(second.dial({ origin: APP }), /403/);
  assert.deepEqual(await health(APP), [403, null]);

  // The revoked device, and no other, can still read why it is refused.
  const query = `?device=${second.id}`;
  assert.deepEqual([await health(APP, query), await health(STRANGER, query)], [[403, APP], [403, null]]);
  assert.deepEqual(await health(APP, `?device=${native.id}`), [403, null]);
  assert.equal((await call(`${lab.url}/phone/health${query}`, { headers: { origin: APP } })).body.revoked, true);
});

Deno.test("behind a proxy that drops the port from Host, the bridge's own page pairs and is then let in", async () => {
  await using lab = await startLab();
  const [origin, phone] = ["https://desk.example:8443", lab.unpairedPhone()];
  const headers = { origin, host: "desk.example", "sec-fetch-site": "same-origin" };
  const health = async () => (await call(`${lab.url}/phone/health?page=${origin}`, { headers })).body;
  const { audience } = (await phone.dial()).challenge;
  assert.deepEqual((await health()).pairFirst, { audience });
  await assert.rejects(phone.dial({ origin }), /403/);
  assert.equal((await phone.pair("wrong", {}, headers)).status, 401);
  assert.equal((await phone.pair(await lab.code(), {}, headers)).status, 201);
  await phone.connect({}, { origin });
  assert.equal((await health()).pairFirst, undefined);
  const sibling = { ...headers, origin: "https://desk.example:9000", "sec-fetch-site": "same-site" };
  assert.equal((await call(`${lab.url}/phone/health`, { headers: sibling })).status, 403);
});

Deno.test("the welcome names the computer: by its host name, unless it was given another", async () => {
  for (const name of [undefined, "书房的台式机"]) {
    await using lab = await startLab({ name });
    assert.equal((await lab.connect()).welcome.computerName, name ?? hostname().split(".")[0]);
  }
});
