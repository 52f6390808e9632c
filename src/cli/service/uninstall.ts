// `bridge service uninstall`: stops the service and removes its file, but keeps the data directory.
import { existsSync } from "node:fs";
import { serviceManager } from "./platform.ts";

export async function uninstall(): Promise<void> {
  const manager = serviceManager();
  // A service goes on running if its file is deleted by hand.
  if (!existsSync(manager.path) && !(await manager.state()).pid) return console.log("No service is installed.");
  const unavailableReason = await manager.unavailableReason();
  if (unavailableReason) throw new Error(`${unavailableReason} Or delete ${manager.path}.`);
  await manager.remove();
  console.log(
    `Stopped the service and removed ${manager.path}.\n` +
      "The data directory is kept, and a DSH that the bridge started goes on running.",
  );
}
