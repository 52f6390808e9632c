// Each folder in ./formats holds a store as one release wrote it, and what that release knew. Neither is ever
// changed. Their keys were made for this test and guard nothing.
import assert from "node:assert/strict";
import { createPrivateKey } from "node:crypto";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startRelay } from "../../src/daemon/relay_node.ts";
import { WebPush } from "../../src/push/web_push.ts";
import { FORMAT as REDIS_FORMAT } from "../../src/relay/cluster/scripts.ts";
import { tryJoin } from "../../src/relay/reach/relay_socket.ts";
import { parseJoinUrl } from "../../src/relay/reach/wire.ts";
import { RelaySettings } from "../../src/relay/server/settings.ts";
import { createLog } from "../../src/runtime/log.ts";
import { ownDataDir } from "../../src/store/data_dir.ts";
import { FORMAT_VERSION, parseRecord } from "../../src/store/records.ts";
import { Store } from "../../src/store/store.ts";
import { NO_PROVIDER, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { redisTest, startRedis } from "../../testkit/system/redis.ts";
import { App, valueOf } from "../../testkit/v1/app.ts";
import { ScriptedDesktop } from "../../testkit/v1/desktop.ts";
import { call } from "../../testkit/v2/phone.ts";

for (let format = 1; format <= FORMAT_VERSION; format++) {
  Deno.test(`a store of format ${format} opens whole`, async () => {
    const folder = join(import.meta.dirname, "formats", String(format));
    const { now, status, devices, keys, sends, notice, records, tokens } = JSON.parse(
      readFileSync(join(folder, "facts.json"), "utf8"),
    );
    using dir = tempDir();
    copyFileSync(join(folder, "bridge.db"), join(dir.path, "bridge.db"));
    const store = await Store.open(dir.path);
    for (const [kind, value] of Object.entries(records)) assert.deepEqual(await store.get(kind), value);
    assert.deepEqual((await store.list("device").finally(() => store.close())).get(devices[0].deviceId).tokens, tokens);
    // `now` is before the store was last written, so only its records keep seq rising and the pruned send out.
    await using lab = await startLab({ dataDir: dir.path, clock: fakeClock(now) });
    assert.partialDeepStrictEqual(await lab.admin.status(), status);
    assert.partialDeepStrictEqual(await lab.admin.devices(), devices);
    await lab.admin.setPaused(false);

    const phoneOf = (key) => lab.unpairedPhone("Test phone", createPrivateKey({ key, format: "jwk" }));
    const socket = await phoneOf(keys.paired).connect({ resumeCursor: notice.seq - 1 });
    for (const { prompt, receipt } of sends) {
      assert.deepEqual(await socket.ask("c2s.session.sendPrompt", prompt), receipt);
    }
    assert.deepEqual(lab.dsh.prompts, []);
    assert.partialDeepStrictEqual(socket.frames[2], notice);
    assert(socket.welcome.cursor > notice.seq);

    const revoked = phoneOf(keys.revoked);
    const refused = await revoked.dial();
    refused.send("c2s.auth.prove", revoked.proof(refused.challenge));
    assert.deepEqual(await refused.closed, [4401, "device revoked"]);
  });

  Deno.test(`a relay's store of format ${format} opens whole`, async () => {
    using dir = tempDir();
    copyFileSync(join(import.meta.dirname, `formats/${format}/relay/bridge.db`), join(dir.path, "bridge.db"));
    await checkRelay({ dir: dir.path }, readJson(`formats/${format}/relay/facts.json`));
  });
}

for (let format = 1; format <= REDIS_FORMAT; format++) {
  redisTest(`a Redis of format ${format} opens whole`, async () => {
    await using redis = await startRedis();
    for (const command of readJson(`formats/redis-${format}/keys.json`)) await redis.call(...command);
    await checkRelay({ redis: redis.address }, readJson(`formats/redis-${format}/facts.json`));
  });
}

Deno.test("the Web Push records of format 1 are read whole, and give the key that browsers subscribed with", async () => {
  const { webPushKey, ...records } = readJson("formats/1/web_push.json");
  for (const [kind, value] of Object.entries(records)) assert.deepEqual(parseRecord(kind, value), value);
  assert.equal((await WebPush.load({ store: { get: (kind) => records[kind] } })).publicKey, webPushKey);
});

Deno.test("a fork, a steering prompt and a pinned URL that format 1 holds are still known", async () => {
  const { fork, steer, pinnedUrl } = readJson("formats/1/options.json");
  await using lab = await startLab({ publicUrl: new URL(pinnedUrl) });
  const phone = await lab.pairPhone();
  await lab.stop();
  const store = await Store.open(lab.dataDir);
  await store.commit(
    { kind: "send", id: `${fork.request.clientRequestId} ${phone.id}`, value: fork.record },
    { kind: "send", id: `${steer.request.clientSendId} ${phone.id}`, value: steer.record },
    { kind: "pinnedUrl", value: pinnedUrl },
  );
  await store.close();
  await lab.start();
  const socket = await phone.connect();
  const { sessionId, replayed } = await socket.ask("c2s.session.fork", fork.request, "s2c.session.forked");
  const { status } = await socket.ask("c2s.session.sendPrompt", steer.request);
  assert.deepEqual([sessionId, replayed, status, lab.dsh.prompts, socket.welcome.routes], [
    "s3",
    true,
    "accepted",
    [],
    {},
  ]);
});

Deno.test("the records of a joined relay are read whole, on the computer and on the relay", async () => {
  const { now, reach, joinUrl, phoneKey, ...stores } = readJson("formats/joined.json");
  using dir = tempDir();
  for (const [name, rows] of Object.entries(stores)) {
    using _lock = await ownDataDir(join(dir.path, name));
    const store = await Store.open(join(dir.path, name));
    for (const [kind, , value] of rows) assert.deepEqual(parseRecord(kind, value), value);
    await store.commit(...rows.map(([kind, id, value]) => ({ kind, id, value })));
    await store.close();
  }
  await using lab = await startLab({ dataDir: join(dir.path, "bridge"), clock: fakeClock(now) });
  assert.partialDeepStrictEqual((await lab.admin.status()).reach, { ...reach, ready: false });
  const pinned = lab.unpairedPhone("Test phone", createPrivateKey({ key: phoneKey, format: "jwk" }));
  assert.equal((await pinned.connect()).welcome.routes.remote, undefined);
  assert.deepEqual((await lab.connect()).welcome.routes.remote, { url: reach.url });

  await using relay = await startRelay({
    dir: join(dir.path, "relay"),
    address: { host: "127.0.0.1", port: 0 },
    site: { domain: "relay.localhost", httpPort: 0, acmeUrl: new URL(NO_PROVIDER) },
    settings: RelaySettings.parse({}),
    clock: fakeClock(now),
    log: createLog(() => {}),
  });
  await tryJoin(parseJoinUrl(joinUrl.replace(":1/", `:${relay.port}/`)));
});

function readJson(path) {
  return JSON.parse(readFileSync(join(import.meta.dirname, path), "utf8"));
}

async function checkRelay(storage, { now, connector, phone, code, lists }) {
  const parts = { settings: RelaySettings.parse({}), clock: fakeClock(now), log: createLog(() => {}) };
  await using relay = await startRelay({ ...parts, ...storage, address: { host: "127.0.0.1", port: 0 } });
  for (const [verb, rows] of Object.entries(lists)) {
    assert.partialDeepStrictEqual(await relay.admin[verb]({ limit: 50 }), rows);
  }
  const url = `http://127.0.0.1:${relay.port}`;
  await using _desktop = (await (await ScriptedDesktop.dialWith(url, connector.token)).greet("home")).echo();
  valueOf(await new App(() => url, phone).op("home", "session.list"));
  valueOf(await call(`${url}/api/v1/auth/pair/claim`, { body: { code } }));
}
