import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { statusReport } from "../../src/cli/reports.ts";
import { MIB } from "../../src/runtime/bytes.ts";
import { DAY } from "../../src/runtime/clock.ts";
import { Audit } from "../../src/store/audit/audit.ts";
import { ROOT, startDeno, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";

/** Runs a command with a disk of 10 MiB at `path`, in a mount namespace of its own. */
const withDisk = (path) => ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=10m none "$0" && exec "$@"', path];
const canMount = spawnSync("env", [...withDisk("/mnt"), "true"]).status === 0;

Deno.test("a disk is filling up from four fifths on", { ignore: !canMount }, async () => {
  using dir = tempDir();
  const script = `import { diskFill } from "./src/daemon/admin/fill.ts";
    for (const size of [7, 8]) {
      Deno.writeFileSync(Deno.args[0] + "/filler", new Uint8Array(size * ${MIB}));
      console.log(JSON.stringify(await diskFill(Deno.args[0])));
    }`;
  const { stdout, stderr } = await startDeno(["eval", script, dir.path], { cwd: ROOT, via: withDisk(dir.path) }).exited;
  assert.deepEqual(stdout.split("\n").filter(Boolean).map((line) => JSON.parse(line)), [
    { used: 7 * MIB, limit: 10 * MIB, fillingUp: false },
    { used: 8 * MIB, limit: 10 * MIB, fillingUp: true },
  ], stderr);
});

Deno.test("status names the device registry once it is filling up, and reads an earlier release's answer", async () => {
  await using lab = await startLab();
  const report = async () => statusReport(await lab.admin.status());
  for (let count = 0; count < 51; count++, lab.clock.tick(60_000)) await lab.pairPhone();
  assert.doesNotMatch(await report(), /device registry/);
  await lab.pairPhone();
  assert.match(await report(), /^Filling up +The device registry: 52 of 64 are paired/m);
  const { activity: _, stores: __, ...earlier } = await lab.admin.status();
  assert.match(statusReport(earlier), /^Devices +52 paired/m);
});

Deno.test("status warns before a device's Allows are refused, until they are old enough to make room", async () => {
  await using lab = await startLab();
  await using parts = new AsyncDisposableStack();
  const audit = parts.adopt(new Audit({ ...lab, log: { warn: assert.fail } }), (audit) => audit.close());
  const allow = (deviceId, count) => {
    for (let i = 0; i < count; i++) {
      audit.begin({ route: "lan", deviceId }, { action: "allow", kind: "grants", command: "x".repeat(8000) });
    }
  };
  const fill = async () => (await lab.admin.status()).stores.audit;
  const report = async () => statusReport(await lab.admin.status());
  assert.deepEqual(await fill(), { used: 0, limit: 3.75 * MIB, fillingUp: false, deviceId: null });

  const { id } = await lab.pairPhone();
  allow("v1", 1);
  allow(id, 350);
  assert.partialDeepStrictEqual(await fill(), { deviceId: id, fillingUp: false });
  assert.doesNotMatch(await report(), /The audit/);
  allow(id, 50);
  assert.match(await report(), new RegExp(`The audit: device ${id.slice(0, 8)} has used 8\\d% of its room`));
  assert.throws(() => allow(id, 200), { reason: "share" });
  assert.match(await report(), /has used 100% of its room/);

  lab.clock.jump(8 * DAY);
  assert.partialDeepStrictEqual(await fill(), { deviceId: id, fillingUp: false });
  allow(id, 1);
  await lab.admin.revoke(id);
  assert.equal((await fill()).deviceId, "v1");

  await parts.disposeAsync();
  rmSync(join(lab.dataDir, "audit"), { recursive: true });
  writeFileSync(join(lab.dataDir, "audit"), "");
  assert.equal(await fill(), null);
});
