import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseTime } from "../../src/cli/times.ts";
import { DAY, HOUR, MINUTE } from "../../src/runtime/clock.ts";
import { commands, ROOT, startCommand, tempDir } from "../../testkit/bridge/cli.ts";

const FIXTURE = join(ROOT, "test/store/formats/audit");

function withFixture() {
  const dir = tempDir();
  cpSync(join(FIXTURE, "files"), join(dir.path, "audit"), { recursive: true });
  const run = (...args) => startCommand(["audit", "--data-dir", dir.path, ...args], { env: { TZ: "Asia/Shanghai" } });
  return { ...dir, run: (...args) => run(...args).exited };
}

Deno.test("an audit of the first format is read, and nothing in it can forge a line or reach the terminal", async () => {
  using audit = withFixture();
  const [text, json] = await Promise.all([audit.run(), audit.run("--json")]);
  assert.deepEqual(JSON.parse(json.stdout), JSON.parse(readFileSync(join(FIXTURE, "entries.json"), "utf8")));
  assert.equal(text.stdout.trimEnd().split("\n").length, JSON.parse(json.stdout).length);
  assert.doesNotMatch((text.stdout + json.stdout).replaceAll("\n", ""), /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/u);
  assert.deepEqual(text.stdout.split("\n").slice(2, 4), [
    '2027-01-31 09:00:00  lan       allow     done     -Qm3vTx1  "Ann’s iPhone"  from 192.168.1.20  in session-4f1c  ' +
    "/home/ann/app  (danger-full-access)  bash: rm -rf build",
    '2027-01-31 10:00:00  tunnel    allow     unknown  Zk81pWq0  "Pixel \\"9\\""  in session-9b2e  ' +
    "bash: true ⏎ 2027-01-31 10:00:01 lan deny done�[2K�hs.x�",
  ]);
});

Deno.test("the audit is filtered by device, session and time, as people type them", async () => {
  using audit = withFixture();
  const cases = [
    [["--device", "-Qm"], "pair allow prompt revoke"],
    [["--device", " ann's IPHONE "], "pair allow prompt revoke"],
    [["--device", "pixel", "--session", "9b2e"], "allow download"],
    [["--since", "2027-01-31 10:00", "--until", "2027/1/31"], "allow download deny"],
    [["--device", "nobody"], ""],
  ];
  const results = await Promise.all(cases.map(([flags]) => audit.run("--json", ...flags)));
  const actions = results.map(({ stdout }) => JSON.parse(stdout).map(({ action }) => action).join(" "));
  assert.deepEqual(actions, cases.map(([, expected]) => expected));
  assert.match(results.at(-1).stderr, /No device in the audit has the name or id "nobody"/);
  assert.partialDeepStrictEqual(await audit.run("--since", "1h", "--until", "2h"), { code: 2, stdout: "" });
});

Deno.test("a time is how long ago, or a local date or time of day", () => {
  const local = (text) => new Date(text).getTime();
  const now = local("2027-03-01T12:00");
  const ago = { "2h": 2 * HOUR, " 3 Days ago": 3 * DAY, "1h30m": 90 * MINUTE, "-1.5h": 90 * MINUTE, "２ｗ": 14 * DAY };
  for (const [text, ms] of Object.entries(ago)) {
    assert.deepEqual(parseTime(text, now), { from: now - ms, to: now - ms });
  }
  const spans = {
    "Yesterday": ["2027-02-28T00:00", "2027-03-01T00:00"],
    "2027.1.5": ["2027-01-05T00:00", "2027-01-06T00:00"],
    "9:05": ["2027-03-01T09:05", "2027-03-01T09:06"],
    "yesterday 23:59": ["2027-02-28T23:59", "2027-03-01T00:00"],
    "2027-01-05T10:00:30": ["2027-01-05T10:00:30", "2027-01-05T10:00:31"],
    "2027-01-05T10:00:00+08:00": ["2027-01-05T02:00:00.000Z", "2027-01-05T02:00:00.001Z"],
  };
  for (const [text, [from, end]] of Object.entries(spans)) {
    assert.deepEqual(parseTime(text, now), { from: local(from), to: local(end) - 1 }, text);
  }
  for (const text of ["", "5", "3 months", "2027-02-31", "25:00", "01/02/2027", "soon"]) {
    assert.throws(() => parseTime(text, now), /Give a time such as/, text);
  }
});

Deno.test("what was acknowledged outlives kill -9, and commands are recorded while no bridge runs", async () => {
  using dir = tempDir();
  const cli = commands(join(dir.path, "data"));
  await using bridge = await cli.serve();
  await using phone = await cli.pairPhone("Lost phone");
  await (await phone.connect()).refusal("c2s.session.sendPrompt", { sessionId: "s1", text: "Go" });
  await bridge.stop("SIGKILL");
  await cli.json("backup", join(dir.path, "backup"));
  await cli.json("devices", "revoke", phone.id);
  await cli.json("restore", join(dir.path, "backup"));
  assert.deepEqual((await cli.json("audit")).map(({ route, action, outcome }) => `${route} ${action} ${outcome}`), [
    "lan pair done",
    "lan prompt refused",
    "owner revoke done",
    "owner restore done",
  ]);
});
