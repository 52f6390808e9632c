// The store: everything that a bridge or a standalone relay keeps across restarts, as typed records in Deno KV. Whoever
// opens it must hold the data directory's lock.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { SerialQueue } from "../runtime/serial_queue.ts";
import { messageOf } from "../runtime/text.ts";
import { checkKvPages } from "../runtime/workarounds/kv_pages.ts";
import { lockPath } from "./data_dir.ts";
import { RESTORE_ADVICE, unreadable, unwritable, writeTemporaryStore } from "./database.ts";
import { FORMAT_VERSION, type Kind, parseRecord, refuseNewer, type Row, type Stored } from "./records.ts";
import { RollbackGuard, rollbackGuardPath } from "./rollback_guard.ts";

/**
 * Sets a record, or deletes it when there is no `value`. `isCritical` marks a write that changes who can connect. A
 * store that is found to have lost such a write refuses to open.
 */
export type Write = {
  [K in Kind]: { kind: K; id?: string; value?: Stored<K> | undefined; isCritical?: boolean };
}[Kind];

/** Set in every commit, so that this key's versionstamp is that of the last commit. The rollback guard checks it. */
const LAST_COMMIT_KEY = ["witnessed", ""];
/** A `copy` record that matches no `copyMark`. Storing it tells the prompt journal that it may lack some sends. */
export const ANOTHER_COPY: Stored<"copy"> = { mark: "", since: 0 };

export function storePath(dataDir: string): string {
  return join(dataDir, "bridge.db");
}

export class Store {
  readonly #kv: Deno.Kv;
  readonly #path: string;
  readonly #rollbackGuard: RollbackGuard;
  readonly #writes = new SerialQueue();

  private constructor(kv: Deno.Kv, path: string, guard: RollbackGuard) {
    this.#kv = kv;
    this.#path = path;
    this.#rollbackGuard = guard;
  }

  /** Creates the store if there is none. One that exists but cannot be read is an error, and is never replaced. */
  static async open(dataDir: string): Promise<Store> {
    const path = storePath(dataDir);
    using parts = new DisposableStack();
    const guard = parts.adopt(new RollbackGuard(dataDir), (guard) => guard.close());
    if (!existsSync(path)) {
      if (existsSync(`${path}-wal`)) throw unreadable(path, "the file is gone but its log is still there");
      if (guard.lossOf(null) === "critical") throw unreadable(path, "the file is gone");
      await Deno.rename(await writeTemporaryStore(path, [["format", "", FORMAT_VERSION]]), path);
    }
    // SQLite would take an empty file for a new database, and discard the log beside it.
    if ((await Deno.stat(path)).size === 0) throw unreadable(path, "the file is empty");
    const opening = Promise.try(checkKvPages, path).then(() => Deno.openKv(path));
    const kv = parts.use(await opening.catch((error) => Promise.reject(unreadable(path, messageOf(error)))));
    const store = new Store(kv, path, guard);
    await store.#checkFormat();
    await store.#checkRollback();
    parts.move();
    return store;
  }

  get<K extends Kind>(kind: K): Promise<Stored<K> | undefined> {
    return this.#read(async () => {
      const { value, versionstamp } = await this.#kv.get([kind, ""]);
      return versionstamp === null ? undefined : parseRecord(kind, value);
    });
  }

  /** In the order of their ids. */
  list<K extends Kind>(kind: K, range?: { limit: number; reverse?: boolean }): Promise<Map<string, Stored<K>>> {
    return this.#read(async () => {
      const entries = await Array.fromAsync(this.#kv.list({ prefix: [kind] }, { batchSize: 500, ...range }));
      return new Map(entries.map(({ key, value }) => [String(key[1]), parseRecord(kind, value)]));
    });
  }

  /** Every record, as of one moment between two commits. */
  rows(): Promise<Row[]> {
    return this.#writes.run(async () => {
      const entries = await this.#read(() => Array.fromAsync(this.#kv.list({ prefix: [] }, { batchSize: 500 })));
      return entries.filter(({ key }) => key[0] !== LAST_COMMIT_KEY[0])
        .map(({ key, value }): Row => [String(key[0]), String(key[1]), value]);
    });
  }

  /**
   * Applies up to 999 writes and 80 KB of keys, all or none, after every earlier commit. Resolves once they are synced
   * to disk.
   */
  commit(...writes: Write[]): Promise<void> {
    return this.#writes.run(async () => {
      const batch = this.#kv.atomic().set(LAST_COMMIT_KEY, true);
      for (const { kind, id = "", value } of writes) {
        if (value === undefined) batch.delete([kind, id]);
        else batch.set([kind, id], value);
      }
      const result = await batch.commit().catch((error) => Promise.reject(unwritable(this.#path, error)));
      if (result.ok) this.#rollbackGuard.record(result.versionstamp, writes.some(({ isCritical }) => isCritical));
    });
  }

  /**
   * A value that changes when the data directory is copied or restored. A restore in place can keep the database's
   * inode, but changes the ctime of the lock file, which is otherwise never written.
   */
  async copyMark(): Promise<string> {
    const [{ ino, birthtime }, lock] = await Promise.all([
      Deno.stat(this.#path),
      Deno.stat(lockPath(dirname(this.#path))),
    ]);
    return [ino, birthtime?.getTime(), lock.ctime?.getTime()].join();
  }

  async close(): Promise<void> {
    await this.#writes.settled();
    this.#kv.close();
    this.#rollbackGuard.close();
  }

  async #checkFormat(): Promise<void> {
    const format = await this.get("format");
    if (format === undefined) throw unreadable(this.#path, "it has no format version");
    refuseNewer(this.#path, format);
  }

  async #checkRollback(): Promise<void> {
    const loss = this.#rollbackGuard.lossOf((await this.#read(() => this.#kv.get(LAST_COMMIT_KEY))).versionstamp);
    if (loss === "critical") {
      const guard = rollbackGuardPath(dirname(this.#path));
      throw new Error(
        `${this.#path} has lost a key, a pairing or a revocation: its log (-wal) is cut off or gone, or it is an ` +
          `older copy. ${RESTORE_ADVICE}, or delete ${guard} to go on with what is left, and then check who is paired.`,
      );
    }
    if (loss !== "nothing") await this.commit({ kind: "copy", value: ANOTHER_COPY });
    else if (this.#rollbackGuard.isBlank) await this.commit();
  }

  #read<T>(read: () => Promise<T>): Promise<T> {
    return read().catch((error) => Promise.reject(unreadable(this.#path, messageOf(error))));
  }
}
