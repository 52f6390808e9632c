// `bridge service uninstall`: stops the service and removes its file, but keeps the data directory.
import { existsSync } from "node:fs";
import { mentionOwnDsh } from "../running/own_dsh.ts";
import { dataDirOf } from "./installed.ts";
import { serviceManager } from "./platform.ts";

export async function uninstall(flags: { dataDir: string }): Promise<void> {
  const manager = serviceManager();
  const dataDir = dataDirOf(manager) ?? flags.dataDir;
  // A service goes on running if its file is deleted by hand.
  if (existsSync(manager.path) || (await manager.state()).pid) {
    const unavailableReason = await manager.unavailableReason();
    if (unavailableReason) throw new Error(`${unavailableReason} Or delete ${manager.path}.`);
    await manager.remove();
    console.log(`Stopped the service and removed ${manager.path}.\nThe data directory is kept.`);
  } else console.log("No service is installed.");
  await mentionOwnDsh(dataDir);
}
