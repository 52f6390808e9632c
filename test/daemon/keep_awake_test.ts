import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { listProcesses } from "../../src/host/launch/processes.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostJob, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { turnEnd, turnStart } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";

Deno.test("one caffeinate runs while a turn or a young job does or an ask is open, and a little longer", async () => {
  using dir = tempDir();
  const [caffeinate, starts] = ["caffeinate", "starts"].map((name) => join(dir.path, name));
  writeFileSync(starts, "");
  writeFileSync(caffeinate, `#!/bin/sh\necho "$$ $*" >> '${starts}'\nexec sleep 600\n`, { mode: 0o755 });
  const started = () => readFileSync(starts, "utf8").split("\n").slice(0, -1);
  const isHeld = async () => (await listProcesses()).some(({ pid }) => pid === parseInt(started().at(-1)));
  const heldBy = (count) => eventually(async () => started().length === count && await isHeld());
  const released = () => eventually(async () => !await isHeld());
  const dsh = new FakeDsh([hostSession("s1"), hostSession("s2", { running: true })]);
  await using lab = await startLab({ dsh, caffeinate });

  await heldBy(1);
  assert.match(started()[0], new RegExp(` -i -w ${Deno.pid}$`));
  dsh.log("s1", turnStart());
  dsh.log("s2", turnEnd());
  lab.clock.tick(3600_000 + 29_000);
  dsh.log("s1", turnEnd());
  lab.clock.tick(29_000);
  dsh.askApproval("s1", "a1");
  lab.clock.tick(3600_000);
  await heldBy(1);
  dsh.settle("a1");
  lab.clock.tick(31_000);
  await released();

  dsh.log("s1", turnStart());
  await heldBy(2);
  await lab.dshDown();
  lab.clock.tick(31_000);
  await released();
  dsh.sessions[0].running = true;
  await lab.dshUp();
  await heldBy(3);
  dsh.setJobs("s1", [hostJob("bash-1", { startedAt: lab.clock.now() })]);
  for (const id of ["s1", "s2"]) dsh.log(id, turnEnd());
  lab.clock.tick(3 * 3600_000);
  await heldBy(3);
  lab.clock.tick(3600_000 + 31_000);
  await released();
  dsh.log("s1", turnStart());
  await heldBy(4);
  await lab.stop();
  await released();
});

Deno.test("without caffeinate the bridge says so, and goes on", async () => {
  await using lab = await startLab({ caffeinate: "/no/such/caffeinate" });
  lab.dsh.log("s1", turnStart());
  await eventually(() => lab.logged.some((line) => /Cannot keep this computer awake/.test(line)));
  assert.equal((await (await lab.connect()).list()).length, 2);
});
