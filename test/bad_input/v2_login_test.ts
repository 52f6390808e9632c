import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import * as fc from "fast-check";
import { forAll, noise, notAnObject, spoilt } from "./generate.ts";
import { startWatchedLab, watchBridge } from "./watch.ts";
import { exchange } from "./wire.ts";

/** The order of P-256's group. */
const ORDER = 0xffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551n;

const flipped = (bytes, bit) => bytes.map((byte, at) => at === (bit >> 3) % bytes.length ? byte ^ 1 << bit % 8 : byte);
const tagged = (tag, bytes) => Buffer.concat([Buffer.of(tag, bytes.length), bytes]);
const integer = (n) => tagged(2, Buffer.from(n.toString(16).padStart((n.toString(2).length >> 3) * 2 + 2, "0"), "hex"));
const pairRequest = (body) => ({ path: "/phone/pair", body });

async function startWithPhone() {
  const lab = await startWatchedLab();
  const phone = await lab.pairPhone();
  phone.address = () => lab.localUrl;
  return Object.assign(lab, { phone });
}

Deno.test("v2: a pairing with a wrong value or a key off the curve gets 400, and leaves its code good", async () => {
  await using lab = await startWatchedLab();
  const { check } = await watchBridge(lab);
  const key = lab.unpairedPhone().publicKey;
  const valid = {
    v: 2,
    code: await lab.code(),
    publicKey: key.toString("base64url"),
    deviceName: "a",
    appVersion: "1",
    scopes: ["sessions.read"],
  };
  const badKeys = fc.oneof(
    fc.nat(519).map((bit) => flipped(key, bit)),
    fc.nat(64).map((end) => key.subarray(0, end)),
    fc.constantFrom(0, 0xff).map((byte) => Buffer.concat([Buffer.of(4), Buffer.alloc(64, byte)])),
    fc.constantFrom(Buffer.of(0), Buffer.concat([key, Buffer.of(0)])),
  ).map((bytes) => JSON.stringify({ ...valid, publicKey: bytes.toString("base64url") }));
  const inherited = fc.constant(`{"__proto__":${JSON.stringify(valid)}}`);
  await forAll(fc.oneof(spoilt(valid), badKeys, notAnObject(valid), noise, inherited), 200, async (body) => {
    assert.partialDeepStrictEqual(await exchange(lab.localUrl, pairRequest(body)), {
      status: 400,
      body: { ok: false },
    });
  });
  await check();
  assert.equal((await exchange(lab.localUrl, pairRequest(`\ufeff${JSON.stringify(valid)}`))).status, 201);
});

Deno.test("v2: a proof with a wrong value or a bad signature gets E_AUTH and 4401", async () => {
  await using lab = await startWithPhone();
  const { phone } = lab;
  const { check } = await watchBridge(lab);
  const edge = fc.constantFrom(0n, 1n, ORDER - 1n, ORDER, ORDER + 1n, 2n ** 300n);
  const spoilDer = fc.oneof(
    fc.nat(600).map((bit) => (der) => flipped(der, bit)),
    fc.nat(60).map((end) => (der) => der.subarray(0, end)),
    noise.map((more) => (der) => Buffer.concat([der, more])),
    fc.tuple(edge, edge).map((pair) => () => tagged(0x30, Buffer.concat(pair.map(integer)))),
    fc.constantFrom([0x80], [0x84, 0xff, 0xff, 0xff, 0xff])
      .map((length) => (der) => Buffer.concat([Buffer.of(0x30, ...length), der.subarray(2)])),
  );
  await forAll(fc.tuple(fc.gen(), fc.option(spoilDer, { freq: 2 })), 100, async ([draw, spoil]) => {
    const socket = await phone.dial();
    const proof = phone.proof(socket.challenge, { resumeCursor: 1, clientRole: "app" });
    const signature = spoil?.(Buffer.from(proof.signature, "base64url")).toString("base64url");
    const payload = spoil ? JSON.stringify({ ...proof, signature }) : draw(spoilt, proof);
    socket.ws.send(`{"v":2,"type":"c2s.auth.prove","payload":${payload}}`);
    const { code, message } = await socket.next("s2c.error");
    if (/Nested more than/.test(message)) return void await socket.drop();
    assert.deepEqual([code, (await socket.closed)[0]], ["E_AUTH", 4401]);
  });
  await check();
});

Deno.test("v2: a proof that has been used logs nobody in, and a second one changes nothing", async () => {
  await using lab = await startWithPhone();
  const [reader, socket] = [await lab.pairPhone(["sessions.read"]), await lab.phone.dial()];
  const [own, better] = [reader, lab.phone].map((phone) => phone.proof(socket.challenge));
  for (const proof of [own, better]) socket.send("c2s.auth.prove", proof);
  assert.equal((await socket.next("s2c.error")).code, "E_PROTOCOL");
  assert.equal((await socket.next("s2c.welcome")).deviceId, reader.id);
  assert.equal(await socket.refusal("c2s.auth.prove", better), "E_PROTOCOL");
  assert.equal(await socket.refusal("c2s.pending.list"), "E_FORBIDDEN");

  // The clock stands still, so the challenges differ in the nonce alone.
  const replayer = await reader.dial();
  replayer.send("c2s.auth.prove", own);
  replayer.send("c2s.auth.prove", reader.proof(replayer.challenge));
  assert.deepEqual([(await replayer.closed)[0], replayer.got("s2c.welcome")], [4401, []]);
});
