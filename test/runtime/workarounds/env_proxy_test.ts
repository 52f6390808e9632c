import assert from "node:assert/strict";
import { ROOT, startDeno } from "../../../testkit/bridge/cli.ts";

const SCRIPT = `
  import { once } from "node:events";
  import { get } from "node:http";
  import { text } from "node:stream/consumers";
  const serve = (name) => Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response(name));
  const [url, proxy] = ["direct", "proxy"].map((name) => "http://127.0.0.1:" + serve(name).addr.port);
  Deno.env.set("HTTP_PROXY", proxy);
  Deno.env.set("NODE_USE_ENV_PROXY", "1");
  const byNode = async () => text((await once(get(url, { agent: false }), "response"))[0]);
  const byFetch = async (client) => (await fetch(url, { client })).text();
  const seen = [await byNode(), await byFetch(Deno.createHttpClient({}))];
  const { createHttpClient } = await import("./src/runtime/workarounds/env_proxy.ts");
  seen.push(await byNode(), await byFetch(createHttpClient({})));
  Deno.env.set("NO_PROXY", "127.0.0.1");
  for (const create of [Deno.createHttpClient, createHttpClient]) seen.push(await byFetch(create({ proxy: { url: proxy } })));
  console.log(JSON.stringify([...seen, Deno.env.get("HTTP_PROXY") === proxy]));
  Deno.exit();
`;

Deno.test("Deno chooses a proxy by itself, even for loopback, unless env_proxy.ts stops it", async () => {
  const env = { NO_PROXY: "", no_proxy: "", http_proxy: "", ALL_PROXY: "", all_proxy: "" };
  const { stdout, stderr } = await startDeno(["eval", "--quiet", SCRIPT], { cwd: ROOT, env }).exited;
  assert.equal(stdout, '["proxy","proxy","direct","direct","direct","proxy",true]\n', stderr);
});
