import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { MIB } from "../../src/runtime/bytes.ts";
import { DAY } from "../../src/runtime/clock.ts";
import { Audit } from "../../src/store/audit/audit.ts";
import { auditLines, auditOf } from "../../testkit/bridge/audit.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { diskTest } from "../../testkit/system/small_disk.ts";

const LONG = "x".repeat(8000);

function openAudit() {
  const [dir, clock] = [tempDir(), fakeClock()];
  const audit = new Audit({ dataDir: dir.path, clock, log: { warn: assert.fail } });
  const paths = () => readdirSync(join(dir.path, "audit")).map((name) => join(dir.path, "audit", name));
  return {
    dataDir: dir.path,
    clock,
    audit,
    paths,
    bytes: () => paths().reduce((sum, path) => sum + statSync(path).size, 0),
    add: (deviceId, action) => audit.begin({ route: "lan", deviceId }, action).settle("done"),
    [Symbol.asyncDispose]: () => audit.close().finally(dir[Symbol.dispose]),
  };
}

Deno.test("a flood pushes out only its own device's lesser entries, and the gap is recorded", async () => {
  await using files = openAudit();
  files.add("other", { action: "prompt" });
  files.add("flood", { action: "pair", kind: "access" });
  files.add("flood", { action: "allow", kind: "grants" });
  files.add("flood", { action: "download", kind: "files" });
  files.add("flood", { action: "stop" });
  for (let i = 0; i < 600; i++) files.add("flood", { action: "deny", command: LONG });
  const actions = new Set(auditOf(files).map(({ action }) => action));
  assert.deepEqual(actions, new Set(["prompt", "pair", "allow", "download", "deny", "dropped"]));
  assert(files.bytes() > 1.5 * MIB && files.bytes() < 2.1 * MIB, `${files.bytes()}`);
});

Deno.test("an Allow cannot be pushed out for seven days, even by other Allows: those are refused", async () => {
  await using files = openAudit();
  const allow = (deviceId, command) => files.add(deviceId, { action: "allow", kind: "grants", command });
  allow("flood", "first");
  assert.throws(() => Array.from({ length: 600 }, () => allow("flood", LONG)), { reason: "share" });
  assert(files.bytes() < 4.1 * MIB);
  files.clock.jump(6 * DAY);
  assert.throws(() => allow("flood", LONG), { reason: "share" });
  allow("other", "ls");
  files.add("flood", { action: "deny" });
  assert.equal(auditOf(files)[0].command, "first");
  files.clock.jump(2 * DAY);
  allow("flood", "again");
  assert.equal(auditOf(files).at(-1).command, "again");
});

Deno.test("a very long command keeps its start and its end", async () => {
  await using files = openAudit();
  files.add("a", { action: "allow", command: `echo ${" ".repeat(100_000)}; rm -rf ~` });
  assert.match(auditOf(files)[0].command, /^echo {4000,4100}\[… 91823 characters left out …\] {4000,4100}; rm -rf ~$/);
});

Deno.test("of many devices that were paired and revoked, the last 64 keep their entries, and all their pairings", async () => {
  await using files = openAudit();
  const ids = Array.from({ length: 70 }, (_, i) => `d${i}`);
  for (const id of ids) {
    files.clock.jump(1);
    files.add(id, { action: "pair", kind: "access" });
    files.add(id, { action: "prompt" });
  }
  files.audit.prune(["d0"]);
  const idsOf = (action) => auditOf(files).filter((it) => it.action === action).map(({ deviceId }) => deviceId);
  assert.deepEqual([idsOf("pair"), idsOf("prompt")], [ids, ["d0", ...ids.slice(6)]]);
});

Deno.test("a write that is cut off at any byte costs no other entry, and never reads as done", async () => {
  await using files = openAudit();
  files.add("a", { action: "stop" });
  const [path] = files.paths();
  const before = readFileSync(path).length;
  files.add("a", { action: "allow", command: "echo 你好" });
  const whole = readFileSync(path);
  const seen = new Set();
  for (let end = before; end < whole.length; end++) {
    writeFileSync(path, whole.subarray(0, end));
    files.add("a", { action: "prompt" });
    seen.add(auditLines(files).join());
  }
  assert.deepEqual([...seen], ["stop done,prompt done", "stop done,allow unknown echo 你好,prompt done"]);
});

Deno.test("a running bridge deletes entries after 90 to 97 days, and goes on if its audit is deleted", async () => {
  await using lab = await startLab();
  const phone = await lab.pairPhone();
  const pass = (ms) => (lab.clock.jump(ms), lab.clock.tick(3_600_000));
  pass(90 * DAY);
  await lab.admin.setPaused(false);
  assert.deepEqual(auditLines(lab), ["pair done", "resume done"]);
  pass(7 * DAY);
  assert.deepEqual(auditLines(lab), ["resume done"]);
  rmSync(join(lab.dataDir, "audit"), { recursive: true });
  await lab.admin.revoke(phone.id);
  assert.deepEqual(auditLines(lab), ["revoke done"]);
});

diskTest(
  "a full disk blocks no Deny, Stop or revocation, and they are stored once there is room",
  import.meta.resolve("./full_disk_story.ts"),
);
