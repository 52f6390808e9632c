// Runs in a sandbox of odd_networks_test.ts, as a computer whose network has only IPv6.
import assert from "node:assert/strict";
import { join } from "node:path";
import { commands, NO_DSH, startCommand } from "../../testkit/bridge/cli.ts";
import { errand, makeIpv6Network } from "../../testkit/net/namespaces.ts";

const [dir] = Deno.args;
const cli = commands(join(dir, "data"));

{
  await using network = await makeIpv6Network(dir);
  const flags = ["--data-dir", cli.dataDir, "--dsh-url", NO_DSH];
  await using bridge = startCommand(["serve", ...flags]);
  await bridge.printed(/Serving phones at https:\/\/127\.0\.0\.1:3098/);

  // The network comes up later. Linux lists the newest address first, and here that is on its way out.
  network.addAddress("192.0.0.2/32");
  network.addAddress("2001:db8::2/64", "nodad");
  network.addAddress("2001:db8::3/64", "nodad preferred_lft 0");
  const { host, link, webUrl } = await cli.json("pair");
  assert.equal(host, "https://[2001:db8::2]:3098");
  assert(webUrl.startsWith(`${host}/#pair?`));
  assert.equal(await errand(network.phone, "logIn", { link }), "2001:db8::2");

  const env = { NODE_USE_ENV_PROXY: "1", HTTPS_PROXY: "http://127.0.0.1:1" };
  const { stdout } = await startCommand(["doctor", ...flags], { env }).exited;
  assert.match(stdout, /^ok +LAN .*\n +https:\/\/\[2001:db8::2\]:3098$/m);

  await bridge.stop();
  await using ipv4Only = await cli.serve(NO_DSH, "--host", "0.0.0.0");
  assert.match(ipv4Only.url, /^https:\/\/127\.0\.0\.1:/);
}
console.log("The end");
