// The SQLite file that holds a store: making one, and what to say when it fails.
import { existsSync, rmSync } from "node:fs";
import { messageOf } from "../runtime/text.ts";
import type { Row } from "./records.ts";

/** Well within what KV takes in one commit, at its largest value. */
const ROWS_PER_COMMIT = { count: 500, bytes: 500_000 };
/** How SQLite tells of a full disk or of missing rights. Replacing the store would then lose a sound one. */
const NOT_DAMAGE = /disk I\/O error|disk is full|unable to open|readonly|is locked|os error/i;
export const RESTORE = "Restore a backup (for a bridge, with `bridge restore --force FILE`)";

/** Makes a store beside `place`, so that a crash cannot leave half of one there. Returns its path. */
export async function writeTemporaryStore(place: string, rows: Row[]): Promise<string> {
  const path = `${place}.new`;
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
    // Closing moves the log into the file, and says nothing if the disk has no room for that.
    if (existsSync(`${path}-wal`)) throw new Error("the disk is full");
    return path;
  } catch (error) {
    remove();
    throw unwritable(place, error);
  }
}

export function unreadable(path: string, cause: string): Error {
  const advice = NOT_DAMAGE.test(cause)
    ? "Check that its disk is not full, and that this user may write to it."
    : `${RESTORE}, or move the data directory away and pair again.`;
  return new Error(`Cannot read ${path}: ${cause}. ${advice}`);
}

export function unwritable(path: string, cause: unknown): Error {
  return new Error(`${path} cannot be written: ${messageOf(cause)}`, { cause });
}
