// `bridge service restart`: stops the service if it runs, starts it, and waits for the bridge to answer.
import { dataDirOf, requireInstalled } from "./installed.ts";
import { serviceManager } from "./platform.ts";
import { refuseOtherBridge, waitUntilStarted } from "./started.ts";

export async function restart(flags: { dataDir: string }): Promise<void> {
  const manager = serviceManager();
  await requireInstalled(manager);
  const dataDir = dataDirOf(manager) ?? flags.dataDir;
  await refuseOtherBridge(manager, dataDir);
  await manager.restart();
  await waitUntilStarted(manager, dataDir);
}
