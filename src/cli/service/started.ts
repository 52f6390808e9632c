// Waits for the service's bridge to answer, and tells the user where it serves and where its log is.
import type { Status } from "../../daemon/admin/api.ts";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { dataDirFlag } from "../flags.ts";
import { poll } from "../poll.ts";
import type { ServiceManager } from "./manager.ts";
import { shellWord } from "./quoting.ts";

/** Long, since a start may wait for DSH and for a tunnel. A bridge that exits is noticed at once. */
const START_WAIT_MS = 60 * SECOND;
/** A service that has hung must not hold up its replacement. */
const ANSWER_WAIT_MS = 5 * SECOND;

/** Undefined if no bridge answers. */
export function statusOf(dataDir: string): Promise<Status | undefined> {
  return within(systemClock, ANSWER_WAIT_MS, runningAdmin(dataDir).status().catch(() => undefined));
}

/** Throws if a bridge that the manager has not started is in the way. Returns the pid of the service, if it runs. */
export async function refuseOtherBridge(manager: ServiceManager, dataDir: string): Promise<number | undefined> {
  const running = await statusOf(dataDir);
  const { pid } = await manager.state();
  if (!running || running.pid === pid) return pid;
  throw new Error(
    `A bridge that is not the service is running on ${dataDir} (pid ${running.pid}). ` +
      `Stop it first, with \`${commandOn(dataDir, "stop")}\`.`,
  );
}

export async function waitUntilStarted(manager: ServiceManager, dataDir: string): Promise<Status> {
  const outcome = await poll(START_WAIT_MS, async () => await statusOf(dataDir) ?? (await manager.state()).hasExited);
  if (typeof outcome !== "object") {
    throw new Error(
      `The service is installed, but the bridge ${outcome ? "exited" : "has not answered"}. ` +
        `\`${manager.logCommand}\` shows why. Install it again with other flags, or run \`bridge service uninstall\`.`,
    );
  }
  console.log(`The bridge is running (pid ${outcome.pid}), and serves phones at ${outcome.url}.`);
  console.log(`Its log: ${commandOn(dataDir, "logs")}`);
  return outcome;
}

/** A command line for the user to type, with `--data-dir` if it needs that. */
export function commandOn(dataDir: string, command: string): string {
  const isDefault = dataDir === dataDirFlag().defaultValue && !Deno.env.has("BRIDGE_DATA_DIR");
  return `bridge ${command}${isDefault ? "" : ` --data-dir ${shellWord(dataDir)}`}`;
}
