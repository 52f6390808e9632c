// The file in which launchd collects the service's stderr. launchd never shortens it, so the bridge does.
import { fstatSync, statSync, truncateSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { MAX_LOG_BYTES } from "../../runtime/log.ts";
import { NAME } from "./manager.ts";

const STDERR = 2;

export function agentLogPath(): string {
  return join(homedir(), "Library/Logs", `${NAME}.log`);
}

/**
 * Empties the file if it is this process's stderr and has grown too large. Renaming would not help, since launchd
 * opened it for as long as the process lives. The log in the data directory still has the latest lines.
 */
export function boundAgentLog(): void {
  const { size, dev, ino } = fstatSync(STDERR);
  if (size < MAX_LOG_BYTES) return;
  const log = statSync(agentLogPath(), { throwIfNoEntry: false });
  if (log?.dev === dev && log.ino === ino) truncateSync(agentLogPath());
}
