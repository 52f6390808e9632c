// Decides, from the flags of `serve` and the saved login, which DSH the bridge connects to and how it may start one.
import { spawnSync } from "node:child_process";
import { Launcher } from "../../host/launch/launcher.ts";
import { NO_DSH, Obstacle } from "../../host/launch/obstacles.ts";
import type { DshAddress } from "../../host/login.ts";
import { DshSource, type HostSource } from "../../host/source.ts";
import { sha256 } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Store } from "../../store/store.ts";
import { childEnv } from "../flags.ts";

const WEB_ARGUMENTS = "web --no-open --host 127.0.0.1";

interface DshOptions {
  /** `--dsh-url`. */
  address?: DshAddress | undefined;
  /** `--dsh-command`. */
  command?: string | undefined;
  /** Where `dsh web` listens by default. */
  usualOrigin: string;
  env: Record<string, string>;
  dataDir: string;
  clock: Clock;
  log: Log;
}

export async function openDshSource(store: Store, options: DshOptions): Promise<HostSource> {
  const { address, command, usualOrigin, clock, log } = options;
  // The saved address and login, which `bridge attach` may have changed, are kept on a restart with the same flags or
  // with none. Different flags are the user's newer choice, and win.
  const flags = sha256(JSON.stringify([address?.origin, address?.token, command]));
  const saved = await store.get("dsh");
  const usesSaved = saved && (saved.flags === flags || !(address || command));
  const origin = address?.origin ?? (command ? "" : usualOrigin);
  const sameOrigin = saved?.origin === origin ? saved : undefined;
  const login = usesSaved ? saved : { origin, token: address?.token ?? sameOrigin?.token, cookie: sameOrigin?.cookie };

  const env = childEnv(options.env);
  const canLaunch = Deno.build.os !== "windows";
  return new DshSource({
    login,
    save: (login) => store.commit({ kind: "dsh", value: { ...login, flags } }),
    usualOrigin: command ? undefined : usualOrigin,
    launcher: canLaunch ? new Launcher({ ...options, env, command: () => commandLine(command, env) }) : undefined,
    onlyWaits: address !== undefined,
    clock,
    log,
  });
}

export function hasWebSubcommand(command: string): boolean {
  return /(^|[\s=])web(\s|$)/.test(command);
}

export function isDshOnPath(env: Record<string, string>): boolean {
  return spawnSync("/bin/sh", ["-c", "command -v dsh"], { env }).status === 0;
}

/**
 * The shell command that starts DSH. It names no port, so DSH takes its usual one. A `dsh web` that the user starts
 * later then fails, instead of running on the same DSH home, which would corrupt it.
 */
function commandLine(command: string | undefined, env: Record<string, string>): string {
  if (command) return hasWebSubcommand(command) ? command : `${command} ${WEB_ARGUMENTS}`;
  if (!isDshOnPath(env)) throw new Obstacle(NO_DSH);
  return `dsh ${WEB_ARGUMENTS}`;
}
