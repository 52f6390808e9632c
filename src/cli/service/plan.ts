// Works out what `bridge service install` would write: the service's command line and environment, and the private
// files that hold its secrets. It changes nothing.
import type { Command } from "commander";
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import type { DshAddress } from "../../host/login.ts";
import { systemClock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { findProgram } from "../../runtime/programs.ts";
import type { ServeFlags } from "../serve/flags.ts";
import { serveSettings } from "../serve/settings.ts";
import type { Service } from "./manager.ts";
import { shellWord } from "./quoting.ts";
import { isTemporary, stablePathFolders } from "./search_path.ts";
import { selfCommand } from "./self.ts";
import { recordFlags, recordVariables } from "./settings.ts";

/**
 * launchd cannot read variables from a file, so a shell reads them and then starts the bridge. It uses `exec`, so that
 * the process which the manager watches is the bridge itself.
 */
const WITH_VARIABLES = ["/bin/sh", "-c", '. "$0" && exec "$@"'];

export interface Plan {
  service: Service;
  /** The text of each file in the data directory that holds secrets, by path. Undefined means remove the file. */
  privateFiles: Map<string, string | undefined>;
  /** DSH's address and token. They are passed to the bridge once it runs, to keep the token out of the file. */
  login: DshAddress | undefined;
  notes: string[];
}

export async function planService(command: Command): Promise<Plan> {
  const flags = command.opts<ServeFlags>();
  const { dataDir } = flags;
  const { address, command: dshCommand, relay } = await serveSettings(flags, systemClock, createLog(console.error));
  const privateFiles: Plan["privateFiles"] = new Map();
  const notes: string[] = [];

  const relayTokenFile = flags.relayTokenFile ?? (relay && join(dataDir, "relay-token"));
  if (relay && relayTokenFile && !flags.relayTokenFile) {
    privateFiles.set(relayTokenFile, `${relay.token}\n`);
    notes.push(`The service reads the relay's token from ${relayTokenFile}.`);
  }
  const args = recordFlags(command, { print: undefined, dataDir, dshUrl: address?.origin, relayTokenFile });
  const variables = recordVariables(Deno.env.toObject());

  const secrets = Object.entries({ ...variables.secret, ...args.secret });
  const secretsPath = join(dataDir, "service.env");
  const exports = secrets.map(([name, value]) => `export ${name}=${shellWord(value)}\n`).join("");
  privateFiles.set(secretsPath, exports || undefined);
  if (exports) {
    notes.push(`The service reads what may hold a secret from ${secretsPath}: ${secrets.map(([n]) => n).join(", ")}.`);
  }

  const startsDsh = address === undefined;
  const words = (dshCommand ?? "dsh").split(/[\s;&|()"'=]+/).filter(Boolean);
  const programs = [...words.filter((word) => !word.includes("/")), "node", ...flags.tunnel ? [flags.tunnel] : []];
  const PATH = stablePathFolders(Deno.env.get("PATH") ?? "", programs).join(":");
  const cwd = words.some(isRelativeFile) ? Deno.cwd() : homedir();
  if (cwd !== homedir()) notes.push(`The service runs in ${cwd}, since --dsh-command names a file from there.`);
  const dsh = startsDsh && !dshCommand ? findProgram("dsh", { PATH }) : undefined;
  if (startsDsh && !dshCommand && !dsh) {
    notes.push(
      "There is no `dsh` on the PATH, so the service cannot start DSH. Install DSH and run this again, " +
        "or give --dsh-command.",
    );
  }
  const self = selfCommand();
  const temporaryPath = [...self, dsh, dataDir].find((path) => path && isTemporary(path));
  if (temporaryPath) notes.push(`${temporaryPath} is in a temporary folder. The service works only while it is there.`);
  notes.push(...omittedNotes(variables.omitted, startsDsh));

  const env = {
    PATH,
    ...variables.plain,
    ...!Deno.build.standalone && { DENO_NO_UPDATE_CHECK: "1" },
  };
  const argv = [...exports ? [...WITH_VARIABLES, secretsPath] : [], ...self, "serve", ...args.plain];
  return { service: { argv, env, cwd }, privateFiles, login: address?.token ? address : undefined, notes };
}

/**
 * Whether a word of --dsh-command is a relative path. A bare word that happens to name a folder, like `web`, is not.
 */
function isRelativeFile(word: string): boolean {
  return !isAbsolute(word) && existsSync(word) && (word.includes("/") || statSync(word).isFile());
}

function omittedNotes(names: string[], startsDsh: boolean): string[] {
  if (names.length === 0) return [];
  const advice = startsDsh && names.some((name) => name.endsWith("_API_KEY"))
    ? " Save the model's key on DSH's Models page (`bridge open`), or as NAME=value in .env in DSH's home (~/.dsh)."
    : "";
  return [`The service does not get ${names.join(", ")}.${advice}`];
}
