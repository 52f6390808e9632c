import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { connectorSettings, parseRelayUrl } from "../../src/cli/serve/connector.ts";
import { commands, NO_DSH, tempDir } from "../../testkit/bridge/cli.ts";
import { writeCertificate } from "../../testkit/net/certificate.ts";
import { relayCommands } from "../../testkit/v1/relay_cli.ts";

Deno.test("the relay's address is taken as people type it, and needs TLS beyond loopback", () => {
  for (const text of ["relay.example", " https://relay.example/ ", "WSS://relay.example/api/v1/attach/"]) {
    assert.equal(parseRelayUrl(text).href, "wss://relay.example/api/v1/attach");
  }
  assert.equal(parseRelayUrl("http://localhost:8787").href, "ws://localhost:8787/api/v1/attach");
  for (const text of ["", "ws://relay.example", "http://127.0.0.1.example", "ftp://localhost"]) {
    assert.throws(() => parseRelayUrl(text), /loopback only/);
  }
  assert.throws(() => parseRelayUrl("wss://relay.example/?token=secret"), /^(?!.*secret).*--relay-token-file/);
});

Deno.test("token and CA files work as people save them, or are refused by name", async () => {
  using dir = tempDir();
  const pem = readFileSync((await writeCertificate(dir.path)).cert, "utf8");
  const [relayTokenFile, relayCa] = [join(dir.path, "token"), join(dir.path, "ca.crt")];
  function read(token, ca) {
    writeFileSync(relayTokenFile, token);
    writeFileSync(relayCa, ca);
    return connectorSettings({ relayUrl: "ws://127.0.0.1:1", relayTokenFile, relayCa });
  }
  const clean = await read("a-b_c", pem);
  assert.equal(clean.token, "a-b_c");
  assert.deepEqual(await read("\ufeffa-b_c\r\n", `\ufeffsubject=CN\r\n${pem.replaceAll("\n", " \r\n")}`), clean);
  assert.deepEqual(await read('\ufeff{\r\n  "name": "我的 PC",\r\n  "token": "a-b_c"\r\n}\r\n', pem), clean);
  for (const token of ["", '"a-b_c"', '{"token": "a', '{"deviceToken": "a"}', '{"token": "a\\nb"}']) {
    await assert.rejects(read(token, pem), /token must hold only/);
  }
  for (const ca of ["", pem.slice(0, 200)]) await assert.rejects(read("a", ca), /ca\.crt is not a certificate/);
  await assert.rejects(connectorSettings({ allowedSession: ["s1"] }), /need --relay-url/);
});

Deno.test("the connector trusts a private CA and no other, directly or through HTTPS_PROXY", async () => {
  using dir = tempDir();
  const [own, other] = [await writeCertificate(dir.path), await writeCertificate(dir.path, "other")];
  const relay = relayCommands(dir.path);
  await using _server = await relay.serve(["--tls-cert", own.cert, "--tls-key", own.key]);
  const { token } = await relay.json("issue-connector", "--name", "PC");
  await using parts = new AsyncDisposableStack();
  const tunnels = [];
  const proxy = createServer().on("connect", ({ url, headers }, downstream) => {
    tunnels.push([url, headers["proxy-authorization"]]);
    const upstream = connect(relay.port, "127.0.0.1", () => downstream.write("HTTP/1.1 200 OK\r\n\r\n"));
    for (const end of [downstream, upstream]) parts.defer(() => void end.on("error", () => {}).destroy());
    downstream.on("error", () => {}).pipe(upstream.on("error", () => {})).pipe(downstream);
  });
  parts.defer(() => void proxy.close());
  await once(proxy.listen(0, "127.0.0.1"), "listening");

  const cli = commands(join(dir.path, "bridge"));
  async function attempt(host, flags, env) {
    const unset = { https_proxy: "", HTTPS_PROXY: "", no_proxy: "", NO_PROXY: "", all_proxy: "", ALL_PROXY: "" };
    const all = ["--dsh-url", NO_DSH, "--relay-url", `https://${host}:${relay.port}`, ...flags];
    await using bridge = await cli.serveWith(all, { ...unset, BRIDGE_RELAY_TOKEN: token, ...env });
    const [line] = await bridge.printed(/(Attached|No link) to the relay.*/);
    return [line, tunnels.splice(0, Infinity).slice(0, 1)];
  }
  const HTTPS_PROXY = `me:pw@127.0.0.1:${proxy.address().port}`;
  const trusting = ["--relay-ca", own.cert];
  const [attached, tunnelled] = await attempt("dsh-deeppilot", trusting, { HTTPS_PROXY });
  assert.match(attached, /^Attached/);
  assert.deepEqual(tunnelled, [[`dsh-deeppilot:${relay.port}`, `Basic ${btoa("me:pw")}`]]);
  assert.match(String(await attempt("127.0.0.1", trusting, { HTTPS_PROXY })), /^Attached.*",$/);
  assert.match((await attempt("other.test", trusting, { HTTPS_PROXY }))[0], /^No link.*(altnames|not valid)/);
  assert.match((await attempt("127.0.0.1", ["--relay-ca", other.cert]))[0], /^No link.*(certificate|signature)/i);
});
