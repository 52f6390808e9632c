// Starts a relay inside the test's process, on a fake clock, with a test desktop and a test phone ready to use. The
// relay runs on Deno KV, or as one or two nodes on a real Redis.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startRelay } from "../../src/daemon/relay_node.ts";
import { RelaySettings } from "../../src/relay/server/settings.ts";
import { createLog } from "../../src/runtime/log.ts";
import { tempDir } from "../bridge/cli.ts";
import { fakeClock } from "../clock.ts";
import { startRedisLink } from "../net/redis_link.ts";
import { redisTest, startRedis } from "../system/redis.ts";
import { call } from "../v2/phone.ts";
import { App } from "./app.ts";
import { ScriptedDesktop } from "./desktop.ts";

/** Defines a test three times: on KV, on one Redis node and on two. `test` gets the function that starts its lab. */
export function relayTest(name, test) {
  Deno.test(`${name} (KV)`, () => test(startRelayLab));
  redisTest(`${name} (Redis, one node)`, () => test((settings) => startClusterLab(settings, { isSingleNode: true })));
  redisTest(`${name} (Redis, two nodes)`, () => test(startClusterLab));
}

/** A relay in this process on a fake clock, with a connector's token, the desktop "home" and the phone `app`. */
export async function startRelayLab(settings = {}) {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const files = () => readdirSync(dir).filter((name) => name.startsWith("bridge.db"));
  const written = () => files().map((name) => readFileSync(join(dir, name), "latin1")).join();
  return Object.assign(await startLab([{ dir }], settings, parts), { dir, written });
}

/**
 * The same on Redis, with two nodes: phones and the admin use the first, and desktops the second. `isSingleNode` starts only
 * one node. `hasLinks` puts a hop that can lose messages between each node and Redis, as `lab.links`.
 */
export async function startClusterLab(settings = {}, { hasLinks, isSingleNode } = {}) {
  await using parts = new AsyncDisposableStack();
  const redis = parts.use(await startRedis());
  const links = hasLinks &&
    { phone: parts.use(await startRedisLink(redis)), desktop: parts.use(await startRedisLink(redis)) };
  const storages = (links ? Object.values(links) : isSingleNode ? [redis] : [redis, redis]).map(({ address }) => ({
    redis: address,
  }));
  return Object.assign(await startLab(storages, settings, parts), { redis, links, written: redis.written });
}

async function startLab(storages, settings, parts) {
  const clock = fakeClock();
  const lab = {
    clock,
    logged: [],
    async start() {
      const log = createLog((line) => lab.logged.push(line));
      const address = { host: "127.0.0.1", port: 0 };
      const options = { address, metricsPort: 0, settings: RelaySettings.parse(settings), clock, log };
      lab.nodes = [];
      for (const storage of storages) lab.nodes.push(describe(await startRelay({ ...storage, ...options })));
      ({ admin: lab.admin, url: lab.url } = lab.nodes[0]);
      lab.desktopUrl = lab.nodes.at(-1).url;
    },
    async stop() {
      for (const node of lab.nodes) await node[Symbol.asyncDispose]();
    },
    async dial(token = lab.connector.token, node = lab.nodes.at(-1)) {
      const desktop = peers.use(await ScriptedDesktop.dialWith(node.url, token));
      // Redis runs a node's commands in order. Once one more has returned, what the desktop sent has reached Redis.
      desktop.afterSync = () => node.admin.pending().catch(() => {});
      return desktop;
    },
    attach: async (id, { token, node, ...fields } = {}) => (await lab.dial(token, node)).greet(id, fields),
    phone: async (more) => peers.use(new App(() => lab.url, await lab.admin.issueDevice({ name: "Pixel", ...more }))),
    /** The phone `app`, as it is when a balancer sends it to that node. */
    appAt: ({ url }) => peers.use(new App(() => url, { deviceToken: lab.app.token, deviceId: lab.app.id })),
    /** `from` counts only if the relay trusts a proxy. */
    pair: (step, body, from = "192.0.2.1") =>
      call(`${lab.url}/api/v1/auth/pair/${step}`, { body, headers: { "x-forwarded-for": from } }),
    health: async () => (await call(`${lab.url}/healthz`)).body,
    /** Advances the clock in steps, with these peers pinging often enough to stay connected. */
    async pass(ms, ...alive) {
      for (; ms > 0; ms -= 10_000) {
        await Promise.all(alive.map((peer) => peer.sync()));
        clock.tick(Math.min(ms, 10_000));
      }
      await Promise.all(alive.map((peer) => peer.sync()));
    },
  };
  parts.defer(lab.stop);
  await lab.start();
  const peers = parts.use(new AsyncDisposableStack());
  lab.connector = await lab.admin.issueConnector({ name: "Home PC" });
  lab.desktop = await lab.attach("home");
  lab.app = await lab.phone();
  const running = parts.move();
  return Object.assign(lab, { [Symbol.asyncDispose]: () => running.disposeAsync() });
}

function describe(node) {
  return { ...node, url: `http://127.0.0.1:${node.port}`, metrics: () => metricsAt(node.metricsPort) };
}

/** Each sample by its name and labels, without the common prefix. */
export async function metricsAt(port) {
  const text = await (await fetch(`http://127.0.0.1:${port}/metrics`)).text();
  return Object.fromEntries(text.matchAll(/^bridge_relay_(\S+) (\S+)$/gm).map(([, name, value]) => [name, +value]));
}
