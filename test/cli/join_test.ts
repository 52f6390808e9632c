import assert from "node:assert/strict";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import { connect } from "node:net";
import { join } from "node:path";
import { createServer as createTlsServer } from "node:tls";
import { fingerprintOf } from "../../src/net/certificates/fingerprint.ts";
import { joinUrlOf, parseJoinUrl } from "../../src/relay/reach/wire.ts";
import { HOUR, MINUTE, systemClock } from "../../src/runtime/clock.ts";
import { Store } from "../../src/store/store.ts";
import { commands, NO_PROVIDER, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { DOMAIN, startReachLab } from "../../testkit/bridge/reach_lab.ts";
import { fakeClock } from "../../testkit/clock.ts";
import { eventually } from "../../testkit/inbox.ts";
import { newTlsIdentity, writeCertificate } from "../../testkit/net/certificate.ts";
import { pipeBothWays, startTcpHop } from "../../testkit/net/tcp_hop.ts";
import { startFakeHttpsServer } from "../../testkit/push/https_server.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";
import { call } from "../../testkit/v2/phone.ts";

async function doctorOn(computer) {
  const { stdout } = await computer.run("doctor", "--json");
  return JSON.parse(stdout).checks.find(({ name }) => name === "reach");
}

/** `join` exits 1 with the cause, and `status` and `doctor` give the same. */
async function assertNamed(computer, joinUrl, cause) {
  const { code, stderr } = await computer.run("join", joinUrl);
  assert.match(`${code} ${stderr}`, new RegExp(`^1 error: .*${cause.source}`));
  assert.match((await computer.reach()).error, cause);
  const { result, summary, advice } = await doctorOn(computer);
  assert.match(`${result} ${summary} ${advice}`, new RegExp(`^failed .*${cause.source}`));
}

Deno.test("a join link is found in what people paste, and one that is cut short is not taken", () => {
  const [token, digest] = ["t-_".padEnd(43, "T"), "-".padEnd(43, "p")];
  const link = { relayUrl: "https://relay.example.com:8443", label: "my-mac", token, pin: `sha256:${digest}` };
  const url = joinUrlOf(link);
  const pasted = [
    url,
    `"${url}",`,
    `\ufeff  "joinUrl": "${url}"\r\n`,
    JSON.stringify({ url: "https://my-mac.relay.example.com", joinUrl: url }, null, 2),
    `${url.slice(0, 60)}\n   ${url.slice(60)}`,
    url.replace("#", "\\#"),
    url.replace("#", "%23"),
    url.replace("https://", ""),
    url.replace("https://relay", "HTTPS://Relay"),
    `请打开 ${url}。`,
  ];
  for (const text of pasted) assert.deepEqual(parseJoinUrl(text), link);
  assert.equal(parseJoinUrl(joinUrlOf({ ...link, pin: undefined })).token, token);
  const broken = ["", token, url.split("#")[0], url.slice(0, -50), url.slice(0, -5), url.replace("https", "http")];
  for (const text of broken) assert.equal(parseJoinUrl(text), undefined, text);
});

pebbleTest("join, pair, restart, move by backup and leave, with one order and no secret shown", async () => {
  await using lab = await startReachLab();
  const computer = lab.newComputer();
  await computer.start();
  const atHome = await computer.pairPhone("At home");
  const lanSocket = await atHome.connect();
  assert.equal((await computer.json("status")).reach, null);
  const { joinUrl, token, url, label } = await lab.issue("--label", " My-Mac ");
  assert.deepEqual([label, url], ["my-mac", `https://my-mac.${DOMAIN}:${lab.relay.port}`]);

  const joined = await computer.run("join", joinUrl);
  assert.match(`${joined.code} ${joined.stdout}`, /^0 Joined .*authority's terms: data:.*trusted certificate/s);
  const status = await computer.json("status");
  assert.deepEqual(Object.keys(status.reach), ["url", "ready", "certificateExpiresAt"]);
  assert.partialDeepStrictEqual(status, { url, relay: null, reach: { url, ready: true } });
  assert.deepEqual(await lab.relay.json("desktops"), [], "protocol v1 stays off");
  const trusting = { ca: lab.pebble.root, rejectUnauthorized: true };
  const { pin, body } = await call(`${url}/phone/health`, trusting);
  assert.deepEqual([pin, body.relayed], [status.tlsFingerprint, true]);
  await lab.relay.server.printed(/Got a certificate/);
  assert.equal((await doctorOn(computer)).result, "ok");
  const web = await computer.run("pair", "--web");
  assert.deepEqual([web.stderr, web.stdout.includes(`${url}/#pair?c=`), web.stdout.includes("&f=")], ["", true, false]);

  await lanSocket.sync();
  assert.deepEqual((await atHome.connect()).welcome.routes.remote, { url });
  const pinned = await computer.pairThroughRelay();
  const socket = await pinned.connect();
  assert.equal(socket.welcome.routes.remote, undefined, "the Android app would drop its pin for that address");
  assert.deepEqual(await computer.json("join", joinUrl), status.reach);
  await socket.sync();
  await atHome[Symbol.asyncDispose]();

  const outputs = [joined, await computer.run("status"), await computer.run("doctor"), await computer.server.stop()];
  assert.deepEqual(await socket.closed, [1001, "server stopping"]);
  outputs.push(await lab.relay.server.stop("SIGKILL"));
  await lab.relay.start();
  assert.equal((await call(`${lab.relay.url}/healthz`, trusting)).status, 200);
  const moved = lab.newComputer();
  await computer.json("backup", join(lab.root, "backup.json"));
  await moved.json("restore", join(lab.root, "backup.json"));
  await moved.start();
  assert.deepEqual(await moved.reach(({ ready }) => ready), status.reach);
  const again = await pinned.connect({}, trusting);
  assert(!JSON.stringify([status, outputs, await lab.relay.json("connectors")]).includes(token));

  assert.deepEqual(await moved.json("leave"), { left: lab.relay.url });
  await again.closed;
  assert.equal((await moved.json("status")).reach, null);
  await assert.rejects(pinned.dial());
  assert.deepEqual(await moved.json("leave"), { left: null });
  assert.equal((await moved.json("join", joinUrl)).ready, true);
  assert.equal(lab.pebble.orders(), 2, "one for the relay and one for the computer");
});

pebbleTest("no wildcard and a closed port 80 are named, and pinned apps work meanwhile", async () => {
  await using lab = await startReachLab({ ca: { hasWildcard: false }, isPort80Open: false });
  const computer = lab.newComputer();
  const [{ joinUrl, label }] = await Promise.all([lab.issue(), computer.start()]);
  await lab.relay.server.printed(/No new certificate for relay.localhost: .*cannot find the name in DNS/);
  await assertNamed(computer, joinUrl, /cannot find the name in DNS.*wildcard/);

  await lab.pebble.addName(`${label}.${DOMAIN}`);
  await assertNamed(computer, joinUrl, /cannot reach the relay's port 80.*firewall/);
  assert.partialDeepStrictEqual(await computer.reach(), { ready: false, certificateExpiresAt: null });
  assert.match((await computer.run("pair", "--web")).stderr, /no certificate yet.*port 80/);
  await (await computer.pairThroughRelay()).connect();
  await using atHome = await computer.pairPhone();
  assert.equal((await atHome.connect()).welcome.routes.remote, undefined, "no app could use it without the pin");

  lab.isPort80Open = true;
  assert.equal((await computer.json("join", joinUrl)).ready, true);
  assert.match((await doctorOn(computer)).summary, /relay has no trusted certificate for its own name/);
});

Deno.test("a link that the relay does not accept changes nothing, and revoked or down is named", async () => {
  await using lab = await startReachLab({ ca: false });
  const computer = lab.newComputer();
  const [issued, revoked] = [await lab.issue(), await lab.issue()];
  await lab.relay.json("revoke-connector", revoked.connectorId);
  assert.match(issued.label, /^[\da-f]{12}$/);
  const stopped = await computer.run("join", issued.joinUrl);
  assert.match(`${stopped.code} ${stopped.stdout}`, /^0 Joined .*No bridge is running.*terms/s);
  await computer.start();
  await computer.reach(({ error }) => /certificate authority cannot be reached/.test(error));

  const refusals = [
    [revoked.joinUrl, /^1 .*revoked.*Nothing was changed/],
    [issued.joinUrl.replace(/:\d+/, ":1"), /^1 .*relay cannot be reached.*ECONNREFUSED/],
    [issued.joinUrl.replace("//", "//other."), /^1 .*does not take computers.*--domain/],
    [issued.joinUrl.slice(0, 70), /^2 .*not a whole join link/],
  ];
  for (const [link, expected] of refusals) {
    const { code, stdout, stderr } = await computer.run("join", link);
    assert.match(`${code} ${stdout}${stderr}`, expected);
    assert(!stderr.includes(link.split("#")[1].slice(13, 30)));
  }
  assert.match((await computer.run("leave", issued.joinUrl)).stderr, new RegExp(`^(?!.*${issued.token}).*too many`));
  const phone = await computer.pairThroughRelay();

  await lab.relay.server.stop("SIGKILL");
  await assertNamed(computer, issued.joinUrl, /relay cannot be reached.*firewall/);
  const { stdout, stderr } = await computer.run("pair", "--json");
  assert.deepEqual([JSON.parse(stdout).host, /does not go through the relay/.test(stderr)], [
    computer.server.url,
    true,
  ]);
  await lab.relay.start();
  const socket = await eventually(() => phone.connect().catch(() => {}));
  await lab.relay.json("revoke-connector", issued.connectorId);
  await socket.closed;
  await assertNamed(computer, issued.joinUrl, /revoked.*issue-connector/);
  await computer.server.stop();
  assert.deepEqual(await computer.json("leave"), { left: lab.relay.url });
});

pebbleTest("another key at the address is reported loudly, and phones are no longer sent there", async () => {
  const impostor = createTlsServer(await newTlsIdentity(), (socket) => socket.on("error", () => {}));
  await once(impostor.listen(0, "127.0.0.1"), "listening");
  let target;
  using front = await startTcpHop(() => target(), pipeBothWays);
  await using lab = await startReachLab({ flags: ["--public-port", String(front.port)] });
  target = () => lab.relay.port;
  const computer = await lab.joinedComputer();
  await using atHome = await computer.pairPhone();

  target = () => impostor.address().port;
  assert.partialDeepStrictEqual(await doctorOn(computer), { result: "failed" });
  await computer.server.printed(/warn .*ANOTHER KEY ANSWERS/);
  assert.match((await computer.reach(({ ready }) => !ready)).error, /ANOTHER KEY ANSWERS/);
  assert.equal((await computer.json("pair")).host, computer.server.url);
  assert.equal((await atHome.connect()).welcome.routes.remote, undefined);
  target = () => undefined;
  assert.match((await doctorOn(computer)).summary, /ANOTHER KEY/, "only our own key ends the warning");
  target = () => lab.relay.port;
  await lab.relay.server.printed(/Got a certificate/);
  assert.equal((await doctorOn(computer)).result, "ok");
  impostor.close();
});

Deno.test("the computer visits its address again by itself", async () => {
  const impostor = createTlsServer(await newTlsIdentity(), (socket) => socket.on("error", () => {}));
  await once(impostor.listen(0, "127.0.0.1"), "listening");
  let target = () => lab.relay.port;
  using front = await startTcpHop(() => target(), pipeBothWays);
  await using lab = await startReachLab({ ca: false, flags: ["--public-port", String(front.port)] });
  // The wait between two visits is the only one of this length, and the test ends it.
  const visits = [];
  const after = (ms, run) => ms === 15 * MINUTE ? (visits.push(run), () => {}) : systemClock.after(ms, run);
  await using bridge = await startLab({ clock: { ...systemClock, after } });
  await bridge.admin.join(parseJoinUrl((await lab.issue()).joinUrl));
  const visit = await eventually(() => visits.pop());
  target = () => impostor.address().port;
  await visit();
  assert.match(bridge.logged.join("\n"), /warn .*ANOTHER KEY ANSWERS/);
  impostor.close();
});

Deno.test("a CA's rate limit is named, and joining again does not ask the CA again", async () => {
  await using lab = await startReachLab({ ca: false });
  const ca = await startFakeHttpsServer({ http2: false }, () => ({
    status: 429,
    headers: { "retry-after": "3600" },
    body: { type: "urn:ietf:params:acme:error:rateLimited", detail: "too many certificates" },
  }));
  using _closing = { [Symbol.dispose]: ca.close };
  writeFileSync(join(lab.root, "ca.pem"), ca.cert);
  const computer = lab.newComputer();
  await computer.start({ BRIDGE_ACME_URL: ca.url, DENO_CERT: join(lab.root, "ca.pem") });
  const { joinUrl } = await lab.issue();
  for (const _ of ["first", "again"]) await assertNamed(computer, joinUrl, /rate limit has been reached.*Wait/);
  assert.equal(ca.calls.length, 1);
});

Deno.test("a clock that differs from the relay's is named, until it is set right", async () => {
  await using lab = await startReachLab({ ca: false });
  await using bridge = await startLab({ clock: fakeClock(Date.now() + HOUR) });
  const link = parseJoinUrl((await lab.issue()).joinUrl);
  await bridge.admin.join(link);
  await bridge.stop();
  // With a certificate in its store, the missing CA is not the first problem.
  const store = await Store.open(bridge.dataDir);
  const [[id, acme]] = await store.list("acme");
  await store.commit({ kind: "acme", id, value: { ...acme, cert: (await store.get("tls")).cert } });
  await store.close();
  await bridge.start();
  const error = async () => (await bridge.admin.status()).reach.error;
  await eventually(async () => /clock seems to be wrong.*differs from the relay's by \d+ minutes/.test(await error()));
  const computer = commands(bridge.dataDir);
  assert.match((await doctorOn(computer)).summary, /clock seems to be wrong/);
  assert.match((await computer.run("join", joinUrlOf(link))).stderr, /clock seems to be wrong/);
  bridge.clock.jump(-HOUR);
  await bridge.admin.join(link);
  assert.equal(await error(), undefined);
});

Deno.test("the link, the streams and the visit go through HTTPS_PROXY, and an unusable one stops nothing else", async () => {
  const domain = "relay.test";
  await using lab = await startReachLab({ ca: false, domain });
  using sockets = new DisposableStack();
  const files = await writeCertificate(lab.root, "proxy");
  const tls = { key: await Deno.readTextFile(files.key), cert: await Deno.readTextFile(files.cert) };
  const through = (address) => ({
    ...{ https_proxy: address, HTTPS_PROXY: address, no_proxy: "127.0.0.1", NO_PROXY: "127.0.0.1" },
    DENO_CERT: files.cert,
  });
  let computer;
  for (const [scheme, proxy] of [["http", createServer()], ["https", createHttpsServer(tls)]]) {
    const tunnels = [];
    proxy.on("connect", ({ url, headers }, downstream) => {
      tunnels.push(`${url.split(":")[0]} ${atob(headers["proxy-authorization"].slice(6))}`);
      const upstream = connect(lab.relay.port, "127.0.0.1", () => downstream.write("HTTP/1.1 200 OK\r\n\r\n"));
      for (const end of [downstream, upstream]) sockets.defer(() => end.destroy());
      pipeBothWays({ downstream, upstream });
    });
    sockets.defer(() => proxy.close());
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    computer = lab.newComputer();
    await computer.start(through(`${scheme}://me:p%40w@127.0.0.1:${proxy.address().port}`));
    await computer.run("join", (await lab.issue("--label", scheme)).joinUrl);
    await (await computer.pairThroughRelay()).connect();
    // Trying the link, the link itself, and a stream each for the visit, the pairing and the login.
    const expected = [`${scheme}.${domain} me:p@w`, ...Array(5).fill(`${domain} me:p@w`)];
    await eventually(() => tunnels.length >= expected.length);
    assert.deepEqual(tunnels.sort(), expected);
    await computer.server.stop();
  }

  await computer.start(through("socks4://me:secret@127.0.0.1:1"));
  const { error } = await computer.reach(({ error }) => /proxy/.test(error));
  assert.match(error, /^(?!.*secret).*https_proxy cannot be used/);
  await using _atHome = await computer.pairPhone();
});

Deno.test("the phone's own address counts toward the bridge's limits, apart from the same address on the LAN", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  await using lab = await startReachLab({ ca: false });
  const computer = await lab.joinedComputer();
  const publicKey = (await computer.pairThroughRelay()).publicKey.toString("base64url");
  const body = { v: 2, code: "x".repeat(32), publicKey, deviceName: "Guesser", appVersion: "1" };
  const guess = async (url, localAddress) => (await call(`${url}/phone/pair`, { body, localAddress })).status;
  for (let count = 0; count < 5; count++) assert.equal(await guess(computer.issued.url, "127.0.0.1"), 401);
  assert.equal(await guess(computer.issued.url, "127.0.0.1"), 429);
  assert.equal(await guess(computer.issued.url, "127.0.0.2"), 401);
  assert.equal(await guess(computer.server.url, "127.0.0.1"), 401);
});

Deno.test("--tls-cert is reloaded when it changes, with or without --domain, and broken files change nothing", async () => {
  for (const flags of [[], ["--domain", "localhost", "--http-port", "0"]]) {
    using dir = tempDir();
    const [files, next] = [await writeCertificate(dir.path), await writeCertificate(dir.path, "next")];
    const relay = relayCommands(dir.path);
    await using server = await relay.serve(["--tls-cert", files.cert, "--tls-key", files.key, ...flags]);
    await using app = await relay.phone();
    const socket = await app.connect();
    const served = async () => (await call(`${relay.url}/healthz`));
    const { pin: before } = await served();
    copyFileSync(next.cert, files.cert);
    await server.printed(/Keeping the certificate that is in use: .*is not the key/);
    assert.equal((await served()).pin, before);
    copyFileSync(next.key, files.key);
    await server.printed(/Serving the new certificate/);
    const { pin, body } = await served();
    assert.deepEqual([pin, body.phoneConnections], [fingerprintOf(await Deno.readFile(next.cert)), 1]);
    assert.equal(socket.ws.readyState, socket.ws.OPEN);
    if (flags.length === 0) continue;

    // The link has no key, so the computer has to trust the certificate.
    const link = join(dir.path, "issued.json");
    writeFileSync(link, JSON.stringify(await relay.json("issue-connector", "--name", "PC")));
    const args = ["join", "-", "--data-dir", join(dir.path, "computer")];
    const via = ["sh", "-c", `"$0" "$@" < ${link}`];
    assert.match((await startCommand(args, { via }).exited).stderr, /neither the key in the join link nor a trusted/);
    assert.equal((await startCommand(args, { via, env: { DENO_CERT: next.cert } }).exited).code, 0);
  }
});

Deno.test("misused relay flags are refused by name", async () => {
  using dir = tempDir();
  const relay = relayCommands(dir.path);
  const serve = ["serve", "--host", "127.0.0.1", "--port", "0"];
  const cases = [
    [[...serve, "--http-port", "0"], /^2 .*need --domain/],
    [[...serve, "--domain", "127.0.0.1"], /^2 .*must be a domain name/],
    [[...serve, "--domain", "relay.localhost:443/x"], /^2 .*must be a domain name/],
    [[...serve, "--domain", "relay.localhost:8443"], /^2 .*with --port/],
    [[...serve, "--domain", DOMAIN, "--acme-url", NO_PROVIDER.replace("https", "http")], /^2 .*--acme-url must be/],
    [["issue-connector", "--name", "PC", "--label", "我的"], /^2 .*letters \(a to z\)/],
    [["issue-connector", "--name", "PC", "--label", "mac"], /^1 .*--label needs a domain/s],
  ];
  for (const [args, expected] of cases) {
    const { code, stderr } = await relay.run(args);
    assert.match(`${code} ${stderr}`, expected);
  }
  await using _server = await relay.serve(["--domain", " https://中继.Localhost./ ", "--http-port", "0"]);
  assert.match(relay.url, /^https:\/\/xn--[a-z\d]+\.localhost:/);
  assert.equal(
    (await commands(join(dir.path, "computer")).run(
      "join",
      (await relay.json("issue-connector", "--name", "PC")).joinUrl,
    )).code,
    0,
  );
});
