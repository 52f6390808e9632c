// `Records` is the interface to all that a relay remembers: tokens, labels, desktops, pairing codes, its certificate,
// rate limits and the audit. `StoredRecords` implements it for a single node, on the local store. A cluster uses
// `../cluster/records.ts`.
import type { EventEmitter } from "node:events";
import { type Rate, RateLimit } from "../../net/rate_limit.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Retry } from "../../runtime/retry.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import type { Stored } from "../../store/records.ts";
import { NotStoredError } from "../../store/not_stored.ts";
import type { Store, Write } from "../../store/store.ts";
import { V1Error } from "../wire.ts";

export const KINDS = ["phone", "connector", "desktop", "code", "label", "site", "acme"] as const;
export type Kind = typeof KINDS[number];
export type AuditRow = Stored<"audit">;

/** What the records tell the rest of a node. */
export type RecordEvents = EventEmitter<{
  /** Emitted on every node, whichever node deleted the record. */
  deleted: [kind: Kind, id: string];
  /** The records are out of reach, and deletions will be missed until `recovered`. */
  outage: [];
  recovered: [];
}>;

/** Returns the record to keep, or undefined for none. It may be called more than once. */
export type Change<K extends Kind> = (old: Stored<K> | undefined) => Stored<K> | undefined;

/** Counts one request for a key, and returns how many milliseconds the caller should wait, or 0. */
export type Limit = (key: string) => Promise<number>;
/** Looks up a phone by its token's hash, and counts one request for the phone if it exists. */
export type PhoneLimit = (tokenHash: string) => Promise<{ holder: Stored<"phone"> | undefined; waitMs: number }>;

export const UNAVAILABLE = new V1Error("relay_unavailable", "The relay cannot use its Redis. Try again shortly");

/** During an outage everything fails with {@link UNAVAILABLE}. */
export interface Records {
  get<K extends Kind>(kind: K, id: string): Promise<Stored<K> | undefined>;
  list<K extends Kind>(kind: K): Promise<ReadonlyMap<string, Stored<K>>>;
  count(kind: Kind): Promise<number>;
  /** Atomic, and stored when it resolves. Returns the record as it was. A deletion emits `deleted`. */
  update<K extends Kind>(kind: K, id: string, change: Change<K>): Promise<Stored<K> | undefined>;
  rateLimit(name: string, rate: Rate): Limit;
  /** Checks the token and the rate limit in one step, because every op waits for both. */
  phoneLimit(rate: Rate): PhoneLimit;
  addAudit(rows: AuditRow[]): Promise<void>;
  /** Newest first. */
  recentAudit(limit: number): Promise<AuditRow[]>;
  pruneAudit(keep: { since: number; rows: number }): Promise<void>;
}

/** Writes in one commit, within Deno KV's limit. */
const BATCH = 500;

/** Deleting one of these takes access away, which no failing disk may prevent. */
const REVOCABLE: Kind[] = ["phone", "connector", "label", "desktop"];

/**
 * No other process writes to the store, so reads come from a copy in memory. A revocation that cannot be written holds
 * in that copy, and is tried again until it is stored.
 */
export class StoredRecords implements Records {
  readonly #store: Store;
  readonly #context: { clock: Clock; recordEvents: RecordEvents };
  readonly #kinds: { [K in Kind]: Map<string, Stored<K>> };
  readonly #updates = new SerialQueue();
  readonly #retry: Retry;
  /** The deletions that hold only in memory, by kind and id. */
  readonly #unsaved = new Map<string, Write>();
  #serial: number;

  private constructor(
    store: Store,
    context: { clock: Clock; recordEvents: RecordEvents },
    loaded: { kinds: object; serial: number },
  ) {
    this.#store = store;
    this.#context = context;
    this.#kinds = loaded.kinds as { [K in Kind]: Map<string, Stored<K>> };
    this.#serial = loaded.serial;
    this.#retry = new Retry(context.clock, () => this.#updates.run(() => this.#saveDeletions()));
  }

