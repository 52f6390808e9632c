// Creates the SQLite file in which Deno KV keeps a store, and words the errors for a file that cannot be read or
// written.
import { existsSync, rmSync } from "node:fs";
import { messageOf } from "../runtime/text.ts";
import type { Row } from "./records.ts";

/** Well within KV's limits for one commit, even if the last row is of the largest size that KV allows. */
const ROWS_PER_COMMIT = { count: 500, bytes: 500_000 };
/**
 * SQLite's messages for a full disk or missing permissions. The store is then intact, so the error must not advise
 * replacing it.
 */
const NOT_DAMAGE = /disk I\/O error|disk is full|unable to open|readonly|is locked|os error/i;
export const RESTORE_ADVICE = "Restore a backup (for a bridge, with `bridge restore --force FILE`)";

/**
 * Writes a new store beside `finalPath`, and returns its path for the caller to rename. That way a crash cannot leave
 * half a store at `finalPath`.
 */
export async function writeTemporaryStore(finalPath: string, rows: Row[]): Promise<string> {
  const path = `${finalPath}.new`;
  const remove = () => ["", "-wal", "-shm"].forEach((suffix) => rmSync(path + suffix, { force: true }));
  try {
    remove();
    using kv = await Deno.openKv(path);
    for (let next = 0; next < rows.length;) {
      const batch = kv.atomic();
      let bytes = 0;
      for (const row of rows.slice(next, next + ROWS_PER_COMMIT.count)) {
        if (bytes > ROWS_PER_COMMIT.bytes) break;
        batch.set(row.slice(0, 2) as string[], row[2]);
        bytes += 2 * JSON.stringify(row).length;
        next++;
      }
      await batch.commit();
    }
    kv.close();
    // Closing moves the write-ahead log into the file, and reports no error if the disk has no room for that.
    if (existsSync(`${path}-wal`)) throw new Error("the disk is full");
    return path;
  } catch (error) {
    remove();
    throw unwritable(finalPath, error);
  }
}

export function unreadable(path: string, cause: string): Error {
  const advice = NOT_DAMAGE.test(cause)
    ? "Check that its disk is not full, and that this user may write to it."
    : `${RESTORE_ADVICE}, or move the data directory away and pair again.`;
  return new Error(`Cannot read ${path}: ${cause}. ${advice}`);
}

export function unwritable(path: string, cause: unknown): Error {
  return new Error(`${path} cannot be written: ${messageOf(cause)}`, { cause });
}
