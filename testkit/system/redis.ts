// Starts a real Redis or Valkey server for the tests of a relay cluster.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { tempDir } from "../bridge/cli.ts";
import { start } from "./process.ts";
import { findProgram, startOnFreePort } from "./programs.ts";

/** Set TEST_REDIS to a server's path to test with that one. */
export const REDIS = Deno.env.get("TEST_REDIS") ?? findProgram("redis-server", "valkey-server");

/** A test that is reported as ignored if no server is installed. */
export function redisTest(name, fn) {
  Deno.test({ name, fn, ignore: !REDIS });
}

const PERSISTENCE = { save: "", appendonly: "yes", appendfsync: "no" };

/**
 * Starts a server on loopback, with an append-only file. `file` is the text of its redis.conf. `config` holds settings
 * that override the file, or is a function from the port to such settings.
 */
export async function startRedis(config = {}, file = "") {
  await using parts = new AsyncDisposableStack();
  const dir = parts.use(tempDir()).path;
  const configFile = join(parts.use(tempDir()).path, "redis.conf");
  writeFileSync(configFile, file);
  const launch = (port) => {
    const all = {
      bind: "127.0.0.1",
      port,
      dir,
      ...PERSISTENCE,
      ...typeof config === "function" ? config(port) : config,
    };
    return start(REDIS, [
      configFile,
      ...Object.entries(all).flatMap(([name, value]) => [`--${name}`, ...String(value).split(" ")]),
    ]);
  };
  const READY = /Ready to accept connections/;
  let server = await startOnFreePort(launch, READY);
  const { port } = server;
  const files = () => readdirSync(dir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const kill = () => server.stop("SIGKILL");
  parts.defer(kill);
  const running = parts.move();
  return {
    port,
    url: `redis://127.0.0.1:${port}`,
    address: { host: "127.0.0.1", port, db: 0, isTls: false },
    kill,
    signal: (name) => Deno.kill(server.pid, name),
    async restart({ isEmpty } = {}) {
      await kill();
      if (isEmpty) { for (const name of readdirSync(dir)) rmSync(join(dir, name), { recursive: true }); }
      await (server = launch(port)).printed(READY);
    },
    /** Every write that was ever made to a key. */
    written: () => files().map(({ parentPath, name }) => readFileSync(join(parentPath, name), "latin1")).join(),
    async call(...command) {
      using client = await connect(port);
      return await client.call(...command);
    },
    /** Collects every message that is published from now on. */
    async subscribeToAll() {
      const client = Object.assign(await connect(port), { heard: [] });
      client.on("pmessage", (_, channel, text) => client.heard.push({ channel, text }));
      await client.psubscribe("*");
      return client;
    },
    [Symbol.asyncDispose]: () => running.disposeAsync(),
  };
}

async function connect(port) {
  const client = new Redis({ host: "127.0.0.1", port, lazyConnect: true, retryStrategy: null, disconnectTimeout: 0 });
  await client.on("error", () => {}).connect();
  return Object.assign(client, { [Symbol.dispose]: () => client.disconnect() });
}
