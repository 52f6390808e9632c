import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../runtime/text.ts";
import { lockPath } from "./data_dir.ts";
import { FORMAT_VERSION, type Kind, parseRecord, type Stored } from "./records.ts";

/** Sets a record, or deletes it when there is no `value`. */
export type Write = { [K in Kind]: { kind: K; id?: string; value?: Stored<K> | undefined } }[Kind];

export function storePath(dataDir: string): string {
  return join(dataDir, "bridge.db");
}

/** Typed records in Deno KV. The caller holds the data directory's lock. */
export class Store {
  readonly #kv: Deno.Kv;
  readonly #path: string;
  #writes: Promise<unknown> = Promise.resolve();

  private constructor(kv: Deno.Kv, path: string) {
    this.#kv = kv;
    this.#path = path;
  }

  /** Creates the store if there is none. One that exists but cannot be read is an error, and is never replaced. */
  static async open(dataDir: string): Promise<Store> {
    const path = storePath(dataDir);
    if (!existsSync(path)) await create(path);
    // SQLite would take an empty file for a new database, and discard the log beside it.
    if ((await Deno.stat(path)).size === 0) throw unreadable(path, "the file is empty");
    const kv = await Deno.openKv(path).catch((error) => Promise.reject(unreadable(path, messageOf(error))));
    const store = new Store(kv, path);
    try {
      const format = await store.get("format");
      if (format === undefined) throw unreadable(path, "it has no format version");
      if (format > FORMAT_VERSION) {
        throw new Error(
          `${path} has format ${format}, from a newer bridge; this one reads ${FORMAT_VERSION}. Upgrade.`,
        );
      }
      return store;
    } catch (error) {
      kv.close();
      throw error;
    }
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

  /** Applies up to 1,000 writes and 80 KB of keys, all or none, after every earlier commit. Resolves once they are synced to disk. */
  commit(...writes: Write[]): Promise<void> {
    const done = this.#writes.then(async () => {
      const batch = this.#kv.atomic();
      for (const { kind, id = "", value } of writes) {
        if (value === undefined) batch.delete([kind, id]);
        else batch.set([kind, id], value);
      }
      await batch.commit();
    });
    this.#writes = done.catch(() => {});
    return done;
  }

  /** Changes when the data directory is copied or restored. The lock is never written, so its ctime shows a restore in place. */
  async copyMark(): Promise<string> {
    const [{ ino, birthtime }, lock] = await Promise.all([
      Deno.stat(this.#path),
      Deno.stat(lockPath(dirname(this.#path))),
    ]);
    return [ino, birthtime?.getTime(), lock.ctime?.getTime()].join();
  }

  async close(): Promise<void> {
    await this.#writes;
    this.#kv.close();
  }

  #read<T>(read: () => Promise<T>): Promise<T> {
    return read().catch((error) => Promise.reject(unreadable(this.#path, messageOf(error))));
  }
}

/** Built under another name, so that a crash cannot leave a store that has no format version. */
async function create(path: string): Promise<void> {
  if (existsSync(`${path}-wal`)) throw unreadable(path, "the file is gone but its log is still there");
  const kv = await Deno.openKv(`${path}.new`);
  await kv.set(["format", ""], FORMAT_VERSION).finally(() => kv.close());
  await Deno.rename(`${path}.new`, path);
}

function unreadable(path: string, cause: string): Error {
  return new Error(
    `Cannot read ${path}: ${cause}. Restore it from a backup, or move the data directory away and pair again.`,
  );
}
