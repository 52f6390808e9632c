// `bridge relay service uninstall`: stops the service and removes its files, but keeps the records and their owner.
import { existsSync, rmSync } from "node:fs";
import { unitControl } from "../../service/systemctl.ts";
import { serviceStore } from "../storage.ts";
import { NAME, PATHS } from "./layout.ts";
import { assertLinux, relayUnit } from "./system.ts";

export async function uninstall(): Promise<void> {
  assertLinux();
  const files = [PATHS.unit, PATHS.envFile, PATHS.programDir];
  // A service goes on running if its files are deleted by hand.
  if (!files.some(existsSync) && !(await unitControl("--system", PATHS.unit).state()).pid) {
    return console.log("No relay service is installed.");
  }
  const unit = await relayUnit();
  const { dir, redisUrl } = serviceStore();
  await unit.remove();
  for (const path of files) rmSync(path, { recursive: true, force: true });
  console.log(
    `Stopped the service and removed ${PATHS.unit}.\n` +
      `The records in ${redisUrl ? "Redis" : dir} are kept, and so is the user ${NAME}.`,
  );
}
