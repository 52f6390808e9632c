import assert from "node:assert/strict";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { appendToLog, logPaths } from "../../src/cli/running/log_file.ts";
import { LogReader } from "../../src/cli/running/logs.ts";
import { callAdmin, serveAdmin } from "../../src/daemon/admin/socket.ts";
import { createLog, MAX_LOG_BYTES } from "../../src/runtime/log.ts";
import { ownDataDir } from "../../src/store/data_dir.ts";
import { commands, LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostJob, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { toolCall } from "../../testkit/dsh/log_events.ts";
import { eventually } from "../../testkit/inbox.ts";
import { start } from "../../testkit/system/process.ts";

const CONTROL = /[[\p{Cc}\p{Bidi_Control}]--\n]/v;
const canConnect = (url) =>
  Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(url).port) }).then((it) => !it.close(), () => false);

Deno.test("logs and stop, on a bridge that was started by hand", async (t) => {
  using dir = tempDir();
  // Longer than a socket address can be.
  const cli = commands(join(dir.path, "d".repeat(100)));
  await using following = startCommand(["logs", "--follow", "--data-dir", cli.dataDir]);
  await following.printed(/There is no log in/);
  await using bridge = await cli.serve();

  await t.step("logs --follow waits for a log, and prints what the bridge prints", async () => {
    await following.printed(new RegExp(`Starting bridge \\S+ \\(pid ${bridge.pid}\\)[^]*Serving phones at`));
    assert.equal(statSync(logPaths(cli.dataDir).current).mode & 0o777, 0o600);
  });

  await t.step("sessions says why it has no list", async () => {
    const result = await cli.run("sessions", "--json");
    assert.deepEqual(result, { code: 1, stdout: "", stderr: `error: DSH is not running at ${NO_DSH}\n` });
  });

  await t.step("stop finds the bridge after its socket is deleted, and returns with the ports closed", async () => {
    rmSync(join(cli.dataDir, "admin.sock"));
    assert.deepEqual(await cli.run("stop"), {
      code: 0,
      stdout: `Stopped the bridge (pid ${bridge.pid}).\n`,
      stderr: "",
    });
    assert.deepEqual([await canConnect(bridge.url), await canConnect(bridge.localUrl)], [false, false]);
    assert.equal((await bridge.exited).code, 0);
    assert.equal(existsSync(join(cli.dataDir, "admin.sock")), false);
  });

  await t.step("logs still has all of that, and why a later start failed", async () => {
    using busy = Deno.listen({ hostname: "127.0.0.1", port: 0 });
    await cli.run("serve", "--dsh-url", NO_DSH, ...LOOPBACK, "--port", String(busy.addr.port));
    const { code, stdout } = await cli.run("logs");
    assert.deepEqual([code, stdout.includes(bridge.output.stderr)], [0, true]);
    assert.match(stdout, /info Stopping\n\S+ warn Exiting: .*already in use.*\n$/);
    await following.printed(/Exiting: .*\n/);
    assert.equal(following.output.stdout, stdout);
  });
});

Deno.test("with no bridge, stop succeeds and logs fails, and neither makes the data directory", async () => {
  using dir = tempDir();
  const cli = commands(join(dir.path, "none"));
  const [stop, logs] = await Promise.all([cli.run("stop"), cli.run("logs")]);
  assert.deepEqual([stop.code, stop.stdout], [0, `No bridge is running on ${cli.dataDir}.\n`]);
  assert.deepEqual([logs.code, /There is no log in/.test(logs.stderr), existsSync(cli.dataDir)], [1, true, false]);
});

Deno.test("stop signals a bridge of a release that lacks the command, and tells if another takes its place", async () => {
  using dir = tempDir();
  using _lock = await ownDataDir(dir.path);
  await using older = start("/bin/sleep", ["600"]);
  let status = { pid: older.pid, startedAt: 1 };
  older.exited.then(() => status = { pid: 4242, startedAt: 2 });
  using _admin = { [Symbol.dispose]: (await serveAdmin(dir.path, { status: () => status })).close };
  const { code, stderr } = await commands(dir.path).run("stop");
  assert.deepEqual([code, /something has started it again \(pid 4242\)/.test(stderr)], [1, true], stderr);
});

