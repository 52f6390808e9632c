// Runs in a sandbox of odd_networks_test.ts. Only the proxy knows the servers' names, so whatever arrives has passed it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { NO_DSH, startCommand } from "../../testkit/bridge/cli.ts";
import { newToken } from "../../testkit/bridge/push_lab.ts";
import { startReachLab } from "../../testkit/bridge/reach_lab.ts";
import { isolate } from "../../testkit/net/namespaces.ts";
import { APPLE, startApple } from "../../testkit/push/apns.ts";
import { ENROLL_KEY, startPushRelay } from "../../testkit/push/push_relay.ts";
import { startWebPushService } from "../../testkit/push/web_push.ts";
import { findProgram } from "../../testkit/system/programs.ts";
import { startSocks } from "../../testkit/system/socks.ts";

const [dir] = Deno.args;
/** The stand-ins and Pebble have this name in their certificates. */
const NAME = "dsh-deeppilot";
const named = (url) => url.replace("127.0.0.1", NAME);
const [PORT, IN_RANGE] = ["3098", "198.51.100.7"];
isolate(dir);

{
  const login = { username: "me", password: "SECRET#1" };
  await using socks = await startSocks({ login, dir, names: [NAME, "relay.test", "mac.relay.test", "home.test"] });
  // The relay has its certificate authority on loopback, so it does not need the proxy that it is given.
  await using lab = await startReachLab({ domain: "relay.test", env: { HTTPS_PROXY: "http://127.0.0.1:8080" } });
  using apple = await startApple();
  using pushRelay = await startPushRelay();
  using webPush = await startWebPushService();
  appendFileSync(lab.pebble.caFile, [apple, pushRelay, webPush].map(({ cert }) => `\n${cert}`).join(""));
  writeFileSync(join(dir, "key.p8"), apple.p8);
  const [{ joinUrl, token }] = await Promise.all([
    lab.issue("--label", "mac"),
    lab.relay.server.printed(/Got a certificate/),
  ]);

  const computer = lab.newComputer();
  const flags = [
    ...["--dsh-url", NO_DSH, "--port", PORT, "--public-url", `https://home.test:${PORT}`],
    ...["--acme-url", named(lab.pebble.url), "--push-relay-url", named(pushRelay.url)],
    ...["--web-push-url", named(webPush.url), "--relay-ca", lab.pebble.caFile],
    ...["--relay-url", `https://relay.test:${lab.relay.port}`],
  ];
  const common = { ...lab.caEnv, BRIDGE_RELAY_TOKEN: token, NODE_USE_ENV_PROXY: "1" };
  const serve = (env, ...more) => computer.serveWith([...flags, ...more], { ...common, ...env });
  const doctor = async (env) =>
    (await startCommand(["doctor", "--data-dir", computer.dataDir], { env: { ...common, ...env } }).exited).stdout;
  const sent = async () => JSON.parse((await computer.run("push", "test", "--json")).stdout);
  const proxy = `me:SECRET#1@127.0.0.1:${socks.port}`;

  // The joined relay with its certificate, the v1 link, the push relay, Web Push and the doctor.
  const good = { all_proxy: `socks5://${proxy}` };
  await using first = await serve(good);
  await using atHome = await computer.pairPhone();
  atHome.address = () => `https://127.0.0.1:${PORT}`;
  assert.partialDeepStrictEqual(await computer.json("join", joinUrl), { ready: true });
  await first.printed(/Attached to the relay/);
  const away = await (await computer.pairThroughRelay()).connect();
  await away.ask("c2s.push.register", { deviceToken: newToken(), environment: "production", enrollKey: ENROLL_KEY });
  const subscription = { ...webPush.subscription, endpoint: named(webPush.subscription.endpoint) };
  await (await atHome.connect()).ask("c2s.webPush.register", { ...subscription, appUrl: "https://home.test/" });
  assert.deepEqual((await sent()).map(({ sent }) => sent), [true, true]);
  const passed = (await doctor(good)).match(/(?<=^ok +)\w+/gm);
  assert.deepEqual(passed, ["Data", "Bridge", "Ports", "LAN", "Public", "Relay", "Push", "Joined"]);
  await first.stop();

  // APNs, which needs HTTP/2.
  const apns = ["--apns-key", join(dir, "key.p8"), "--apns-url", named(apple.url), "--apns-key-id", APPLE.keyId];
  apns.push("--apns-team-id", APPLE.teamId, "--apns-topic", APPLE.topic);
  await using second = await serve({ HTTPS_PROXY: `socks5h://${proxy}` }, ...apns);
  assert.deepEqual([(await sent()).map(({ sent }) => sent), apple.calls.length], [[true, true], 1]);
  await second.stop();

  // A wrong password and an unusable setting stop nothing but the outward links.
  for (const ALL_PROXY of [`socks5://${proxy.replace("#1", "#2")}`, `socks4://${proxy}`]) {
    await using bridge = await serve({ ALL_PROXY });
    await atHome.connect();
    await bridge.printed(/No link to the relay.*ALL_PROXY/);
    await bridge.printed(/The relay cannot be reached through the proxy/);
    const [, report] = await Promise.all([sent(), doctor({ ALL_PROXY })]);
    const status = (await computer.run("status")).stdout;
    for (const row of ["Relay", "Joined", "Push failure"]) assert.match(status, RegExp(`^${row} .*ALL_PROXY`, "m"));
    for (const row of ["Public", "Relay", "Push", "Joined"]) {
      assert.match(report, RegExp(`^FAILED +${row} .*\n.*ALL_PROXY.*\n +→ .*ALL_PROXY`, "m"));
    }
    assert.match(report, /^ok +LAN/m);
    assert.doesNotMatch(status + report + bridge.output.stderr, /SECRET/);
  }

  // A range in NO_PROXY takes sockets and fetch around a proxy that cannot be used. Loopback needs no entry.
  execFileSync(findProgram("ip"), ["address", "add", IN_RANGE, "dev", "lo"]);
  const closed = `https://${IN_RANGE}:8443`;
  const around = { ALL_PROXY: `socks4://${proxy}`, no_proxy: "198.51.100.0/24" };
  await using last = await serve(around, "--relay-url", closed, ...apns, "--apns-url", closed);
  await last.printed(/No link to the relay.*ECONNREFUSED/);
  const toApple = (await sent()).find(({ deviceId }) => deviceId !== atHome.id);
  assert.match(toApple.message, /^Cannot reach https:\/\/198(?!.*PROXY).*os error 111/);
  await last.stop();
  await using _local = await serve({ ALL_PROXY: "http://127.0.0.1:8080" }, ...apns, "--apns-url", apple.url);
  await sent();
  assert.equal(apple.calls.length, 2);
}
console.log("The end");
