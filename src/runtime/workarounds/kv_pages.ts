// Finds damage in a Deno KV file before it is opened. If KV itself meets a damaged page in its background work, it ends
// the process with a panic, which no code can catch or explain.
import { DatabaseSync } from "node:sqlite";

/** Throws if SQLite finds a damaged page, or cannot read the file. */
export function checkKvPages(path: string): void {
  // Not `using`, which the bundle's minifier drops from a variable that is used once.
  const db = new DatabaseSync(path, { readOnly: true });
  try {
    if (db.prepare("PRAGMA quick_check(1)").get()?.quick_check !== "ok") throw new Error("it is damaged");
  } finally {
    db.close();
  }
}
