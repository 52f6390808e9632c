// A cluster's `Records`: the relay's tokens, desktops, pairing codes, rate limits and audit, kept in Redis. Every read
// goes to Redis, except for the token checks that `cached_limit.ts` saves.
import { setTimeout as sleep } from "node:timers/promises";
import { MAX_KEYS, type Rate } from "../../net/rate_limit.ts";
import { oneLine } from "../../runtime/text.ts";
import type { Stored } from "../../store/records.ts";
import { RETENTION } from "../server/audit.ts";
import type { RelayContext } from "../server/context.ts";
import type { AuditRow, Change, Kind, Limit, PhoneLimit, Records } from "../server/records.ts";
import { cachedLimit } from "./cached_limit.ts";
import type { Cluster } from "./cluster.ts";
import { MAX_STALE_MS } from "./membership.ts";
import type { Broadcast } from "./scripts.ts";
import { read, readIfAny } from "./stored.ts";

const AUDIT_BATCH = 1000;

type Context = Pick<RelayContext, "recordEvents" | "clock" | "log">;

export class RedisRecords implements Records {
  readonly #cluster: Cluster;
  readonly #context: Context;
  readonly #updates = new Set<Promise<unknown>>();

  constructor(cluster: Cluster, context: Context) {
    this.#cluster = cluster;
    this.#context = context;
  }

  async get<K extends Kind>(kind: K, id: string): Promise<Stored<K> | undefined> {
    return readIfAny(kind, await this.#cluster.run("get", [kind, id]));
  }

  async list<K extends Kind>(kind: K): Promise<ReadonlyMap<string, Stored<K>>> {
    const records = new Map<string, Stored<K>>();
    let cursor = "0";
    do {
      const [next, found] = await this.#cluster.run("scan", [kind, cursor]);
      for (let at = 0; at < found.length; at += 2) {
        const [id = "", json = ""] = found.slice(at, at + 2);
        try {
          records.set(id, read(kind, json));
        } catch {
          // Revoking lists the records, so throwing here would block every revocation until this record was mended.
          this.#context.log.warn(`Leaving out the damaged record ${oneLine(id, 128)} of bridge:${kind}`);
        }
      }
      cursor = next;
    } while (cursor !== "0");
    return records;
  }

  count(kind: Kind): Promise<number> {
    return this.#cluster.run("count", [kind]);
  }

  update<K extends Kind>(kind: K, id: string, change: Change<K>): Promise<Stored<K> | undefined> {
    const update = this.#update(kind, id, change).finally(() => this.#updates.delete(update));
    this.#updates.add(update);
    return update;
  }

  /** Resolves when the updates in progress, which their callers may not be waiting for, have finished. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#updates);
  }

  async #update<K extends Kind>(kind: K, id: string, change: Change<K>): Promise<Stored<K> | undefined> {
    const deleted = JSON.stringify({ type: "deleted", kind, id } satisfies Broadcast);
    while (true) {
      const json = await this.#cluster.run("get", [kind, id]);
      const old = readIfAny(kind, json);
      const value = change(old);
      if (value === old) return old;
      if (!await this.#cluster.run("swap", [kind, id, json ?? "", value ? JSON.stringify(value) : "", deleted])) {
        continue;
      }
      // A node that is cut off from Redis misses the revocation, and spends the phone's cached allowance for up to this
      // long. The revocation is reported as done only after that.
      if (kind === "phone" && !value) await sleep(MAX_STALE_MS);
      return old;
    }
  }

  rateLimit(name: string, { count, windowMs }: Rate): Limit {
    const prefix = name.replaceAll(" ", "-");
    return (key) => this.#cluster.run("take", [prefix, key, this.#context.clock.now(), count, windowMs, MAX_KEYS]);
  }

  phoneLimit(rate: Rate): PhoneLimit {
    return cachedLimit(this.#cluster, rate, this.#context);
  }

  async addAudit(rows: AuditRow[]): Promise<void> {
    const texts = rows.map((row) => JSON.stringify(row));
    while (texts.length > 0) await this.#cluster.run("addAudit", [RETENTION.rows, ...texts.splice(0, AUDIT_BATCH)]);
  }

  async recentAudit(limit: number): Promise<AuditRow[]> {
    return (await this.#cluster.run("recentAudit", [Math.min(limit, RETENTION.rows)])).map((json) =>
      read("audit", json)
    );
  }

  async pruneAudit({ since, rows }: { since: number; rows: number }): Promise<void> {
    await this.#cluster.run("pruneAudit", [since, rows]);
  }
}
