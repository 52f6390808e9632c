import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { join } from "node:path";
import { startCommand } from "../../testkit/bridge/cli.ts";
import { HOSTS, startStack } from "../../testkit/bridge/stack.ts";
import { canMakeNetwork, runInSandbox } from "../../testkit/net/namespaces.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";
import { MICROSOCKS } from "../../testkit/system/socks.ts";

const hasNamespaces = canMakeNetwork();

Deno.test("with every proxy variable set, nothing for this computer goes to the proxy", async () => {
  let proxied = 0;
  await using proxy = createServer((socket) => (proxied++, socket.destroy())).listen(0, "127.0.0.1");
  await once(proxy, "listening");
  const url = `http://127.0.0.1:${proxy.address().port}`;
  const env = {
    NODE_USE_ENV_PROXY: "1",
    HTTP_PROXY: url,
    HTTPS_PROXY: url,
    ALL_PROXY: url,
    NO_PROXY: "",
    no_proxy: "",
  };
  await using stack = await startStack({ host: HOSTS.at(-1), bridgeEnv: env });
  assert.equal((await stack.turn(await stack.session(), "!say Hi")).ok, true);
  // `node:http` would throw on the second one.
  for (const HTTP_PROXY of [url, url.replace("http", "socks5")]) {
    const doctor = startCommand(["doctor", "--data-dir", stack.cli.dataDir], { env: { ...env, HTTP_PROXY } });
    const { code, stdout } = await doctor.exited;
    assert.equal(code, 0, stdout);
  }
  assert.equal(proxied, 0);
});

pebbleTest("every outward link passes a SOCKS proxy, and says so when it cannot", async () => {
  await runInSandbox(join(import.meta.dirname, "socks_story.ts"));
}, hasNamespaces && MICROSOCKS);

Deno.test("a phone pairs on a network that has only IPv6", { ignore: !hasNamespaces }, async () => {
  await runInSandbox(join(import.meta.dirname, "ipv6_story.ts"));
});
