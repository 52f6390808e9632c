// Finds damage in a Deno KV file before it is opened. If KV itself meets a damaged page in its background work, it ends
// the process with a panic, which no code can catch or explain.
import { DatabaseSync } from "node:sqlite";

/** Throws if SQLite finds a damaged page, or cannot read the file. */
export function checkKvPages(path: string): void {
  using db = new DatabaseSync(path, { readOnly: true });
  if (db.prepare("PRAGMA quick_check(1)").get()?.quick_check !== "ok") throw new Error("it is damaged");
}
