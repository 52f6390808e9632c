import { tempDir } from "../testkit/bridge/cli.ts";
import { startRedis } from "../testkit/system/redis.ts";
import { relayCommands, startNodes } from "../testkit/v1/relay_cli.ts";

/** The limit is still counted. */
const ENV = { DSH_RELAY_OP_REQUESTS_PER_MINUTE: "1000000000" };

/** One node on KV. */
export async function startAlone(parts) {
  const relay = relayCommands(parts.use(tempDir()).path);
  relay.server = parts.use(await relay.serve([], ENV));
  return relay;
}

/** With the persistence that the docs ask for. */
export async function startCluster(parts, count) {
  const redis = parts.use(await startRedis({ appendfsync: "everysec" }));
  const nodes = parts.use(await startNodes(count, { dir: parts.use(tempDir()).path, redisUrl: redis.url, env: ENV }));
  return { redis, nodes };
}

export async function connectorToken(relay) {
  return (await relay.json("issue-connector", "--name", "Bench")).token;
}
