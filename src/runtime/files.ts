// Reads small files that the user names, and writes files that only their owner may read.
import { createReadStream, renameSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import { MIB, randomHex } from "./bytes.ts";
import { messageOf } from "./text.ts";

/** Reads a file as text, and stops just past `maxBytes`. `what` describes the file in the error message. */
export function readSmallFile(path: string, what: string, maxBytes = MIB): Promise<string> {
  return text(createReadStream(path, { end: maxBytes })).catch((error) => {
    throw new Error(`Cannot read ${what} ${path}: ${messageOf(error)}`);
  });
}

/** Writes a temporary file and renames it, so that `path` is never half written and never keeps a wider mode. */
export function writePrivately(path: string, text: string): void {
  const temporaryPath = `${path}.${randomHex(4)}.new`;
  try {
    writeFileSync(temporaryPath, text, { mode: 0o600, flag: "wx", flush: true });
    renameSync(temporaryPath, path);
  } catch (error) {
    rmSync(temporaryPath, { force: true });
    throw new Error(`Cannot write ${path}: ${messageOf(error)}`);
  }
}
