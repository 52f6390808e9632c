import assert from "node:assert/strict";
import { chmodSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { Tunnel } from "../../src/net/tunnel/tunnel.ts";
import { findProgram } from "../../src/runtime/programs.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { openTunnel } from "../../testkit/bridge/tunnel_lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { eventually } from "../../testkit/inbox.ts";
import { ENABLE_LINK } from "../../testkit/system/tunnels.ts";

const [FIRST, SECOND] = ["https://127.0.0.1:1", "https://127.0.0.1:2"];

Deno.test("a program that is not installed gets one line that says where to get it", () => {
  const options = { program: "cloudflared", env: {}, clock: fakeClock(), log: console };
  assert.throws(() => new Tunnel(options), { message: /^--tunnel needs cloudflared.* Install it .*https:.*$/ });
});

Deno.test("a program is an executable file in an absolute folder of PATH, else the one in the app", () => {
  using dir = tempDir();
  const [folder, plain, bin, app] = ["folder", "plain", "bin", "app"].map((name) => join(dir.path, name, "tailscale"));
  mkdirSync(folder, { recursive: true });
  for (const path of [plain, bin, app]) {
    mkdirSync(join(path, ".."));
    writeFileSync(path, "");
    chmodSync(path, path === plain ? 0o644 : 0o755);
  }
  const useless = [join(folder, ".."), join(plain, ".."), relative(".", join(bin, "..")), ""].join(":");
  assert.equal(findProgram("tailscale", { PATH: `${useless}:${join(bin, "..")}` }, app), bin);
  assert.equal(findProgram("tailscale", { PATH: useless }, app), app);
  assert.equal(findProgram("tailscale", { PATH: useless }), undefined);
});

Deno.test("Funnel runs in the foreground, waits to be enabled, and is stopped with SIGINT", async () => {
  await using lab = await openTunnel("tailscale");
  const { tunnel, standIn } = lab;
  const run = await standIn.next();
  assert.deepEqual(run.args, ["funnel", "--https=443", "http://127.0.0.1:3099"]);
  assert.equal(run.env.TAILSCALE_BE_CLI, "1");

  await run.play("waitsForEnabling");
  await tunnel.settled();
  assert.ok(tunnel.status().error.endsWith(`Enable it at ${ENABLE_LINK}`));
  assert.equal(tunnel.url, undefined);

  await run.play("enabled");
  await run.play("up", FIRST);
  await lab.connected();
  assert.deepEqual([tunnel.url.origin, tunnel.status()], [FIRST, { program: "tailscale", connected: true }]);
  assert.equal(lab.warnings.length, 1);

  await tunnel[Symbol.asyncDispose]();
  await run.gone;
  lab.time.tick(600_000);
  assert.deepEqual([run.signals, standIn.runs.length, tunnel.url], [["SIGINT"], 1, undefined]);
});

for (
  const [program, cases] of Object.entries({
    tailscale: {
      notEnabled: /Enable it at https:\/\/login\.tailscale\.com\/f\/funnel\?node=\w+$/,
      noHttps: /HTTPS must be enabled\. See https:/,
      loggedOut: /^Logged out.*`tailscale up`\.$/,
      stopped: /stopped.*`tailscale up`/,
      notApproved: /^Approve this computer/,
      noDaemon: /not running/,
      notOperator: /--operator=\$USER/,
      backgroundOn443: /port 443.*--https=8443 http:\/\/127\.0\.0\.1:3099/,
      tooOld: /^Update Tailscale/,
      foregroundOn443: /port 443/,
      noApp: /Open its app/,
      listenerOn443: /port 443/,
    },
    cloudflared: { offline: /Check the network\. It ignores HTTPS_PROXY/, throttled: /too often/ },
  })
) {
  Deno.test(`each way in which ${program} fails says what to do, and the same command is tried again`, async () => {
    await using lab = await openTunnel(program);
    for (const [scene, advice] of Object.entries(cases)) {
      await (await lab.standIn.next()).play(scene);
      const wait = await lab.nextWait();
      await lab.tunnel.settled();
      assert.match(lab.tunnel.status().error, advice);
      assert.equal(lab.warnings.at(-1), lab.tunnel.status().error);
      assert.equal(lab.tunnel.url, undefined);
      lab.time.tick(wait);
    }
    await (await lab.standIn.next()).play("up", FIRST);
    await lab.connected();
    assert.equal(new Set(lab.standIn.runs.map(({ args }) => args.join(" "))).size, 1);
    assert.doesNotMatch(lab.warnings.join(), /secret/);
  });
}

Deno.test("restarts slow down and are logged once, until a run has lasted", async () => {
  await using lab = await openTunnel("tailscale");
  for (const longest of [2000, 4000, 8000]) {
    await (await lab.standIn.next()).play("stopped");
    const wait = await lab.nextWait();
    assert.ok(wait >= longest * 0.8 && wait <= longest, `${wait}`);
    lab.time.tick(wait);
  }
  assert.equal(lab.warnings.length, 1);
  const run = await lab.standIn.next();
  await run.play("up", FIRST);
  await lab.connected();
  lab.time.tick(600_000);
  run.exit(0);
  assert.ok(await lab.nextWait() <= 2000);
  assert.deepEqual([lab.tunnel.url, lab.tunnel.status().connected], [undefined, false]);
});

Deno.test("a failure after Funnel was enabled is not blamed on that", async () => {
  await using lab = await openTunnel("tailscale");
  const run = await lab.standIn.next();
  await run.play("waitsForEnabling");
  await run.play("enabled");
  await run.print("stdout", "missing SessionID\n");
  run.exit(1);
  await lab.nextWait();
  assert.match(lab.tunnel.status().error, /^tailscale ended \(1\).*missing SessionID$/);
});

Deno.test("a quick tunnel ignores the user's settings, and its address counts once it is registered", async () => {
  await using lab = await openTunnel("cloudflared", { TUNNEL_NAME: "mine", TUNNEL_URL: "x", HTTPS_PROXY: FIRST });
  const { tunnel } = lab;
  const run = await lab.standIn.next();
  for (const flag of ["config=/dev/null", "no-autoupdate", "metrics=127.0.0.1:0", "url=http://127.0.0.1:3099"]) {
    assert.ok(run.args.includes(`--${flag}`), flag);
  }
  assert.deepEqual([run.env.TUNNEL_NAME, run.env.TUNNEL_URL, run.env.HTTPS_PROXY], [undefined, undefined, FIRST]);

  let isSettled = false;
  tunnel.settled().then(() => isSettled = true);
  await run.play("created", FIRST);
  await run.play("refused");
  await eventually(() => /keeps trying/.test(tunnel.status().error));
  assert.deepEqual([tunnel.url, isSettled], [undefined, false]);
  await run.play("registered");
  await tunnel.settled();
  assert.equal(tunnel.url.origin, FIRST);

  await run.play("lost");
  await run.play("requestFailed", `/ INF Registered tunnel connection INF | ${SECOND} |`);
  await run.play("lost");
  await lab.connected(false);
  assert.equal(tunnel.url.origin, FIRST);
  await run.play("registered");
  await lab.connected();
  assert.equal(tunnel.url.origin, FIRST);
  assert.deepEqual(lab.warnings.map((line) => /keeps trying|must then pair again/.exec(line)[0]), [
    "keeps trying",
    "must then pair again",
    "keeps trying",
  ]);
});

Deno.test("a quick tunnel that Cloudflare has forgotten is replaced, with a warning", async () => {
  await using lab = await openTunnel("cloudflared");
  const run = await lab.standIn.next();
  await run.play("up", FIRST);
  for (let i = 0; i < 4; i++) await run.play("refused");
  await run.play("registered");
  for (let i = 0; i < 4; i++) await run.play("refused");
  await eventually(() => lab.warnings.length === 3);
  assert.deepEqual([run.signals, lab.tunnel.url.origin], [[], FIRST]);

  await run.play("refused");
  await eventually(() => /no longer exists/.test(lab.tunnel.status().error));
  assert.deepEqual([run.signals, lab.tunnel.url], [["SIGINT"], undefined]);
  lab.time.tick(2000);
  await (await lab.standIn.next()).play("up", SECOND);
  await lab.connected();
  assert.equal(lab.tunnel.url.origin, SECOND);
  assert.match(lab.warnings.at(-1), /has changed\. Phones paired through https:\/\/127\.0\.0\.1:1 must pair again/);
  assert.equal(lab.warnings.filter((line) => /changes each time/.test(line)).length, 1);
});

Deno.test("output may come in pieces, in colour and without end, and is shown as one short line", async () => {
  await using lab = await openTunnel("cloudflared");
  const run = await lab.standIn.next();
  const info = "\x1b[90m2030-01-01T00:00:00Z\x1b[0m \x1b[32mINF\x1b[0m";
  await run.print("stderr", "x".repeat(1000), 4000);
  const text = `\n${info} |  ${FIRST}    |\r\n${info} Registered tunnel connection\r\n`;
  for (const piece of text.match(/.{1,3}/gs)) await run.print("stderr", piece);
  await lab.tunnel.settled();
  assert.equal(lab.tunnel.url.origin, FIRST);

  await run.print("stderr", "noise\n", 5000);
  await run.print("stderr", "\x1b]0;title\x07panic:\u202e\b the\tend");
  run.exit(2);
  await lab.nextWait();
  assert.match(lab.tunnel.status().error, /^cloudflared ended \(2\)[ -~]{0,400} noise panic: the end$/);
});

Deno.test("a program that does not stop when asked is killed", async () => {
  await using lab = await openTunnel("cloudflared");
  const run = await lab.standIn.next();
  run.ignoresSignals = true;
  const stopped = lab.tunnel[Symbol.asyncDispose]();
  await eventually(() => run.signals.length);
  lab.time.tick(await lab.nextWait());
  await Promise.all([stopped, run.gone, lab.tunnel.settled()]);
});

Deno.test("a program that has been removed is reported, and tried again", async () => {
  await using lab = await openTunnel("cloudflared");
  const run = await lab.standIn.next();
  rmSync(lab.standIn.path);
  run.exit(0);
  lab.time.tick(await lab.nextWait());
  await lab.nextWait();
  assert.match(lab.tunnel.status().error, /^cloudflared ended \(12[67]\).*(not found|No such file)/);
});
