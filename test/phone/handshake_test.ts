import assert from "node:assert/strict";
import { SCOPES } from "../../src/protocol/constants.ts";
import { Store } from "../../src/store/store.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { eventually } from "../../testkit/inbox.ts";

async function refusedWith(phone, prove = (challenge) => phone.proof(challenge)) {
  const socket = await phone.dial();
  socket.send("c2s.auth.prove", prove(socket.challenge));
  const closed = await socket.closed;
  assert.deepEqual(socket.frames.slice(1).map(({ payload }) => payload.code), ["E_AUTH"]);
  return closed;
}

Deno.test("the docs' table of capabilities has all that a welcome names", async () => {
  await using lab = await startLab();
  const table =
    Deno.readTextFileSync(new URL("../../docs/reference/protocol-v2.md", import.meta.url)).split("## Capabilities")[1];
  const { capabilities } = (await lab.connect()).welcome;
  assert.deepEqual(Object.keys(capabilities).filter((name) => !table.includes(`\`${name}\``)), []);
});

Deno.test("a valid proof is welcomed, on either port", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const { challenge, welcome } = await phone.connect();
  assert.match(challenge.nonce, /^[\w-]{32}$/);
  assert.equal(challenge.expiresAt - challenge.issuedAt, 30_000);
  assert.partialDeepStrictEqual(welcome, { protocolVersion: 2, deviceId: phone.id, scopes: SCOPES, resumed: false });
  const off = Object.entries(welcome.capabilities).filter(([, on]) => on !== true);
  assert.deepEqual(off, [["schedules", false], ["schedulesHost", false], ["assistantStream", false], ["push", false], [
    "widgetPush",
    false,
  ]]);
  phone.address = () => lab.localUrl;
  assert.notEqual((await phone.connect()).challenge.nonce, challenge.nonce);
});

Deno.test("a proof that is wrong in any way closes with 4401, and locks nobody out", async () => {
  await using lab = await startLab();
  const [phone, unpaired] = [await lab.pairPhone(), lab.unpairedPhone()];
  const earlier = (await phone.dial()).challenge;
  const tampered = { deviceName: "x", appVersion: "x", resumeCursor: 0, signature: "AAAA" };
  const proofs = [
    (challenge) => unpaired.proof(challenge),
    (challenge) => unpaired.proof(challenge, { deviceId: phone.id }),
    () => phone.proof(earlier),
    (challenge) => phone.proof(challenge, { audience: "deeppilot:another" }),
    (challenge) => phone.proof(challenge, { expiresAt: challenge.expiresAt + 1 }),
    (challenge) => phone.proof(challenge, { resumeCursor: 1.5 }),
    ...Object.entries(tampered).map(([field, value]) => (challenge) => ({ ...phone.proof(challenge), [field]: value })),
    () => undefined,
  ];
  for (const prove of proofs) assert.deepEqual(await refusedWith(phone, prove), [4401, "authentication failed"]);
  await phone.connect();
});

Deno.test("no proof in 30 s closes with 4402, and so does a late one after the computer slept", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const silent = await phone.dial();
  lab.clock.tick(29_999);
  await silent.sync();
  lab.clock.tick(1);
  assert.equal((await silent.closed)[0], 4402);

  const late = await phone.dial();
  lab.clock.jump(30_001);
  late.send("c2s.auth.prove", phone.proof(late.challenge));
  assert.equal((await late.closed)[0], 4402);
});

Deno.test("another protocol version gets E_UNSUPPORTED and 4500, before or after the welcome", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  for (const socket of [await phone.dial(), await phone.connect()]) {
    socket.ws.send(JSON.stringify({ v: 1, type: "c2s.hello.auth", payload: { token: "t" } }));
    assert.equal((await socket.closed)[0], 4500);
    assert.equal(socket.frames.at(-1).payload.code, "E_UNSUPPORTED");
  }
});

Deno.test("before the welcome a socket may only ping, and gets no event frame", async () => {
  await using lab = await startLab();
  const socket = await (await lab.pairPhone()).dial({ headers: { authorization: "Bearer t" } });
  lab.dsh.askApproval("s1", "a1");
  assert.equal(await socket.refusal("c2s.approval.respond", { requestId: "a1", decision: "allow" }), "E_PROTOCOL");
  assert.equal(await socket.refusal("c2s.hello.auth", { token: "t" }), "E_PROTOCOL");
  assert.deepEqual(await socket.sync(), { serverTime: lab.clock.now() });
  assert.deepEqual(socket.frames.map(({ type }) => type), ["s2c.auth.challenge", "s2c.error", "s2c.error", "s2c.pong"]);
  assert.deepEqual(lab.dsh.answers, []);
});

Deno.test("an upgrade from a foreign page is refused, and one from the public address is not", async () => {
  await using lab = await startLab({ publicUrl: new URL("https://127.0.0.1:1") });
  const phone = await lab.pairPhone();
  await assert.rejects(phone.dial({ origin: "https://elsewhere.example" }), /403/);
  for (const origin of [lab.url, "https://127.0.0.1:1"]) await phone.dial({ origin });
  phone.address = () => `${lab.url}/other`;
  await assert.rejects(phone.dial(), /404/);
});

