import assert from "node:assert/strict";
import { createECDH } from "node:crypto";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { createServer as createTlsServer } from "node:tls";
import { connect } from "node:net";
import { join } from "node:path";
import { checkRunningBridge } from "../../src/cli/doctor/doctor.ts";
import { jsonReport } from "../../src/cli/doctor/finding.ts";
import { HostError } from "../../src/host/errors.ts";
import { PushRelay } from "../../src/push/push_relay.ts";
import { commands, LOOPBACK, NO_DSH, NO_PROVIDER, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { startPushLab } from "../../testkit/bridge/push_lab.ts";
import { eventually } from "../../testkit/inbox.ts";
import { writeCertificate } from "../../testkit/net/certificate.ts";
import { pipeBothWays, startTcpHop } from "../../testkit/net/tcp_hop.ts";
import { refusal } from "../../testkit/push/apns.ts";
import { startFakeHttpsServer } from "../../testkit/push/https_server.ts";
import { ENROLL_KEY } from "../../testkit/push/push_relay.ts";
import { startConnectorLab } from "../../testkit/v1/scripted_relay.ts";

/**
 * Runs every check, and returns the finding `name` as a line. Also asserts that the JSON report holds nothing private.
 */
async function findingOf(lab, name) {
  const findings = await checkRunningBridge(lab.admin, await lab.admin.status());
  assert.doesNotMatch(
    JSON.stringify(jsonReport(findings)),
    /secret|the-token|sha256:|deeppilot:|\/tmp|(https|ws):\/\//,
  );
  const { result, summary, detail, advice } = findings[name];
  assert.equal(advice !== undefined, result === "failed" || result === "warning");
  return `${result}: ${summary} ${detail} ${advice}`;
}

Deno.test("doctor calls DSH, and does not go by the state of the link", async () => {
  await using lab = await startLab();
  assert.match(await findingOf(lab, "dsh"), /^ok/);
  lab.dsh.faults.page = () => Promise.reject(new HostError("uncertain", "secret, and no answer"));
  assert.match(await findingOf(lab, "dsh"), /^failed: DSH is connected, but .* no answer Restart/);
  await lab.dshDown();
  assert.match(await findingOf(lab, "dsh"), /^failed: DSH does not answer.*`dsh web`/);
});

Deno.test("doctor notices a pause, an open data directory, and an address that no phone can reach", async () => {
  await using lab = await startLab();
  assert.match(await findingOf(lab, "address"), /^warning: The pin is right, but only this computer/);
  for (const name of ["dataDir", "bridge", "ports"]) assert.match(await findingOf(lab, name), /^ok/);
  chmodSync(lab.dataDir, 0o755);
  assert.match(await findingOf(lab, "dataDir"), /^failed.*chmod 700/);
  await lab.admin.setPaused(true);
  assert.match(await findingOf(lab, "bridge"), /^failed.*bridge resume/);
});

Deno.test("doctor tells a forwarded port from one that is closed or has another key", async () => {
  await using other = await startLab();
  let target;
  using forward = await startTcpHop(() => target && Number(new URL(target.url).port), pipeBothWays);
  await using lab = await startLab({ publicUrl: new URL(`https://127.0.0.1:${forward.port}`) });
  assert.match(await findingOf(lab, "publicUrl"), /^failed: The public address cannot be reached/);
  target = other;
  assert.match(await findingOf(lab, "publicUrl"), /^failed: .* neither the pinned key nor a trusted certificate/);
  const links = { ...await lab.admin.tryLinks(), lanUrl: other.url };
  const misled = { admin: { ...lab.admin, tryLinks: () => links } };
  assert.match(await findingOf(misled, "address"), /^failed: The LAN address serves another key/);
  target = lab;
  assert.match(await findingOf(lab, "publicUrl"), /^ok: The public address serves the pinned key/);
  assert.match(await findingOf(lab, "address"), /^ok/);
});

Deno.test("doctor pings the relay, and tells a dead link from a refusal", async () => {
  await using lab = await startConnectorLab();
  assert.match(await findingOf(lab, "relay"), /^ok/);
  lab.link.isMute = true;
  lab.link.onFrame = () => lab.clock.tick(10_000);
  assert.match(await findingOf(lab, "relay"), /^failed: .* a ping gets no answer/);
  lab.link.ws.close(4401);
  await eventually(async () => (await lab.status()).stopped);
  assert.match(await findingOf(lab, "relay"), /^failed: The relay has turned this desktop away.*refuses the token/);
});

Deno.test("doctor tries the APNs key on a token that is nobody's", async () => {
  await using lab = await startPushLab();
  const phone = await lab.offlinePhone();
  lab.apple.script.push(refusal(403, "BadEnvironmentKeyIdInToken"), refusal(400, "BadDeviceToken"));
  assert.match(await findingOf(lab, "push"), /^ok: A trial passes with APNs/);
  lab.apple.script.push(refusal(403, "InvalidProviderToken"), refusal(403, "InvalidProviderToken"));
  assert.match(await findingOf(lab, "push"), /^failed: .* The key is revoked.* --apns-key/);
  assert(lab.apple.calls.every(({ token }) => token !== phone.token));

  lab.apple.script.push(refusal(400, "DeviceTokenNotForTopic"), refusal(400, "BadDeviceToken"));
  await lab.admin.testPush();
  assert.match(await findingOf(lab, "push"), /^warning: The last notification was not sent.*bundle id/);
});

Deno.test("doctor leaves the push relay alone until an app has enrolled, and sends no notification", async () => {
  await using lab = await startPushLab({ viaRelay: true });
  assert.match(await findingOf(lab, "push"), /^skipped/);
  assert.deepEqual(lab.relay.calls, []);
  await lab.offlinePhone({ enrollKey: ENROLL_KEY });
  assert.match(await findingOf(lab, "push"), /^ok: A trial passes with the push relay/);
  lab.relay.issued.clear();
  assert.match(await findingOf(lab, "push"), /^ok/);
  assert.equal(lab.relay.issued.size, 1);
  assert(!lab.relay.calls.some(({ accepted }) => accepted));
  lab.relay.close();
  assert.match(await findingOf(lab, "push"), /^failed: .* Cannot reach/);
});

Deno.test("doctor tries the push service of a browser, without its subscription", async () => {
  const service = await startFakeHttpsServer({ http2: false }, () => ({ status: 404 }));
  using _service = { [Symbol.dispose]: service.close };
  const web = { testUrl: new URL(service.url), caCerts: [service.cert] };
  const provider = (store) => PushRelay.load({ store, url: new URL(NO_PROVIDER) });
  await using lab = await startLab({ push: { web, provider } });
  const phone = await lab.pairPhone();
  const keys = { p256dh: createECDH("prime256v1").generateKeys("base64url"), auth: "A".repeat(22) };
  await (await phone.connect()).ask("c2s.webPush.register", {
    endpoint: `${service.url}/secret`,
    keys,
    appUrl: lab.url,
  });
  assert.match(await findingOf(lab, "push"), /^ok: .* a browser's push service/);
  assert.deepEqual(service.calls.map(({ path }) => path), ["/"]);
  service.close();
  assert.match(await findingOf(lab, "push"), /^failed/);
});

Deno.test("doctor goes through a proxy that has a trusted certificate, and names the step that fails", async () => {
  using dir = tempDir();
  const files = await writeCertificate(dir.path);
  const tls = { key: readFileSync(files.key), cert: readFileSync(files.cert) };
  await using parts = new AsyncDisposableStack();
  const other = parts.use(await startLab());
  let [target, behaviour] = [];
  const plain = createServer(tls, (incoming, response) => {
    if (behaviour === "login page") return response.writeHead(302, { location: "/secret" }).end();
    const headers = { ...incoming.headers, connection: "close", upgrade: "" };
    request(new URL(incoming.url, target), { headers }, (it) => it.pipe(response.writeHead(it.statusCode))).end();
  });
  const whole = createTlsServer(
    tls,
    (downstream) => pipeBothWays({ downstream, upstream: connect(new URL(target).port, "127.0.0.1") }),
  );
  for (const server of [plain, whole]) {
    await once(parts.adopt(server, (it) => void it.close()).listen(0, "127.0.0.1"), "listening");
  }
  const proxy = parts.use(await startTcpHop(() => (behaviour ? plain : whole).address().port, pipeBothWays));
  const lab = parts.use(await startLab({ publicUrl: new URL(`https://localhost:${proxy.port}`) }));
  async function doctor(...flags) {
    const args = ["doctor", "--data-dir", lab.dataDir, ...flags];
    return await startCommand(args, { env: { DENO_CERT: files.cert } }).exited;
  }
  async function failure() {
    const { code, stdout } = await doctor("--json");
    const { ok, checks } = JSON.parse(stdout);
    const [check, ...others] = checks.filter(({ result }) => result === "failed");
    assert.deepEqual([code, ok, check.name, others], [1, false, "publicUrl", []]);
    assert.doesNotMatch(stdout, /localhost|secret/);
    return `${check.summary} ${check.code}`;
  }

  target = lab.localUrl;
  const { code, stdout } = await doctor();
  assert.equal(code, 0, stdout);
  assert.match(stdout, /^ok +Public +The public address has a trusted certificate, and takes a WebSocket/m);
  behaviour = "no upgrade";
  assert.match(await failure(), /no WebSocket\. response: 426/);
  behaviour = "login page";
  assert.match(await failure(), /does not lead to a bridge\. HTTP 302/);
  [target, behaviour] = [other.localUrl];
  assert.match(await failure(), /leads to another bridge/);
});

Deno.test("with no bridge running, doctor tries the store, the ports and DSH, and changes nothing", async () => {
  using dir = tempDir();
  await using lab = await startLab({ dataDir: join(dir.path, "used") });
  async function doctor(dataDir, ...flags) {
    const { code, stdout, stderr } = await commands(dataDir).run("doctor", "--dsh-url", NO_DSH, ...LOOPBACK, ...flags);
    assert.equal(code, 1);
    assert.match(stderr, /^error: \d checks failed\.\n$/);
    return stdout;
  }
  const fresh = await doctor(join(dir.path, "new"), "--local-port", new URL(lab.localUrl).port);
  assert.match(fresh, /^warning +Data +No bridge has used/m);
  assert.match(fresh, /^FAILED +Bridge +No bridge is running.*\n +→ Start it/m);
  assert.match(fresh, /^FAILED +Ports +Port \d+ cannot be opened.\n.*in use.*\n +→ .*--local-port/m);
  assert.match(fresh, /^FAILED +DSH +DSH does not answer/m);
  assert.deepEqual(readdirSync(dir.path), ["used"]);

  await lab.stop();
  assert.match(await doctor(lab.dataDir), /^ok +Data .* its store can be read[^]*^ok +Ports/m);
  const store = join(lab.dataDir, "bridge.db");
  writeFileSync(store, "not a database".repeat(100));
  assert.match(await doctor(lab.dataDir), /^FAILED +Data +The store cannot be read/m);
  assert(readFileSync(store, "utf8").startsWith("not a database"));
  assert.match(await doctor(join(store, "below a file")), /^FAILED +Data +Nothing can be written/m);
});
