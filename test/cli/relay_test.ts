import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { writeCertificate } from "../../testkit/net/certificate.ts";
import { App, refusal, valueOf } from "../../testkit/v1/app.ts";
import { ScriptedDesktop } from "../../testkit/v1/desktop.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";
import { call } from "../../testkit/v2/phone.ts";

Deno.test("from an empty folder to a paired phone, and every admin verb acts on the running relay", async () => {
  using dir = tempDir();
  const relay = relayCommands(dir.path);
  const { json } = relay;
  const { connectorId, name, token } = await json("issue-connector", "--name", "Home PC");
  assert.match(`${connectorId} ${name} ${token}`, /^con-[0-9a-f]{12} Home PC [\w-]{43}$/);
  const { cert, key } = await writeCertificate(dir.path);
  await using server = await relay.serve(["--tls-cert", cert, "--tls-key", key], {
    DSH_RELAY_PAIR_TTL_SECONDS: "'77'",
  });
  assert.match(relay.url, /^https:/);
  await using desktop = (await (await ScriptedDesktop.dialWith(relay.url, token)).greet("home")).echo();
  await using simulator = await ScriptedDesktop.dialWith(relay.url, token);
  await simulator.greet("sim", { platform: "simulator" });

  const pair = (step, body) => call(`${relay.url}/api/v1/auth/pair/${step}`, { body });
  const { code, ttlSeconds } = valueOf(await pair("start", { deviceName: "Pixel \x1b[2J" }));
  assert.equal(ttlSeconds, 77);
  assert.partialDeepStrictEqual(await json("pending"), [{ code, approved: false, address: "127.0.0.1" }]);
  await json("pair-approve", code.slice(0, 3), code.slice(3), "--name", "我的 Pixel", "--desktop", "home");
  await using app = new App(() => relay.url, valueOf(await pair("claim", { code })));
  assert.deepEqual((await app.get("/devices")).online, ["home"]);
  valueOf(await app.op("home", "session.list"));
  const socket = await app.connect();

  const [devices, connectors, desktops, audit, dryRun, started] = await Promise.all([
    json("devices"),
    json("connectors"),
    json("desktops"),
    json("audit", "--limit", "1"),
    json("remove-desktop", "none", "--simulators", "--dry-run"),
    json("pair-start"),
  ]);
  assert.partialDeepStrictEqual(devices, [{ id: app.id, name: "我的 Pixel", desktops: ["home"] }]);
  assert.partialDeepStrictEqual(connectors, [{ id: connectorId, name }]);
  assert.partialDeepStrictEqual(desktops, [{ id: "home", online: true, connectorId }, { id: "sim" }]);
  assert.partialDeepStrictEqual(audit, [{ phoneId: app.id, desktopId: "home", op: "session.list", outcome: "ok" }]);
  assert.partialDeepStrictEqual(dryRun, { wouldRemove: ["sim"], missing: ["none"] });
  assert.match(started.code, /^\d{6}$/);

  await json("remove-desktop", "--simulators");
  assert.equal(await simulator.closed, 4400);
  await Promise.all([json("revoke-device", app.id), json("revoke-connector", connectorId)]);
  assert.deepEqual([await socket.closed, await desktop.closed], [4401, 4401]);
  assert.equal(refusal(await app.request("/devices")), "401 unauthorized");
  const { code: exitCode, stderr } = await server.stop();
  assert.equal(exitCode, 0);
  for (const secret of [token, app.token, "\x1b"]) assert(!stderr.includes(secret));
});

Deno.test("a relay command that cannot be carried out says why", async () => {
  using dir = tempDir();
  const relay = relayCommands(dir.path);
  const [own, other] = [await writeCertificate(dir.path), await writeCertificate(dir.path, "other")];
  const serve = ["serve", "--port", "0", "--host", "127.0.0.1"];
  const cases = [
    [["revoke-device", "dev-none"], 1, /No device has this id/],
    [["pair-approve", "123456"], 1, /No phone is waiting/],
    [["pair-approve", "12345"], 2, /six digits/],
    [["issue-device"], 2, /--name/],
    [["remove-desktop"], 2, /--simulators/],
    [[...serve, "--tls-cert", own.cert], 2, /--tls-key/],
    [[...serve, "--tls-cert", own.cert, "--tls-key", other.key], 1, /other\.key is not the key/],
    [[...serve, "--tls-cert", own.key, "--tls-key", own.cert], 1, /server\.key is not a certificate/],
    [serve, 2, /DSH_RELAY_HEARTBEAT_SECONDS is not valid/, { DSH_RELAY_HEARTBEAT_SECONDS: "30s" }],
  ];
  for (const [args, code, message, env] of cases) {
    const result = await relay.run(args, env);
    assert.match(`${result.code} ${result.stderr}`, new RegExp(`^${code} .*${message.source}`, "s"));
  }
});

Deno.test("DSH_RELAY_DB never touches the reference relay's file", async () => {
  using dir = tempDir();
  const db = join(dir.path, "relay.db");
  writeFileSync(db, "theirs");
  const { code, stdout, stderr } = await startCommand(["relay", "init-db"], { env: { DSH_RELAY_DB: db } }).exited;
  assert.deepEqual([code, JSON.parse(stdout).db, readFileSync(db, "utf8")], [0, `${db}.d`, "theirs"]);
  assert.match(stderr, /is left alone/);
  assert(existsSync(join(`${db}.d`, "bridge.db")));
});
