// Marks the DSH that a bridge starts, and finds it again by that mark. A pid file could be left behind, or be missing
// after a crash.
import { realpathSync } from "node:fs";
import { sha256 } from "../../runtime/bytes.ts";
import { isDsh, listProcesses } from "./processes.ts";

/** Holds the marker in DSH's environment. */
export const MARKER_VARIABLE = "STARTED_BY_DSH_BRIDGE";

export function markerOf(dataDir: string): string {
  return `dsh-bridge-${sha256(realpathSync(dataDir)).slice(0, 16)}`;
}

/**
 * The process to signal in order to stop the DSH that a bridge on `dataDir` started. That is its supervisor, which has
 * the marker among its arguments, or DSH itself if the supervisor has been killed alone.
 */
export async function findOwnProcess(dataDir: string): Promise<{ pid: number; args: string[] } | undefined> {
  const [marker, processes] = [markerOf(dataDir), await listProcesses()];
  const supervisor = processes.find(({ args }) => args.includes(marker));
  if (supervisor) return supervisor;
  for (const dsh of processes.filter(isDsh)) if ((await dsh.env())?.get(MARKER_VARIABLE) === marker) return dsh;
}