  static async load(store: Store, context: { clock: Clock; recordEvents: RecordEvents }): Promise<StoredRecords> {
    const kinds = Object.fromEntries(await Promise.all(KINDS.map(async (kind) => [kind, await store.list(kind)])));
    const [last = 0] = (await store.list("audit", { limit: 1, reverse: true })).keys();
    return new StoredRecords(store, context, { kinds, serial: Number(last) });
  }

  get<K extends Kind>(kind: K, id: string): Promise<Stored<K> | undefined> {
    return Promise.resolve(this.#kinds[kind].get(id));
  }

  list<K extends Kind>(kind: K): Promise<ReadonlyMap<string, Stored<K>>> {
    return Promise.resolve(this.#kinds[kind]);
  }

  count(kind: Kind): Promise<number> {
    return Promise.resolve(this.#kinds[kind].size);
  }

  update<K extends Kind>(kind: K, id: string, change: Change<K>): Promise<Stored<K> | undefined> {
    return this.#updates.run(async () => {
      const records = this.#kinds[kind];
      const old = records.get(id);
      const value = change(old);
      if (value === old) return old;
      const isCritical = ["phone", "connector", "label", "site"].includes(kind) && !(old && value);
      const write = { kind, id, value, isCritical } as Write;
      const isRevocation = value === undefined && REVOCABLE.includes(kind);
      if (isRevocation) this.#unsaved.set(`${kind} ${id}`, write);
      // Earlier deletions go first, or one of them could later delete what this writes.
      else await this.#saveDeletions().then(() => this.#store.commit(write));
      if (value !== undefined) records.set(id, value);
      else if (records.delete(id)) this.#context.recordEvents.emit("deleted", kind, id);
      if (isRevocation) await this.#saveDeletions().catch((error) => Promise.reject(new NotStoredError(error)));
      return old;
    });
  }

  /** Waits for the updates in progress, and makes a last attempt at the revocations that are not stored. */
  close(): Promise<void> {
    this.#retry.stop();
    return this.#updates.run(() => this.#saveDeletions());
  }

  rateLimit(_name: string, rate: Rate): Limit {
    const limit = new RateLimit(this.#context.clock, rate);
    return (key) => Promise.resolve(limit.take(key));
  }

  phoneLimit(rate: Rate): PhoneLimit {
    const limit = new RateLimit(this.#context.clock, rate);
    return (tokenHash) => {
      const holder = this.#kinds.phone.get(tokenHash);
      return Promise.resolve({ holder, waitMs: holder ? limit.take(tokenHash) : 0 });
    };
  }

  async addAudit(rows: AuditRow[]): Promise<void> {
    const writes = rows.map((value): Write => ({ kind: "audit", id: String(++this.#serial).padStart(16, "0"), value }));
    while (writes.length > 0) await this.#store.commit(...writes.splice(0, BATCH));
  }

  async recentAudit(limit: number): Promise<AuditRow[]> {
    return [...(await this.#store.list("audit", { limit, reverse: true })).values()];
  }

  async pruneAudit({ since, rows }: { since: number; rows: number }): Promise<void> {
    for (let full = true; full;) {
      const oldest = await this.#store.list("audit", { limit: BATCH });
      const stale = [...oldest].filter(([serial, { time }]) => time < since || Number(serial) <= this.#serial - rows);
      if (stale.length > 0) await this.#store.commit(...stale.map(([id]): Write => ({ kind: "audit", id })));
      full = stale.length === BATCH;
    }
  }

  async #saveDeletions(): Promise<void> {
    while (this.#unsaved.size > 0) {
      const batch = [...this.#unsaved].slice(0, BATCH);
      await this.#store.commit(...batch.map(([, write]) => write)).catch((error) => {
        this.#retry.schedule();
        throw error;
      });
      for (const [key] of batch) this.#unsaved.delete(key);
    }
  }
}
