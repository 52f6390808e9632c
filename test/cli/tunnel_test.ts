import assert from "node:assert/strict";
import { commands, LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { ENABLE_LINK, standInTunnel } from "../../testkit/system/tunnels.ts";
import { Phone } from "../../testkit/v2/phone.ts";

const PUBLIC = "https://127.0.0.1:1";
const flagsFor = (program) => ["--dsh-url", NO_DSH, "--tunnel", program];

Deno.test("serve --tunnel advertises the address without a pin, and stops the program when it stops", async () => {
  using dir = tempDir();
  await using standIn = await standInTunnel("cloudflared");
  const cli = commands(dir.path);
  const starting = cli.serveWith(flagsFor("cloudflared"), { ...standIn.env, BRIDGE_RELAY_TOKEN: "secret" });
  const run = await standIn.next();
  await run.play("up", PUBLIC);
  await using bridge = await starting;
  assert.equal(bridge.url, PUBLIC);
  assert.ok(run.args.includes(`--url=${bridge.localUrl}`));
  assert.equal(run.env.BRIDGE_RELAY_TOKEN, undefined);
  assert.match(bridge.output.stderr, /warn This address changes each time cloudflared starts/);

  const [status, { host, tlsFingerprint, link, code }] = await Promise.all([cli.json("status"), cli.json("pair")]);
  assert.deepEqual([status.url, status.tunnel], [PUBLIC, { program: "cloudflared", connected: true }]);
  assert.deepEqual([host, tlsFingerprint, new URL(link).searchParams.get("f")], [PUBLIC, undefined, null]);
  await using phone = new Phone(() => bridge.localUrl);
  assert.equal((await phone.pair(code)).status, 201);
  const { welcome } = await phone.connect({}, { origin: PUBLIC });
  assert.deepEqual(welcome.routes.remote, { url: PUBLIC });
  assert.partialDeepStrictEqual(await cli.json("audit"), [{ action: "pair", route: "tunnel" }]);

  assert.equal((await bridge.stop()).code, 0);
  await run.gone;
  assert.deepEqual(run.signals, ["SIGINT"]);
});

Deno.test("the LAN is served while the tunnel waits for the user, and kill -9 takes the program along", async () => {
  using dir = tempDir();
  await using standIn = await standInTunnel("tailscale");
  const cli = commands(dir.path);
  const starting = cli.serveWith(flagsFor("tailscale"), standIn.env);
  const run = await standIn.next();
  await run.play("waitsForEnabling");
  await using bridge = await starting;
  const [{ tunnel }, phone] = await Promise.all([cli.json("status"), cli.pairPhone("At home")]);
  await using _ = phone;
  assert.equal(tunnel.connected, false);
  assert.ok(tunnel.error.includes(ENABLE_LINK) && bridge.output.stderr.includes(tunnel.error));
  assert.equal((await phone.connect()).welcome.routes?.remote, undefined);
  const { stderr } = await cli.run("pair", "--web");
  assert.match(stderr, /self-signed[^]*The tunnel is down/);
  assert.doesNotMatch(stderr, /--tunnel/, "it has one already");

  await run.play("enabled");
  await run.play("up", PUBLIC);
  await bridge.printed(/tunnel is up/);
  assert.deepEqual((await phone.connect()).welcome.routes.remote, { url: PUBLIC });

  run.ignoresSignals = true;
  await bridge.stop("SIGKILL");
  await eventually(() => run.signals.length);
  await run.gone;
});

Deno.test("a tunnel that cannot be used is refused in one line", async () => {
  using dir = tempDir();
  const cases = [
    [flagsFor("cloudflared"), 1, /not on PATH\. Install it/],
    [flagsFor("ngrok"), 2, /tailscale, cloudflared/],
    [[...flagsFor("cloudflared"), "--public-url", PUBLIC], 2, /--tunnel or --public-url/],
  ];
  await Promise.all(cases.map(async ([flags, wanted, message]) => {
    const args = ["serve", "--data-dir", dir.path, ...LOOPBACK, ...flags];
    const { code, stderr } = await startCommand(args, { env: { PATH: dir.path } }).exited;
    assert.equal(code, wanted, stderr);
    assert.match(stderr.trim(), message);
    assert.doesNotMatch(stderr.trim(), /\n/);
  }));
});
