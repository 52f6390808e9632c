// Chooses the store that a `bridge relay` command works on: the one that its flags name, or else that of the relay's
// service, or else the user's own.
import type { Command } from "commander";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { RelayStorage } from "../../daemon/relay_node.ts";
import { parsePath } from "../flags.ts";
import { selfLine } from "../service/self.ts";
import { parseRedisUrl } from "./redis_url.ts";
import { readEnvFile } from "./service/env_file.ts";
import { PATHS } from "./service/layout.ts";
import { relayVariable } from "./settings.ts";

export interface StoreFlags {
  dataDir: string;
  db?: string | undefined;
  redisUrl?: string | undefined;
}

interface Store {
  dir: string;
  /** If set, the records are there and not in `dir`. */
  redisUrl?: string | undefined;
}

export function storageOf(command: Command): RelayStorage {
  const given = command.opts<StoreFlags>().redisUrl;
  if (given !== undefined) return { redis: parseRedisUrl(given) };
  const { dir, redisUrl } = storeOf(command);
  return redisUrl === undefined ? { dir } : { redis: parseRedisUrl(redisUrl) };
}

export function dirOf(command: Command): string {
  return storeOf(command).dir;
}

/** The flags that name a folder for the store, if any was given. */
export function givenFolder(command: Command): StoreFlags | undefined {
  const { dataDir, db } = command.opts<StoreFlags>();
  if (command.getOptionValueSource("dataDir") !== "default") return { dataDir, db };
  const file = db ?? relayVariable("db", parsePath);
  return file === undefined ? undefined : { dataDir, db: file };
}

/** The folder of a relay's store. It is apart from the bridge's, so that both can run on one computer. */
export function relayDir({ dataDir, db }: StoreFlags): string {
  return db === undefined ? join(dataDir, "relay") : `${db}.d`;
}

/** Where the service keeps its records, or would if it were installed without flags. Only root can ask. */
export function serviceStore(): Store {
  const variables = existsSync(PATHS.envFile) ? readEnvFile(PATHS.envFile) : {};
  const { BRIDGE_DATA_DIR: dataDir = PATHS.dataDir, BRIDGE_DB: db, BRIDGE_REDIS_URL: redisUrl } = variables;
  return { dir: relayDir({ dataDir, db }), redisUrl };
}

function storeOf(command: Command): Store {
  const given = givenFolder(command);
  if (!given) return defaultStore(relayDir(command.opts<StoreFlags>()));
  const dir = relayDir(given);
  if (given.db && existsSync(given.db)) {
    console.error(`${given.db} is left alone and is not read. This relay's records are in ${dir}`);
  }
  return { dir };
}

/** Never starts a second store beside the service's, even after an uninstall: its tokens would work nowhere. */
function defaultStore(ownDir: string): Store {
  const isInstalled = existsSync(PATHS.envFile);
  const isRoot = Deno.uid() === 0;
  if (isInstalled && isRoot) return serviceStore();
  if (existsSync(ownDir)) {
    if (isInstalled) console.error(`Using your own records in ${ownDir}. For the service's, run this with sudo.`);
    return { dir: ownDir };
  }
  if (!isInstalled && !existsSync(relayDir(PATHS))) return { dir: ownDir };
  if (isRoot) return serviceStore();
  throw new Error(
    `Only root can reach the relay service's records. Use \`sudo ${selfLine()} relay …\`, ` +
      "or give another relay's --data-dir.",
  );
}
