// Finds the installed service, and reads from its file which data directory it uses.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import type { ServiceManager } from "./manager.ts";
import { hasServiceManager, serviceManager } from "./platform.ts";

const DATA_DIR_FLAG = "--data-dir=";

/** Undefined if there is no file, or the flag has been edited out of it. */
export function dataDirOf(manager: ServiceManager): string | undefined {
  if (!existsSync(manager.path)) return undefined;
  return manager.argvIn(readFileSync(manager.path, "utf8")).findLast((word) => word.startsWith(DATA_DIR_FLAG))
    ?.slice(DATA_DIR_FLAG.length);
}

/** The manager of the service, if one is installed that uses `dataDir`. */
export function serviceOn(dataDir: string): ServiceManager | undefined {
  if (!hasServiceManager()) return undefined;
  const manager = serviceManager();
  const used = dataDirOf(manager);
  const real = (path: string) => existsSync(path) ? realpathSync(path) : path;
  return used !== undefined && real(used) === real(dataDir) ? manager : undefined;
}

/** Throws, with what to do, unless a service is installed and its manager can be reached. */
export async function requireInstalled(manager: ServiceManager): Promise<void> {
  if (!existsSync(manager.path)) throw new Error("No service is installed. `bridge service install` installs one.");
  const unavailableReason = await manager.unavailableReason();
  if (unavailableReason) throw new Error(unavailableReason);
}
