import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { statusReport } from "../../src/cli/reports.ts";
import { MIB } from "../../src/runtime/bytes.ts";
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
