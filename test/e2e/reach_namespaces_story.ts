// Runs in the sandbox of reach_namespaces_test.ts, as a computer behind NAT. The relay, Pebble and DNS are on a server.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { startCommand } from "../../testkit/bridge/cli.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { ADDRESSES, errand, makeNetwork } from "../../testkit/net/namespaces.ts";
import { startPebble } from "../../testkit/system/pebble.ts";

const [dir] = Deno.args;

{
  await using hosts = await makeNetwork(dir);
  const host = { via: hosts.server, address: ADDRESSES.server };
  await using pebble = await startPebble({ httpPort: 80, hasWildcard: false, host });
  const env = { DENO_CERT: pebble.caFile, BRIDGE_ACME_URL: pebble.url };
  const onServer = (...args) => startCommand(["relay", ...args, "--data-dir", join(dir, "relay")], { ...host, env });
  await pebble.addName("relay.test");
  await using relay = onServer("serve", "--domain", "relay.test");
  await using stack = await startStack({ bridgeEnv: env, bridgeFlags: ["--host", "0.0.0.0"] });
  const { cli } = stack;
  await relay.printed(/Got a certificate for relay\.test/);
  const { joinUrl, url } = JSON.parse((await onServer("issue-connector", "--name", "My Mac").exited).stdout);
  assert.match(url, /^https:\/\/[\w-]+\.relay\.test$/);

  const joinFails = async (pattern) => {
    const { code, stderr } = await cli.run("join", joinUrl);
    assert.equal(code, 1, stderr);
    assert.match(stderr, pattern);
  };
  const doctorSays = async (pattern) => assert.match((await cli.run("doctor")).stdout.replace(/\s+/g, " "), pattern);

  // The bridge listens on the LAN, where the router reaches it, and nobody outside does.
  const port = Number(new URL(stack.bridge.url).port);
  const targets = [ADDRESSES.computer, ADDRESSES.home].map((host) => ({ host, port }));
  const knocks = [hosts.router, hosts.phone, hosts.server].map((via) => errand(via, "knock", { targets }));
  assert.deepEqual(await Promise.all(knocks), [
    ["connected", "ECONNREFUSED"],
    ["ENETUNREACH", "ECONNREFUSED"],
    ["ENETUNREACH", "ECONNREFUSED"],
  ]);

  // The relay's name is not in DNS.
  await pebble.removeName("relay.test");
  await joinFails(/The relay's name cannot be found in DNS.*Nothing was changed/);
  await pebble.addName("relay.test");

  // The wildcard is missing, which the CA and the computer's own visit both notice.
  await joinFails(/The certificate authority cannot find the name in DNS.*wildcard/);
  await doctorSays(/The certificate authority cannot find the name in DNS/);
  await stack.bridge.printed(/The relay's name is in DNS, but this computer's name below it is not/);

  await pebble.setWildcard(true);
  assert.partialDeepStrictEqual(await cli.json("join", joinUrl), { url, ready: true });
  await doctorSays(/leads to this computer's key, and has a trusted certificate/);
  assert((await cli.run("pair", "--qr", "--web")).stdout.includes(`\n${url}/#pair?c=`));

  // Wrong codes from one address use up the limit of that address alone, though all come from the relay.
  const from = [...Array(6).fill(ADDRESSES.otherPhone), ADDRESSES.phone, ADDRESSES.otherPhone];
  assert.deepEqual(await errand(hosts.phone, "guess", { url, from }), [401, 401, 401, 401, 401, 429, 401, 429]);

  const { link } = await cli.json("pair");
  const text = "!approve echo ran >> log\n!say Done";
  const seen = await errand(hosts.phone, "work", { link, ca: pebble.root, cwd: stack.dsh.project, text });
  assert.deepEqual(seen, { server: `${ADDRESSES.server}:443`, isTrusted: true, reply: "Done" });
  assert.equal(readFileSync(join(stack.dsh.project, "log"), "utf8"), "ran\n");

  // Records that go missing later, when the computer has its certificate.
  await pebble.setWildcard(false);
  await doctorSays(/The relay's name is in DNS, but this computer's name below it is not.*Add a wildcard record/);
  await pebble.removeName("relay.test");
  await relay.stop();
  await stack.bridge.printed(/The relay's name cannot be found in DNS/);
  await doctorSays(/The relay's name cannot be found in DNS/);
}
console.log("The end");
