import assert from "node:assert/strict";
import { statSync } from "node:fs";
import { join } from "node:path";
import project from "../../deno.json" with { type: "json" };
import { commands, LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { scan } from "../../testkit/system/terminal.ts";
import { Phone } from "../../testkit/v2/phone.ts";

Deno.test("the commands, on a running bridge", async (t) => {
  using dir = tempDir();
  // Longer than a socket address can be.
  const cli = commands(join(dir.path, `data 数据 ${"d".repeat(100)}`));
  await using bridge = await cli.serve();
  await using phone = await cli.pairPhone("Ann's \x1b[31mphone");

  await t.step("the data directory is private, and a second bridge is refused", async () => {
    assert.equal(statSync(cli.dataDir).mode & 0o777, 0o700);
    const { code, stderr } = await cli.run("serve", "--dsh-url", NO_DSH, ...LOOPBACK);
    assert.deepEqual([code, /Another bridge is already using/.test(stderr)], [1, true]);
  });

  await t.step("a port that cannot be had gets one line with what to do, before DSH is started", async () => {
    const { port } = new URL(bridge.url);
    const other = commands(join(dir.path, "other"));
    const cases = [
      [["--port", port], `port ${port} of 127.0.0.1: it is already in use.* --port.`],
      [["--local-port", port], "already in use.* --local-port."],
    ];
    for (const [flags, line] of cases) {
      const { code, stderr } = await other.run("serve", "--dsh-command", "false", ...LOOPBACK, ...flags);
      assert.equal(code, 1);
      assert.match(stderr, new RegExp(`^error: .*${line}\n$`));
    }
  });

  await t.step("status says where the bridge is and why DSH is not there", async () => {
    assert.partialDeepStrictEqual(await cli.json("status"), {
      running: true,
      pid: bridge.pid,
      url: bridge.url,
      dsh: { url: NO_DSH, connected: false, error: `DSH is not running at ${NO_DSH}` },
      devices: { paired: 1, online: 0 },
    });
    assert.match((await cli.run("status")).stdout, /DSH +\S+, not connected: DSH is not running/);
  });

  await t.step("pair --qr shows a code that scans as its link", async () => {
    const { stdout } = await cli.run("pair", "--qr");
    assert.equal(scan(stdout), /^deeppilot:\S+/m.exec(stdout)[0]);
    const { link } = await cli.json("pair", "--qr");
    assert.match(link, /^deeppilot:/);
  });

  await t.step("pair --wait says which device paired, and --scopes bounds what it gets", async () => {
    await using waiting = startCommand(["pair", "--wait", "--scopes", "prompt.send, sessions.read"], {
      env: { BRIDGE_DATA_DIR: cli.dataDir, BRIDGE_JSON: "0" },
    });
    const [, code] = await waiting.printed(/^deeppilot:\S+&c=([\w-]+)&/m);
    const tablet = new Phone(() => bridge.url, "Tablet");
    assert.deepEqual((await tablet.pair(code)).body.scopes, ["sessions.read", "prompt.send"]);
    const result = await waiting.exited;
    assert.deepEqual([result.code, result.stdout.includes(`Paired with Tablet (${tablet.id}).`)], [0, true]);
    assert(!bridge.output.stderr.includes(code));
  });

  await t.step("devices lists them, with names as plain text", async () => {
    await phone.connect();
    assert.deepEqual((await cli.json("devices")).map(({ deviceName, online }) => [deviceName, online]), [
      ["Ann's [31mphone", true],
      ["Tablet", false],
    ]);
    assert.match((await cli.run("devices")).stdout, /Last seen +online now/);
  });

  await t.step("devices scopes, pause and resume act on open sockets at once", async () => {
    const first = await phone.connect();
    assert.equal((await cli.run("devices", "scopes", phone.id, "sessions.read", "prompt.send")).code, 0);
    assert.equal((await first.closed)[0], 1012);
    const second = await phone.connect();
    assert.deepEqual(second.welcome.scopes, ["sessions.read", "prompt.send"]);
    await cli.run("pause");
    assert.equal((await second.closed)[0], 1013);
    assert.match((await cli.run("pair")).stderr, /paused/);
    await cli.run("resume");
    await phone.connect();
  });

  await t.step("devices revoke takes any id, whatever flag it looks like", async () => {
    for (const start of ["-", "-h", "-V", "--"]) {
      const { code, stderr } = await cli.run("devices", "revoke", start.padEnd(43, "x"));
      assert.deepEqual([code, /No paired device has the id/.test(stderr)], [1, true]);
    }
    await using odd = Iterator.from({ next: () => ({ value: new Phone(() => bridge.url) }) }).find(({ id }) =>
      id[0] === "-"
    );
    await odd.pair((await cli.json("pair")).code);
    const socket = await odd.connect();
    const { code } = await startCommand(["devices", "--data-dir", cli.dataDir, "revoke", odd.id]).exited;
    assert.deepEqual([code, await socket.closed], [0, [4401, "device revoked"]]);
  });

  await t.step("without a terminal, as under nohup, SIGHUP does not stop it", async () => {
    Deno.kill(bridge.pid, "SIGHUP");
    assert.equal((await cli.json("status")).pid, bridge.pid);
  });

  await t.step("SIGTERM tells the phones and exits 0, and then a device can still be revoked", async () => {
    const socket = await phone.connect();
    assert.partialDeepStrictEqual(await bridge.stop(), { code: 0, stdout: "" });
    assert.deepEqual(await socket.closed, [1001, "server stopping"]);
    const status = await cli.run("status", "--json");
    assert.deepEqual([status.code, JSON.parse(status.stdout).running], [1, false]);
    assert.match((await cli.run("pair")).stderr, /No bridge is running/);
    assert.equal((await cli.json("devices", "revoke", phone.id.slice(0, 8))).deviceId, phone.id);
    assert.deepEqual((await cli.json("devices")).map(({ deviceName }) => deviceName), ["Tablet"]);
  });
});

Deno.test("--version and --help exit 0", async () => {
  assert.deepEqual(await startCommand(["--version"]).exited, { code: 0, stdout: `${project.version}\n`, stderr: "" });
  const { code, stdout } = await startCommand(["--help"]).exited;
  assert.equal(code, 0);
  for (const name of ["serve", "pair", "devices", "pause", "resume", "status"]) assert(stdout.includes(`\n  ${name} `));
});

Deno.test("misuse exits 2 with the cause, and repeats no token", async () => {
  using dir = tempDir();
  const serve = ["serve", "--dsh-url", NO_DSH, ...LOOPBACK];
  const cases = [
    [["sevre"], /unknown command/],
    [[...serve, "--dsh_url=http://127.0.0.1:1/?token=secret"], /unknown option/],
    [[...serve, "--dsh-command", "false"], /not both/],
    [[...serve, "--name", " \u200b "], /--name is empty/],
    [[...serve, "--name", "x".repeat(65)], /--name can have 64 characters/],
    [["serve", ...LOOPBACK, "--dsh-command", "false --port 0"], /come after `web`/],
    [["status", "--jsno"], /unknown option '--jsno' \(Did you mean --json/],
    [["status", "--frobnicate"], /unknown option.*--help/],
    [["--json", "status"], /after the command's name, as in `bridge status/],
    [[...serve, "--tunnel", "ngrok"], /tailscale, cloudflared/],
    [["devices", "revok", "x"], /revok/],
    [["devices", "scopes", "id", "everything"], /The scopes are sessions\.read/],
    [[...serve, "--port", "70000"], /0 to 65535/],
    [[...serve, "--port", "1", "--local-port", "1"], /must differ/],
    [[...serve, "--public-url", "http://127.0.0.1"], /https/],
    [[...serve, "--dsh-url", "ftp://127.0.0.1/?token=secret"], /dsh web/],
  ];
  for (const [args, cause] of cases) {
    const { code, stdout, stderr } = await commands(dir.path).run(...args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, cause);
    assert.doesNotMatch(stderr, /secret|\n./);
  }
});
