import assert from "node:assert/strict";
import { chmodSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../rig/cli.ts";
import { startLab } from "../rig/lab.ts";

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

Deno.test("a directory that all users share is refused, not made private", async () => {
  using dir = tempDir();
  chmodSync(dir.path, 0o1777);
  await assert.rejects(startLab({ dataDir: dir.path }), /shared by all users/);
  assert.equal(statSync(dir.path).mode & 0o7777, 0o1777);
});
