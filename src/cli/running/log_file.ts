// The bridge's log in its data directory, which `serve` writes however it was started, and `bridge logs` reads.
import { Buffer } from "node:buffer";
import { appendFileSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { MAX_LOG_BYTES } from "../../runtime/log.ts";

const OPEN_TO_OTHERS = 0o077;

export function logPaths(dataDir: string): { current: string; older: string } {
  return { current: join(dataDir, "bridge.log"), older: join(dataDir, "bridge.log.1") };
}

/** The file is opened for each line, so it comes back if it is deleted. */
export function appendToLog(dataDir: string, line: string): void {
  // A start can fail before the folder is private. Another user could then have put a link in the log's place.
  if (Deno.build.os !== "windows" && statSync(dataDir).mode & OPEN_TO_OTHERS) return;
  const { current, older } = logPaths(dataDir);
  const text = `${line}\n`;
  const size = statSync(current, { throwIfNoEntry: false })?.size ?? 0;
  if (size + Buffer.byteLength(text) > MAX_LOG_BYTES) renameSync(current, older);
  appendFileSync(current, text, { mode: 0o600 });
}