Deno.test("a device revokes itself, and no other, for good", async () => {
  await using lab = await startLab();
  const [phone, other] = [await lab.pairPhone([]), await lab.pairPhone()];
  const [socket, widget] = [await phone.connect(), await phone.connect({ clientRole: "widget" })];
  assert.equal(await socket.refusal("c2s.device.revoke", { deviceId: other.id }), "E_FORBIDDEN");
  assert.deepEqual(await socket.ask("c2s.device.revoke", { deviceId: phone.id }), { revoked: true });
  for (const { closed } of [socket, widget]) assert.deepEqual(await closed, [4401, "device revoked"]);
  await lab.restart();
  assert.deepEqual(await refusedWith(phone), [4401, "device revoked"]);
  assert.deepEqual((await lab.admin.devices()).map(({ deviceId }) => deviceId), [other.id]);
  assert.equal((await phone.pair(await lab.code())).status, 201);
  await phone.connect();
});

Deno.test("a revocation that cannot be written holds at once, can be repeated, and is written when it can be", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const socket = await phone.connect();
  const { commit } = Store.prototype;
  Store.prototype.commit = () => Promise.reject(new Error("disk full"));
  try {
    for (let i = 0; i < 2; i++) await assert.rejects(lab.admin.revoke(phone.id), /disk full.*a restart may undo/i);
    assert.deepEqual(await socket.closed, [4401, "device revoked"]);
  } finally {
    Store.prototype.commit = commit;
  }
  await lab.restart();
  assert.deepEqual(await refusedWith(phone), [4401, "device revoked"]);
});

Deno.test("a device is told that it has revoked itself only once a crash cannot undo that", async () => {
  await using lab = await startLab();
  const socket = await lab.connect();
  const { commit } = Store.prototype;
  Store.prototype.commit = () => Promise.reject(new Error("disk full"));
  try {
    socket.send("c2s.device.revoke", {});
    assert.deepEqual(await socket.closed, [4401, "device revoked"]);
  } finally {
    Store.prototype.commit = commit;
  }
  assert.deepEqual(socket.got("s2c.ack"), []);
});

Deno.test("a pairing that cannot be written does not undo a revocation that came meanwhile", async () => {
  await using lab = await startLab();
  const [phone, code] = [await lab.pairPhone(), await lab.code()];
  const { commit } = Store.prototype;
  let revoking;
  Store.prototype.commit = async () => {
    Store.prototype.commit = commit;
    revoking = lab.admin.revoke(phone.id);
    await eventually(async () => (await lab.admin.status()).devices.paired === 0);
    throw new Error("disk full");
  };
  assert.equal((await phone.pair(code)).status, 503);
  await revoking;
  assert.deepEqual(await refusedWith(phone), [4401, "device revoked"]);
  await lab.restart();
  assert.deepEqual(await refusedWith(phone), [4401, "device revoked"]);
});

Deno.test("a pairing that was refused is not stored by the write that waited behind it", async () => {
  await using lab = await startLab();
  const [phone, other] = [await lab.pairPhone(), await lab.pairPhone()];
  await lab.admin.revoke(phone.id);
  const code = await lab.code();
  const { commit } = Store.prototype;
  Store.prototype.commit = async () => {
    Store.prototype.commit = commit;
    await other.connect();
    throw new Error("disk full");
  };
  assert.equal((await phone.pair(code)).status, 503);
  await lab.restart();
  const socket = await phone.dial();
  socket.send("c2s.auth.prove", phone.proof(socket.challenge));
  await eventually(() => socket.frames.length > 1);
  assert.equal(socket.frames[1].payload.code, "E_AUTH");
});

Deno.test("logins share one write while the disk is busy, so that they cannot pile up", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const { commit } = Store.prototype;
  const disk = Promise.withResolvers();
  let writes = 0;
  Store.prototype.commit = function (...rows) {
    if (rows.some(({ kind }) => kind === "device")) writes++;
    return disk.promise.then(() => commit.apply(this, rows));
  };
  try {
    for (let count = 0; count < 10; count++) await (await phone.connect()).drop();
    assert.equal(writes, 1);
  } finally {
    Store.prototype.commit = commit;
    disk.resolve();
  }
});

Deno.test("a request sent behind a revocation does not run", async () => {
  await using lab = await startLab();
  lab.dsh.askApproval("s1", "a1");
  const socket = await lab.connect();
  socket.stream.cork();
  socket.send("c2s.device.revoke");
  socket.send("c2s.approval.respond", { requestId: "a1", decision: "allow" });
  socket.stream.uncork();
  await socket.closed;
  assert.deepEqual(lab.dsh.answers, []);
});

Deno.test("a change of scopes closes with a code that the apps retry", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const [socket, bystander] = [await phone.connect(), await lab.connect()];
  await lab.admin.setScopes({ id: phone.id, scopes: ["sessions.read"] });
  assert.equal((await socket.closed)[0], 1012);
  assert.deepEqual((await phone.connect()).welcome.scopes, ["sessions.read"]);
  await bystander.sync();
});

Deno.test("pause closes every socket and refuses new ones and pairing, across a restart", async () => {
  await using lab = await startLab();
  const [phone, code] = [await lab.pairPhone(), await lab.code()];
  const sockets = [await phone.connect(), await phone.dial()];
  await lab.admin.setPaused(true);
  for (const { closed } of sockets) assert.equal((await closed)[0], 1013);
  assert.equal((await lab.unpairedPhone().pair(code)).status, 503);
  await lab.restart();
  await assert.rejects(phone.dial(), /503/);
  await lab.admin.setPaused(false);
  await phone.connect();
});
