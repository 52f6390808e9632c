// Prepares the service's store, and brings into it the records of a relay that was run by hand before.
import { existsSync, mkdirSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { ownDataDir } from "../../../store/data_dir.ts";
import { storePath } from "../../../store/store.ts";
import { shellWord } from "../../service/quoting.ts";
import { relayDir, serviceStore } from "../storage.ts";
import { NAME, PATHS } from "./layout.ts";
import { findUser, runTool, serviceUserCan } from "./system.ts";

interface EarlierStores {
  /** The store that becomes the service's. */
  toMove: string | undefined;
  notes: string[];
}

/**
 * Looks for stores that the service would otherwise pass over: in root's default data directory, in that of the user
 * behind sudo, and the service's own until now. `dir` is the store to be, or undefined for Redis.
 */
export async function findEarlierStores(
  dir: string | undefined,
  { rootsDataDir, isChosen }: { rootsDataDir: string; isChosen: boolean },
): Promise<EarlierStores> {
  const sudoer = Deno.env.get("SUDO_USER");
  const home = sudoer && (await findUser(sudoer))?.home;
  const dataDirs = [rootsDataDir, ...home ? [join(home, ".local/share/dsh-bridge")] : []];
  const { dir: serviceDir, redisUrl } = serviceStore();
  // A service that is on Redis already has left its folder behind.
  const found = [...new Set([...dataDirs.map((dataDir) => relayDir({ dataDir })), ...redisUrl ? [] : [serviceDir]])]
    .filter((other) => other !== dir && existsSync(storePath(other)));

  if (dir === undefined || isChosen || existsSync(storePath(dir)) || found.length === 0) {
    const advice = dir === undefined ? " `bridge relay migrate` copies records to Redis." : "";
    return { toMove: undefined, notes: found.map((it) => `The service does not use the records in ${it}.${advice}`) };
  }
  if (found.length > 1) {
    throw new Error(
      `There are relay records in ${found.join(" and in ")}. Rename the folder that the service is not to use.`,
    );
  }
  return { toMove: found[0], notes: [] };
}

/** Makes the folder above `dir`, and throws unless the service's user can reach it. */
export async function assertReachable(dir: string): Promise<void> {
  mkdirSync(dirname(dir), { recursive: true, mode: 0o755 });
  if (await serviceUserCan("enter", dirname(dir))) return;
  const move = existsSync(dir) ? `, after moving ${shellWord(dir)} to ${relayDir(PATHS)}` : "";
  throw new Error(
    `The service's user, ${NAME}, cannot enter ${dirname(dir)}. Leave out --data-dir and --db${move}.`,
  );
}

/** Moves the store, since in a copy that stayed behind, revoked tokens would still be good. */
export async function moveStore(from: string, to: string): Promise<void> {
  using _lock = await ownDataDir(from);
  if (existsSync(to) && readdirSync(to).every((name) => name === "lock")) rmSync(to, { recursive: true });
  // Unlike a rename, `mv` also works between file systems.
  await runTool("mv", "--no-target-directory", realpathSync(from), to);
}

export async function giveStore(dir: string, { uid, gid }: { uid: number; gid: number }): Promise<void> {
  using _lock = await ownDataDir(dir);
  await runTool("chown", "--recursive", "--no-dereference", `${uid}:${gid}`, realpathSync(dir));
}
