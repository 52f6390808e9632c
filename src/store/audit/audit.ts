// Writes the audit: who did what, from which device and by which route. An entry is written before its action begins,
// and its outcome is added afterwards. Whoever writes it must hold the data directory's lock.
//
// An entry is synced before the reply, and for an Allow before DSH is told. An outcome is not synced, so a power cut
// can turn it into `unknown`.
import { rmSync } from "node:fs";
import { type Clock, DAY, HOUR } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { Retry } from "../../runtime/retry.ts";
import { messageOf } from "../../runtime/text.ts";
import {
  type Action,
  type Actor,
  auditDir,
  AuditError,
  auditFiles,
  type Details,
  lineOf,
  type Outcome,
} from "./entry.ts";
import { FILE_SPAN_MS, type Kind, Series } from "./series.ts";

const RETENTION_MS = 90 * DAY;
/** Of the devices that are no longer paired, only so many keep their files: those that were active last. */
const MAX_UNPAIRED = 64;
/** For each series: how many writes wait in memory for room on the disk. */
const MAX_WAITING = 100;
/** Ids start from the clock, so they rise across restarts, and put the entries of one millisecond in order. */
const IDS_PER_MS = 1000;
/** Stands for a device in the name of the files that all devices share. */
const ALL = "all";
/** The relay does not say which phone is calling, so all phones of protocol v1 are this one device. */
export const V1 = { route: "v1", deviceId: "v1", deviceName: "Protocol v1" } satisfies Actor;

export interface AuditedAction extends Action {
  /** Without it, "actions". */
  kind?: Kind;
  /** It goes ahead even if it cannot be recorded now. Its entry is then written as soon as it can be. */
  isNeverBlocked?: boolean;
}

/** An entry whose action is under way. */
export interface OpenEntry {
  /** Resolves once the entry would outlast a power cut. A failure is logged: the entry is written all the same. */
  synced: Promise<void>;
  /** Adds details that are known only now. */
  add(details: Details): void;
  /** Only the first outcome counts. */
  settle(outcome: Outcome): void;
}

export class Audit {
  readonly #dir: string;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #retry: Retry;
  /** By kind and device id. */
  readonly #series = new Map<string, Series>();
  readonly #waiting = new Map<Series, (() => void)[]>();
  #lastId = 0;
  #warnedAt = -Infinity;

  constructor({ dataDir, clock, log }: { dataDir: string; clock: Clock; log: Log }) {
    this.#dir = auditDir(dataDir);
    this.#clock = clock;
    this.#log = log;
    this.#retry = new Retry(clock, () => this.#writeWaiting());
  }

  /** Call it before the action begins. Throws an {@link AuditError} if the action must not. */
  begin(actor: Actor, { kind = "actions", isNeverBlocked, ...action }: AuditedAction): OpenEntry {
    const deviceId = kind !== "access" && actor.deviceId || ALL;
    const series = this.#series.getOrInsertComputed(
      `${kind} ${deviceId}`,
      () => new Series(this.#dir, { kind, deviceId }),
    );
    const time = this.#clock.now();
    const id = this.#lastId = Math.max(this.#lastId + 2, time * IDS_PER_MS);
    const line = lineOf({ id, time, ...actor, ...action });
    const noteDrop = (until: number) => {
      const detail = `${kind} before ${new Date(until).toISOString()}`;
      return lineOf({ id: id - 1, time, ...actor, action: "dropped", detail, outcome: "done" });
    };
    let path: string | undefined;
    const append = () => path = series.append(line, this.#clock.now(), noteDrop);
    if (isNeverBlocked) this.#writeOrWait(series, append);
    else this.#writeOrRefuse(append);
    const amend = (fields: Details & { outcome?: Outcome }) =>
      this.#writeOrWait(series, () => path && series.amend(path, lineOf({ id, ...fields })));
    let isSettled = false;
    return {
      synced: this.#sync(series),
      add: amend,
      settle(outcome) {
        if (!isSettled && outcome !== "unknown") amend({ outcome });
        isSettled = true;
      },
    };
  }

  /** Deletes the files that are too old, and those of all but the last unpaired devices. */
  prune(pairedIds: string[]): void {
    const lasting = new Set([ALL, V1.deviceId, ...pairedIds]);
    try {
      const files = auditFiles(this.#dir);
      const newestFirst = new Set(files.map(({ deviceId }) => deviceId).toReversed());
      const forgotten = new Set([...newestFirst.difference(lasting)].slice(MAX_UNPAIRED));
      for (const { path, deviceId, startedAt } of files) {
        const isOld = this.#clock.now() - startedAt > FILE_SPAN_MS + RETENTION_MS;
        if (isOld || forgotten.has(deviceId)) rmSync(path, { force: true });
      }
    } catch (error) {
      this.#warn(error);
    }
    for (const key of this.#series.keys()) if (!lasting.has(key.slice(key.indexOf(" ") + 1))) this.#series.delete(key);
  }

  async close(): Promise<void> {
    this.#retry.stop();
    await this.#writeWaiting();
    await Promise.all(this.#series.values().map((series) => series.settled()));
  }

  #writeOrRefuse(write: () => void): void {
    try {
      write();
    } catch (error) {
      if (error instanceof AuditError) throw error;
      this.#warn(error);
      throw new AuditError("disk");
    }
  }

  /** Writes keep their order, since an outcome has to follow its entry. */
  #writeOrWait(series: Series, write: () => void): void {
    const waiting = this.#waiting.getOrInsert(series, []);
    if (waiting.length < MAX_WAITING) waiting.push(write);
    this.#writeWaitingOf(series, waiting);
  }

  async #writeWaiting(): Promise<void> {
    await Promise.all([...this.#waiting].map(([series, waiting]) => {
      this.#writeWaitingOf(series, waiting);
      return this.#sync(series);
    }));
  }

  #writeWaitingOf(series: Series, waiting: (() => void)[]): void {
    try {
      for (; waiting.length > 0; waiting.shift()) waiting[0]?.();
      this.#waiting.delete(series);
    } catch (error) {
      this.#warn(error);
      this.#retry.schedule();
    }
  }

  #sync(series: Series): Promise<void> {
    return series.sync().catch((error) => this.#warn(error));
  }

  /** A disk can stay full for days, so at most one failure in an hour is logged. */
  #warn(error: unknown): void {
    if (Math.abs(this.#clock.now() - this.#warnedAt) < HOUR) return;
    this.#warnedAt = this.#clock.now();
    this.#log.warn(`Cannot write the audit: ${messageOf(error)}`);
  }
}
