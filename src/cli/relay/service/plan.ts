// Works out what `bridge relay service install` would write: the unit, the private file of variables, and the copy of
// the program. It changes nothing.
import type { Command } from "commander";
import { basename, dirname, isAbsolute, join } from "node:path";
import type { RelayStorage } from "../../../daemon/relay_node.ts";
import { UsageError } from "../../../runtime/usage_error.ts";
import { tryRun } from "../../service/manager.ts";
import { shellWord } from "../../service/quoting.ts";
import { runsFromSource, selfCommand } from "../../service/self.ts";
import { recordFlags, recordVariables } from "../../service/settings.ts";
import type { RelayFlags } from "../flags.ts";
import { parseRedisUrl } from "../redis_url.ts";
import { relayServeSettings } from "../serve.ts";
import { isRelayVariable } from "../settings.ts";
import { givenFolder, relayDir, type StoreFlags } from "../storage.ts";
import { renderEnvFile } from "./env_file.ts";
import { NAME, PATHS } from "./layout.ts";
import { renderRelayUnit } from "./unit.ts";

const CA_FILE_VARIABLES = /^(DENO_CERT|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/;
const NETWORK_VARIABLES = /^((https?|all|no)_proxy|DENO_TLS_CA_STORE|SSL_CERT_DIR)$/i;

export interface Plan {
  unit: string;
  envFile: string;
  /** The files of the program, each with the path of the service's copy. */
  copies: Map<string, string>;
  /** What the service's user has to be able to read, each with what to do if it cannot. */
  reads: Map<string, string>;
  storage: RelayStorage;
  address: { host: string | undefined; port: number };
  notes: string[];
}

export async function planRelayService(command: Command): Promise<Plan> {
  const flags = command.opts<RelayFlags & StoreFlags>();
  const { redisUrl, tlsCert, tlsKey } = flags;
  const { address } = await relayServeSettings(flags);
  if (address.port === 0 && redisUrl !== undefined) throw new UsageError("A node of a cluster needs a fixed --port");
  const { dataDir, db }: StoreFlags = givenFolder(command) ?? PATHS;
  const storage = redisUrl === undefined ? { dir: relayDir({ dataDir, db }) } : { redis: parseRedisUrl(redisUrl) };

  const folder = db === undefined ? { dataDir } : { dataDir: undefined, db };
  const args = recordFlags(command, { print: undefined, json: undefined, redisUrl: undefined, ...folder });
  const given = Object.entries(Deno.env.toObject());
  const only = (test: (name: string) => boolean) => Object.fromEntries(given.filter(([name]) => test(name)));
  const variables = recordVariables(only((name) => CA_FILE_VARIABLES.test(name) || NETWORK_VARIABLES.test(name)));
  const secrets = { ...variables.secret, ...args.secret, ...redisUrl !== undefined && { BRIDGE_REDIS_URL: redisUrl } };
  const secretNames = Object.keys(secrets).join(", ");

  const program = await planProgram();
  const caFiles = Object.entries(variables.plain).filter(([name]) => CA_FILE_VARIABLES.test(name));
  const files = [tlsCert, tlsKey, ...caFiles.map(([, path]) => path)].filter((path) => path !== undefined);
  const service = {
    argv: [...program.argv, "relay", "serve", ...args.plain],
    env: { ...program.env, ...variables.plain, ...only(isRelayVariable) },
    cwd: "/",
  };
  return {
    unit: renderRelayUnit(service, storage.dir),
    // The folder is named here too, since this is where the admin commands look for it.
    envFile: renderEnvFile({ ...db === undefined ? { BRIDGE_DATA_DIR: dataDir } : { BRIDGE_DB: db }, ...secrets }),
    copies: program.copies,
    reads: new Map([...program.reads, ...files.map((path) => [path, copyAdvice(path)] as const)]),
    storage,
    address,
    notes: secretNames ? [`The service reads what may hold a secret from ${PATHS.envFile}: ${secretNames}.`] : [],
  };
}

/**
 * The service runs a copy of the program, which is usually installed in a home that other users cannot enter. A clone
 * and its libraries are too many files for that, so from source only Deno is copied.
 */
async function planProgram() {
  const self = selfCommand();
  const files = runsFromSource() ? [Deno.execPath()] : self.filter(isAbsolute);
  const copies = new Map(files.map((path) => [path, join(PATHS.programDir, basename(path))]));
  const DENO_DIR = runsFromSource() ? await denoCacheDir() : PATHS.cacheDir;
  const inPlace = runsFromSource() ? [DENO_DIR, ...self.slice(1).filter(isAbsolute)] : [];
  const advice = `Run \`deno task build\` in ${dirname(self.at(-1) ?? "")}, and install with ` +
    "`deno run -A dist/bridge.js relay service install`, which gives the service a copy.";
  return {
    argv: self.map((word) => copies.get(word) ?? word),
    env: { DENO_DIR, DENO_NO_UPDATE_CHECK: "1" },
    copies,
    reads: inPlace.map((path) => [path, advice] as const),
  };
}

async function denoCacheDir(): Promise<string> {
  return JSON.parse((await tryRun(Deno.execPath(), "info", "--json", "--no-config"))?.stdout ?? "").denoDir;
}

function copyAdvice(path: string): string {
  const copy = shellWord(join("/etc", NAME, basename(path)));
  return `Name a copy instead, made with \`install -D -m 640 -g ${NAME} ${shellWord(path)} ${copy}\` now and ` +
    "whenever the file is renewed.";
}
