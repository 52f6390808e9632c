// The real connector and DSH, behind a balancer and two nodes.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startStack } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { redisTest, startRedis } from "../../testkit/system/redis.ts";
import { valueOf } from "../../testkit/v1/app.ts";
import { startBalancer } from "../../testkit/v1/balancer.ts";
import { startNodes } from "../../testkit/v1/relay_cli.ts";

redisTest("an approval outlasts a restart of Redis and the death of its node, and its command runs once", async () => {
  using dir = tempDir();
  await using redis = await startRedis();
  await using nodes = await startNodes(2, { dir: dir.path, redisUrl: redis.url });
  const [doomed, survivor] = nodes;
  using balancer = await startBalancer(nodes.map(({ port }) => port));
  const { token } = await survivor.json("issue-connector", "--name", "PC");
  await using app = await survivor.phone();
  const bridgeEnv = { BRIDGE_RELAY_URL: balancer.url, BRIDGE_RELAY_TOKEN: token, BRIDGE_RELAY_DEVICE_ID: "home" };
  await using stack = await startStack({ bridgeEnv });
  await doomed.server.printed(/Attached "home"/);
  const sessionId = await stack.session();
  const content = [{ type: "text", text: "!approve echo ran >> secret-file" }];
  valueOf(await app.op("home", "session.prompt", { requestId: "app-1", sessionId, mode: "queue", content }));
  const listed = () => eventually(async () => (await app.request("/approvals")).body.value?.items[0]?.askId);
  const askId = await listed();

  await redis.restart();
  assert.equal(await listed(), askId);
  const events = await app.connect();
  await events.subscribe("asks:home", "home", ["approval.ask"]);
  await doomed.server.stop("SIGKILL");
  assert.deepEqual(await events.event("approval.settled"), { askId, by: "link_lost" });
  assert.equal((await events.event("approval.ask")).askId, askId);
  valueOf(await app.decide(askId, "approved"));
  await stack.desktop.turnEnded(sessionId);
  assert.equal(readFileSync(join(stack.dsh.project, "secret-file"), "utf8"), "ran\n");
  assert.doesNotMatch(redis.written(), /secret-file/);
});
