import assert from "node:assert/strict";
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { runningAdmin } from "../../src/daemon/admin/client.ts";
import { backupOf, restoreStore } from "../../src/store/backup.ts";
import { Store } from "../../src/store/store.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";

const setRecord = (key, value) => async (path) => {
  using kv = await Deno.openKv(path);
  await kv.set(key, value);
};

const DAMAGE = {
  "an empty file": [(path) => writeFileSync(path, ""), /Cannot read .*bridge\.db: the file is empty/],
  "a file that is no database": [(path) => writeFileSync(path, "x".repeat(5000)), /Cannot read .*bridge\.db/],
  "a file that is cut off": [(path) => Deno.truncate(path, 6000), /Cannot read .*bridge\.db/],
  "a newer format": [setRecord(["format", ""], 2), /format 2, from a newer bridge/],
  "a damaged device": [setRecord(["device", "d"], { name: 1 }), /a "device" record is damaged/],
  "a damaged key": [setRecord(["tls", ""], { key: "x", cert: "y" }), /a "tls" record is damaged/],
};

for (const [name, [damage, message]] of Object.entries(DAMAGE)) {
  Deno.test(`${name} stops the start with the cause, and is not replaced`, async () => {
    await using lab = await startLab();
    await lab.stop();
    const path = join(lab.dataDir, "bridge.db");
    await damage(path);
    const before = readFileSync(path);
    await assert.rejects(lab.start(), message);
    assert(readFileSync(path).equals(before));
  });
}

Deno.test("a log without its database is not taken for a first start", async () => {
  await using lab = await startLab();
  await lab.stop();
  rmSync(join(lab.dataDir, "bridge.db"));
  writeFileSync(join(lab.dataDir, "bridge.db-wal"), "log");
  await assert.rejects(lab.start(), /the file is gone/);
});

Deno.test("nor is a database that is gone from a directory which has had an identity", async () => {
  await using lab = await startLab();
  await lab.stop();
  rmSync(join(lab.dataDir, "bridge.db"));
  await assert.rejects(lab.start(), /the file is gone/);
});

Deno.test("nor one that is gone after a restore or an upgrade, which leave no rollback guard", async () => {
  for (const isUpgrade of [true, false]) {
    await using lab = await startLab();
    const backup = backupOf(await lab.admin.rows(), lab.clock.now());
    await lab.stop();
    if (isUpgrade) rmSync(join(lab.dataDir, "witness"));
    else await restoreStore(lab.dataDir, backup, []);
    await (await Store.open(lab.dataDir)).close();
    rmSync(join(lab.dataDir, "bridge.db"));
    await assert.rejects(lab.start(), /the file is gone/);
  }
});

const sendAt = (ms) => ({ sessionId: "s1", text: "Go", clientSendId: `${ms}-${crypto.randomUUID()}` });

Deno.test("a crash's log or database that is cut anywhere costs no identity or pairing, and repeats no send", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const prompt = sendAt(lab.clock.now());
  await (await phone.connect()).ask("c2s.session.sendPrompt", prompt);
  lab.clock.jump(1000);
  const { tlsFingerprint, audience } = await lab.admin.status();
  const names = ["bridge.db", "bridge.db-wal", "witness"];
  const crashed = names.map((name) => [join(lab.dataDir, name), readFileSync(join(lab.dataDir, name))]);
  await lab.stop();

  const outcomes = new Set();
  for (const [path, bytes] of crashed) {
    const lengths = [0, 1, 31, bytes.length >> 1, ...[1, 4200, 12400, 20600, 33000].map((n) => bytes.length - n)];
    for (const length of lengths.filter((length) => length >= 0)) {
      // In place, so that only the content tells.
      for (const file of crashed) writeFileSync(...file);
      writeFileSync(path, bytes.subarray(0, length));
      const error = await lab.start().then(() => {}, (error) => error);
      if (error) assert.match(error.message, /bridge\.db.*bridge restore/);
      else assert.partialDeepStrictEqual(await lab.admin.status(), { tlsFingerprint, audience });
      outcomes.add(error ? "refused" : (await (await phone.connect()).ask("c2s.session.sendPrompt", prompt)).status);
      assert.equal(lab.dsh.prompts.length, 1);
      await lab.stop();
    }
  }
  assert.deepEqual(outcomes, new Set(["refused", "expired", "unknown", "accepted"]));
});

Deno.test("an older database that would undo a revocation opens only once the rollback guard is deleted", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  await lab.stop();
  const path = join(lab.dataDir, "bridge.db");
  const older = readFileSync(path);
  await lab.start();
  const prompt = sendAt(lab.clock.now());
  await (await phone.connect()).ask("c2s.session.sendPrompt", prompt);
  await lab.admin.revoke(phone.id);
  await lab.stop();
  lab.clock.jump(1000);
  writeFileSync(path, older);
  await assert.rejects(lab.start(), /has lost a key, a pairing or a revocation.*delete .*witness/);
  rmSync(join(lab.dataDir, "witness"));
  await lab.start();
  assert.equal((await (await phone.connect()).ask("c2s.session.sendPrompt", prompt)).status, "expired");
  await lab.stop();
});

Deno.test("what a crash leaves of the lock, the socket or a new store does not matter", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  await lab.stop();
  for (const name of ["lock", "admin.sock", "bridge.db.new"]) writeFileSync(join(lab.dataDir, name), "\0 1234");
  await lab.start();
  assert((await phone.connect()).welcome);
  assert.equal((await runningAdmin(lab.dataDir).status()).devices.paired, 1);
  await lab.stop();

  using dir = tempDir();
  writeFileSync(join(dir.path, "bridge.db.new"), "half of one");
  await using _first = await startLab({ dataDir: dir.path });
});

Deno.test("a second bridge is refused even after the lock file is deleted", async () => {
  await using lab = await startLab();
  rmSync(join(lab.dataDir, "lock"));
  await assert.rejects(startLab({ dataDir: lab.dataDir }), /Another bridge is already using/);
  assert((await runningAdmin(lab.dataDir).status()).running);
});

Deno.test("a directory that all users share is refused, not made private", async () => {
  using dir = tempDir();
  chmodSync(dir.path, 0o1777);
  await assert.rejects(startLab({ dataDir: dir.path }), /shared by all users/);
  assert.equal(statSync(dir.path).mode & 0o7777, 0o1777);
});
