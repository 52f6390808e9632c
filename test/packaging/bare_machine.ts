// What a new user has: an empty folder, home and Deno cache, and no `deno` on PATH.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { NO_PROVIDER, tempDir } from "../../testkit/bridge/cli.ts";
import { start } from "../../testkit/system/process.ts";
import { findProgram } from "../../testkit/system/programs.ts";

const SYSTEM_FOLDERS = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

/** `programs` are put on its PATH, wherever this machine keeps them. */
export function bareMachine(...programs) {
  const root = tempDir();
  const [cwd, home, cache, bin] = ["cwd", "home", "cache", "bin"].map((name) => join(root.path, name));
  for (const folder of [cwd, home, cache, bin]) mkdirSync(folder);
  for (const name of programs) symlinkSync(findProgram(name), join(bin, name));
  const PATH = [bin, ...SYSTEM_FOLDERS.filter((folder) => !existsSync(join(folder, "deno")))].join(delimiter);
  const env = { PATH, HOME: home, DENO_DIR: cache, BRIDGE_APNS_URL: NO_PROVIDER, BRIDGE_PUSH_RELAY_URL: NO_PROVIDER };
  return {
    ...root,
    cwd,
    home,
    bin,
    env,
    start: (program, args, options) =>
      start(program, args, { cwd, ...options, clearEnv: true, env: { ...env, ...options?.env } }),
  };
}
