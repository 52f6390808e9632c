// Runs `bridge relay` as real processes for tests and benchmarks: the admin commands, one server, or a cluster's nodes.
import assert from "node:assert/strict";
import { startCommand } from "../bridge/cli.ts";
import { App } from "./app.ts";

/** The `relay` commands of one data directory, each with `common` flags. */
export function relayCommands(dataDir, ...common) {
  const start = (args, env) => startCommand(["relay", ...args, "--data-dir", dataDir, ...common], { env });
  const relay = {
    run: (args, env) => start(args, env).exited,
    async json(...args) {
      const { code, stdout, stderr } = await relay.run(args);
      assert.equal(code, 0, stderr);
      return JSON.parse(stdout);
    },
    /** A later start takes the same port. */
    async serve(flags = [], env = {}) {
      const server = start(["serve", "--host", "127.0.0.1", "--port", String(relay.port ?? 0), ...flags], env);
      [, relay.url, relay.port] = await server.printed(/Relaying at (\S+:(\d+)),/);
      return server;
    },
    phone: async (...flags) => new App(() => relay.url, await relay.json("issue-device", "--name", "Pixel", ...flags)),
  };
  return relay;
}

/** Real nodes on one Redis. Each has the commands of {@link relayCommands}, and its `server`. */
export async function startNodes(count, { dir, redisUrl, env }) {
  await using parts = new AsyncDisposableStack();
  const nodes = Array.from({ length: count }, () => {
    const node = relayCommands(dir, "--redis-url", redisUrl);
    node.start = async () => {
      node.server = await node.serve(["--metrics-port", "0"], env);
      [, node.metricsPort] = await node.server.printed(/:(\d+)\/metrics/);
    };
    parts.defer(() => node.server?.stop());
    return node;
  });
  for (const node of nodes) await node.start();
  const running = parts.move();
  return Object.assign(nodes, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}