Deno.test("an admin socket that is replaced comes back, but not in a folder that has been made anew", async () => {
  using dir = tempDir();
  const [kept, remade] = ["kept", "remade"].map((name) => join(dir.path, name));
  using servers = new DisposableStack();
  for (const folder of [remade, kept]) {
    servers.use(await ownDataDir(folder));
    servers.defer((await serveAdmin(folder, { status: () => folder })).close);
  }
  rmSync(remade, { recursive: true });
  mkdirSync(remade);
  rmSync(join(kept, "admin.sock"));
  writeFileSync(join(kept, "admin.sock"), "");
  assert.equal(await eventually(() => callAdmin(kept, "status").catch(() => {})), kept);
  assert.equal(existsSync(join(remade, "admin.sock")), false);
});

Deno.test("the log is bounded, hides tokens, and is read once and in order across rotations", () => {
  using dir = tempDir();
  const { current, older } = logPaths(dir.path);
  const log = createLog((line) => appendToLog(dir.path, line));
  using reader = new LogReader(dir.path);
  const read = () => reader.newBytes().map((bytes) => new TextDecoder().decode(bytes)).toArray().join("");
  let next = 0;
  // A file takes some 260 of these lines, so there are no, one and two rotations between two reads.
  for (const count of [100, 100, 100, 450, 1]) {
    const numbers = Array.from({ length: count }, () => String(next++));
    for (const number of numbers) log.info(`#${number} ${"x".repeat(5000)}`);
    assert.deepEqual(read().match(/(?<=#)\d+/g), numbers);
  }
  for (const path of [current, older]) assert(statSync(path).size <= MAX_LOG_BYTES);

  for (const clear of [() => rmSync(current), () => writeFileSync(current, "")]) {
    appendFileSync(current, "x".repeat(100));
    read();
    clear();
    log.warn("GET /?token=secret failed");
    assert.match(read(), /^\S+ warn GET \/\?token=… failed\n$/);
  }
  assert.doesNotMatch(readFileSync(current, "utf8"), /secret/);
});

Deno.test("sessions and status show what runs and waits, with titles as plain text", async () => {
  const odd = "修复\x1b[2J登录\u009b31m\u202e页面\n了";
  const dsh = new FakeDsh([
    hostSession("s1", { title: odd, running: true, updatedAt: 4, cwd: "/项目" }),
    hostSession("s2", { title: "写文档", updatedAt: 3 }),
    hostSession("s3", { title: "Build", updatedAt: 2 }),
    hostSession("s4", { title: "Old", updatedAt: 1 }),
  ]);
  await using lab = await startLab({ dsh });
  const cli = commands(lab.dataDir);
  const socket = await lab.connect();
  dsh.log("s1", toolCall("c1", "make clean"));
  dsh.askApproval("s1", "a1", "c1");
  await socket.next("s2c.pending.approval");
  dsh.askQuestion("s2", "q1", "用哪个\x07名字？");
  dsh.setJobs("s3", [hostJob("j1")]);

  const lines = [["sessions"], ["sessions", "--json"], ["status"], ["status", "--json"]];
  const outputs = await Promise.all(lines.map(async (args) => (await cli.run(...args)).stdout));
  for (const output of outputs) assert.doesNotMatch(output, CONTROL);
  const [list, listJson, status, statusJson] = outputs;
  assert.deepEqual(JSON.parse(listJson), await socket.list());
  assert.deepEqual(list.match(/^\S.*/gm), [
    "waiting  修复 [2J登录 31m 页面 了",
    "waiting  写文档",
    "running  Build",
    "idle     Old",
  ]);
  assert.match(list, /^ {9}\S.* {2}项目 {2}s1$/m);
  assert.match(status, /^Running +修复.* \(.*make clean\)\n +Build \(1 job\)$/m);
  assert.match(status, /^Waiting +修复.* \(approval\) bash: make clean\n +写文档 \(question\) 用哪个 名字？$/m);
  assert.partialDeepStrictEqual(JSON.parse(statusJson), {
    running: true,
    dsh: { sessions: 4, pending: 2 },
    activity: {
      running: [{ sessionId: "s1", title: odd, inTurn: true }, { sessionId: "s3", inTurn: false, jobs: 1 }],
      waiting: [{ requestId: "a1", sessionId: "s1", kind: "approval" }, { sessionId: "s2", kind: "question" }],
    },
    stores: { devices: { used: 1, limit: 64, fillingUp: false } },
  });
  await lab.dshDown();
  assert.equal((await lab.admin.status()).activity, null);
});
