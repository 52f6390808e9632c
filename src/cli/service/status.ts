// `bridge service status`: says whether the service is installed, and whether its bridge runs and answers.
import { existsSync } from "node:fs";
import { table } from "../reports.ts";
import { dataDirOf, requireInstalled } from "./installed.ts";
import { serviceManager } from "./platform.ts";
import { commandOn, statusOf } from "./started.ts";

export async function status(flags: { dataDir: string; json?: boolean }): Promise<void> {
  const manager = serviceManager();
  if (flags.json && !existsSync(manager.path)) console.log(JSON.stringify({ installed: false }));
  await requireInstalled(manager);
  const dataDir = dataDirOf(manager) ?? flags.dataDir;
  const [{ pid = null, isActive, hasFailed }, bridge] = await Promise.all([manager.state(), statusOf(dataDir)]);
  const state = pid ? (bridge?.pid === pid ? "running" : "unresponsive") : hasFailed ? "failed" : "stopped";
  const description = {
    running: `running (pid ${pid}), and serves phones at ${bridge?.url}`,
    unresponsive: `started (pid ${pid}), but the bridge does not answer`,
    failed: `failed, and ${isActive ? "will be started again" : "stays stopped"}`,
    stopped: "stopped",
  }[state];
  console.log(
    flags.json ? JSON.stringify({ installed: true, state, pid, file: manager.path, dataDir }) : table([
      ["Service", description],
      ["File", manager.path],
      ["Data", dataDir],
      ["Log", commandOn(dataDir, "logs")],
      ["Stderr", manager.logCommand],
    ]),
  );
  if (state === "running") return;
  if (bridge && bridge.pid !== pid) {
    throw new Error(`A bridge that is not the service is running on its data directory (pid ${bridge.pid}).`);
  }
  throw new Error("The service is not serving phones. `bridge service restart` starts it afresh.");
}
