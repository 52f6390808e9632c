import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, truncateSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { runningAdmin } from "../../src/daemon/admin/client.ts";
import { serveAdmin } from "../../src/daemon/admin/socket.ts";
import { MAX_LOG_BYTES } from "../../src/runtime/log.ts";
import { LOOPBACK, NO_DSH } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { findProgram } from "../../testkit/system/programs.ts";
import { standInComputer, writeProgram } from "../../testkit/system/service.ts";
import { canReadPlists, canReadUnits } from "../../testkit/system/service_files.ts";

const SAFE = [...LOOPBACK, "--no-push", "--data-dir", "~/data"];
const INSTALL = ["install", ...SAFE, "--dsh-url", NO_DSH];
const NO_RELAY = "ws://127.0.0.1:1";
const modeOf = (path) => Deno.statSync(path).mode & 0o777;

function assertExit({ code, stdout, stderr }, expected, pattern) {
  assert.equal(code, expected, stdout + stderr);
  assert.match(stdout + stderr, pattern);
}

/** Takes one token, as DSH does, and nothing else. */
async function loginServer(token) {
  const server = createServer(({ url }, response) => {
    const isLogin = url === `/?token=${token}`;
    response.writeHead(isLogin ? 303 : 401, isLogin ? { "set-cookie": "dsh-auth-1=c" } : {}).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const port = server.address().port;
  return { port, url: `http://127.0.0.1:${port}`, [Symbol.dispose]: () => server.close().closeAllConnections() };
}

Deno.test("a unit runs the bridge with secrets that it does not hold", { ignore: !canReadUnits }, async () => {
  await using pc = standInComputer({ os: "linux" });
  using dsh = await loginServer("SECRET1");
  const env = {
    BRIDGE_DSH_URL: `${dsh.url}/?token=SECRET1`,
    BRIDGE_RELAY_TOKEN: "SECRET2",
    BRIDGE_RELAY_DEVICE_ID: "desk",
    DEEPSEEK_API_KEY: "SECRET3",
    HTTPS_PROXY: "http://u:SECRET4'$x@127.0.0.1:1",
  };
  const result = await pc.service(["install", ...SAFE, "--relay-url", NO_RELAY], { env });
  assertExit(result, 0, /Its log: bridge logs --data-dir '[^]*Next: bridge pair --qr --data-dir '[^]*enable-linger/);
  assert.doesNotMatch(Deno.readTextFileSync(pc.path) + result.stdout + result.stderr, /SECRET/);
  assert.deepEqual(["relay-token", "service.env"].map((name) => modeOf(join(pc.dataDir, name))), [0o600, 0o600]);
  assert.equal(Deno.readTextFileSync(join(pc.dataDir, "relay-token")), "SECRET2\n");
  const wrapper = pc.read(Deno.readTextFileSync(pc.path)).argv.slice(0, 4);
  const proxy = spawnSync(wrapper[0], [...wrapper.slice(1), "/bin/sh", "-c", 'printf %s "$HTTPS_PROXY"'], { env: {} });
  assert.equal(String(proxy.stdout), env.HTTPS_PROXY);
  const { pid, dsh: link, relay } = await runningAdmin(pc.dataDir).status();
  assert.deepEqual([pid, link.url, relay.deviceId], [pc.manager.job().pid, dsh.url, "desk"]);
  assert.ok(link.loginExpiresAt);

  assertExit(await pc.service(["uninstall"]), 0, /data directory is kept/);
  assert.deepEqual(pc.manager.calls.join(" "), "enable daemon-reload start stop disable daemon-reload reset-failed");
  assert.equal(pc.isInstalled(), false);
  assert.ok(Deno.statSync(join(pc.dataDir, "bridge.db")));
});

Deno.test(
  "an agent is replaced once launchd lets go, and a failed start is told",
  { ignore: !canReadPlists },
  async () => {
    await using pc = standInComputer({ os: "darwin" });
    assertExit(await pc.service(INSTALL), 0, /Wrote .*\nThe bridge is running/);
    assert.equal(modeOf(join(pc.home, "Library/Logs/dsh-bridge.log")), 0o600);
    const first = pc.manager.job();

    using busy = await loginServer();
    const again = await pc.service([...INSTALL, "--local-port", String(busy.port)]);
    assertExit(again, 1, /Replaced [^]*the bridge exited. `tail .*dsh-bridge.log'` shows why/);
    assert.equal((await first.exited).code, 0);
    assert.deepEqual(pc.manager.calls.join(" "), "enable bootstrap bootout enable bootstrap bootstrap");

    assertExit(await pc.service(["uninstall"]), 0, /removed/);
    assert.equal(pc.isInstalled(), false);
  },
);

for (const [os, canRead] of [["linux", canReadUnits], ["darwin", canReadPlists]]) {
  Deno.test(`on ${os}, the service is shown, stopped and restarted, and its DSH is told of`, {
    ignore: !canRead || !findProgram("ps"),
  }, async () => {
    await using pc = standInComputer({ os });
    const run = (...args) => pc.run([...args, "--data-dir", pc.dataDir]).exited;
    const status = async () => JSON.parse((await pc.service(["status", "--json"])).stdout);
    const dshCommand = `echo 'dsh web: ${NO_DSH}'; exec sleep 120 # web`;
    // The commands have to find this DSH although their PATH has neither `grep` nor `ps`.
    assertExit(await pc.service(["install", ...SAFE, "--dsh-command", dshCommand]), 0, /is running/);
    const [, dshPid] = /Started DSH \(pid (\d+)/.exec((await run("logs")).stdout);
    using _ = { [Symbol.dispose]: () => Deno.kill(Number(dshPid)) };
    const { pid } = pc.manager.job();
    assert.deepEqual(await status(), { installed: true, state: "running", pid, file: pc.path, dataDir: pc.dataDir });

    // No bridge answers now, but the manager would start one.
    await pc.manager.job().stop("SIGKILL");
    assertExit(await pc.service(["status"]), 1, /^Service +failed, and will be started again$/m);
    assertExit(await run("stop"), 0, new RegExp(`^Stopped the service, until the next login.*\n.*kill ${dshPid}\\b`));
    assert.equal((await status()).state, "stopped");

    const agentLog = join(pc.home, "Library/Logs/dsh-bridge.log");
    if (os === "darwin") truncateSync(agentLog, MAX_LOG_BYTES);
    assertExit(await pc.service(["restart"]), 0, /The bridge is running/);
    assert.equal((await runningAdmin(pc.dataDir).status()).pid, pc.manager.job().pid);
    if (os === "darwin") await eventually(() => /^\d{4}-[^\0]*Serving phones/.test(readFileSync(agentLog, "utf8")));
    assertExit(await pc.service(["uninstall"]), 0, new RegExp(`goes on running.*kill ${dshPid}\\b`));
  });
}

Deno.test("--print shows the file alone, and changes nothing", { ignore: !canReadUnits }, async () => {
  await using pc = standInComputer({ os: "linux", standalone: true });
  const cwd = join(pc.bin, "..");
  writeProgram(join(cwd, "tools/dsh"));
  const flags = [...SAFE, "--relay-url", NO_RELAY, "--dsh-command", "K=SECRET1 tools/dsh", "--allowed-session", "-a"];
  const env = { BRIDGE_RELAY_TOKEN: "SECRET2", BRIDGE_NO_PUSH_PREVIEW: "1", DEEPSEEK_API_KEY: "SECRET3" };
  const result = await pc.service(["install", "--print", ...flags], { env, cwd });
  assertExit(result, 0, /does not get DEEPSEEK_API_KEY. Save the model's key on DSH's Models page/);
  assert.doesNotMatch(result.stdout + result.stderr, /SECRET/);
  const unit = pc.read(result.stdout);
  assert.deepEqual(unit.argv.slice(3, 6), [join(pc.dataDir, "service.env"), Deno.execPath(), "serve"]);
  assert.deepEqual(unit.argv.slice(6).sort(), [
    "--allowed-session=-a",
    `--data-dir=${pc.dataDir}`,
    "--host=127.0.0.1",
    "--local-port=0",
    "--no-push",
    "--no-push-preview",
    "--port=0",
    `--relay-token-file=${pc.dataDir}/relay-token`,
    `--relay-url=${NO_RELAY}`,
  ]);
  assert.equal(unit.cwd, cwd);
  assert.deepEqual([[...Deno.readDirSync(pc.home)], pc.manager.calls], [[], []]);
});

Deno.test("a PATH without dsh is told", async () => {
  await using pc = standInComputer({ os: "darwin" });
  // The system's own folders are always searched.
  const isFound = ["/usr/bin/dsh", "/bin/dsh"].some(existsSync);
  assertExit(await pc.service(["install", "--print", ...SAFE]), 0, isFound ? /plist/ : /no `dsh` on the PATH/);
});

Deno.test("what cannot work is refused in one line, before anything is written", async () => {
  async function refuses(os, prepare, args, code, pattern) {
    await using pc = standInComputer({ os });
    using _ = await prepare(pc);
    const result = await pc.service(args);
    assertExit(result, code, pattern);
    assert.match(result.stdout + result.stderr, /^.*\n$/);
    assert.deepEqual([pc.isInstalled(), pc.manager.calls], [false, []]);
  }
  const nothing = () => {};
  const noSession = (pc) => void (pc.manager.hasSession = false);
  const noManager = (pc) => Deno.removeSync(join(pc.bin, "systemctl"));
  async function byHand({ dataDir }) {
    Deno.mkdirSync(dataDir);
    return { [Symbol.dispose]: (await serveAdmin(dataDir, { status: () => ({ pid: 4242 }) })).close };
  }
  await Promise.all([
    refuses("linux", nothing, [...INSTALL, "--relay-url", NO_RELAY], 2, /needs the connector's token/),
    refuses("linux", byHand, INSTALL, 1, /not the service is running on .* \(pid 4242\). Stop it first/),
    refuses("linux", noSession, INSTALL, 1, /systemd has no session for this user. Log in/),
    refuses("darwin", noSession, INSTALL, 1, /launchd has no desktop session for this user. Log in/),
    refuses("linux", noManager, INSTALL, 1, /no `systemctl` here/),
    refuses("linux", noManager, ["uninstall"], 0, /No service is installed/),
    refuses("linux", nothing, ["restart"], 1, /No service is installed/),
    refuses("freebsd", nothing, INSTALL, 1, /for macOS and Linux/),
  ]);
});
