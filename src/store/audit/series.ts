// Appends the audit's entries of one kind and one device to their files, and keeps those within that kind's size. Writes
// are synchronous, so a line outlives the process from the moment it is appended. Only syncing is left to a thread.
import { appendFileSync, constants, existsSync, mkdirSync, rmSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import { dirname } from "node:path";
import { KIB, MIB } from "../../runtime/bytes.ts";
import { DAY } from "../../runtime/clock.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { AuditError, type AuditFile, auditFile, auditFiles, unlessMissing } from "./entry.ts";

/** Entries are deleted a file at a time, so a file holds only so many, from only so long a time. */
const FILE_BYTES = 256 * KIB;
export const FILE_SPAN_MS = 7 * DAY;

/**
 * A kind's size is its own, so that cheap actions cannot push out weighty ones. An entry younger than `keptMs` is not
 * deleted to make room: the new one is refused instead.
 *
 * An entry takes 250 to 450 bytes, so a device can allow about 9,000 ordinary commands in a week. If all paired and
 * unpaired devices fill their room, the audit takes about 900 MiB.
 */
const KINDS = {
  /** For all devices together, since none can add to it without a pairing code from the owner. */
  access: { bytes: 2 * MIB, keptMs: 0 },
  /** Allows and changes of the permission mode, which let commands run. */
  grants: { bytes: 4 * MIB, keptMs: 7 * DAY },
  files: { bytes: MIB, keptMs: 0 },
  actions: { bytes: 2 * MIB, keptMs: 0 },
};
export type Kind = keyof typeof KINDS;

export class Series {
  readonly #dir: string;
  readonly #name: { kind: Kind; deviceId: string };
  readonly #syncs = new SerialQueue();
  readonly #unsynced = new Set<string>();
  #nextSync: Promise<void> | undefined;
  #current: AuditFile | undefined;

  constructor(dir: string, name: { kind: Kind; deviceId: string }) {
    this.#dir = dir;
    this.#name = name;
  }

  /**
   * Returns the path of the file that has the line. If older entries had to be deleted, the line of `noteDrop` goes
   * before it. That is given the time up to which they went.
   */
  append(line: string, now: number, noteDrop: (until: number) => string): string {
    const current = this.#current ??= this.#files().at(-1);
    if (current && now - current.startedAt < FILE_SPAN_MS && (sizeOf(current) ?? Infinity) < FILE_BYTES) {
      appendFileSync(current.path, line);
      this.#unsynced.add(current.path);
      return current.path;
    }
    const files = this.#files();
    // The names must rise even if the clock is set back.
    const startedAt = Math.max(now, (files.at(-1)?.startedAt ?? 0) + 1);
    const { excess, until } = this.#excessOf(files, now);
    const file = auditFile(this.#dir, { ...this.#name, startedAt });
    if (!existsSync(this.#dir)) {
      mkdirSync(this.#dir, { mode: 0o700 });
      this.#unsynced.add(dirname(this.#dir));
    }
    try {
      appendFileSync(file.path, (excess.length > 0 ? noteDrop(until) : "") + line, { mode: 0o600 });
    } catch (error) {
      rmSync(file.path, { force: true });
      throw error;
    }
    for (const { path } of excess) rmSync(path, { force: true });
    this.#current = file;
    this.#unsynced.add(file.path).add(this.#dir);
    return file.path;
  }

  /** Adds a line to the file that has its entry, unless that has been deleted since. */
  amend(path: string, line: string): void {
    if (existsSync(path)) appendFileSync(path, line);
  }

  /** Resolves once all entries so far would outlast a power cut. Those that come during one sync share the next. */
  sync(): Promise<void> {
    return this.#nextSync ??= this.#syncs.run(async () => {
      const paths = [...this.#unsynced];
      this.#unsynced.clear();
      this.#nextSync = undefined;
      await Promise.all(paths.map((path) => path.endsWith(".jsonl") ? syncPath(path) : syncFolder(path)));
    });
  }

  settled(): Promise<void> {
    return this.#syncs.settled();
  }

  #files(): AuditFile[] {
    return auditFiles(this.#dir).filter((it) => it.kind === this.#name.kind && it.deviceId === this.#name.deviceId);
  }

  /** The oldest files, which have to go before another is started, and the time at which the last of them ended. */
  #excessOf(files: AuditFile[], now: number): { excess: AuditFile[]; until: number } {
    const { kind } = this.#name;
    let room = roomOf(kind);
    if (keptBytes(kind, files, now) > room) throw new AuditError("share");
    const count = files.findLastIndex((file) => (room -= sizeOf(file) ?? 0) < 0) + 1;
    return { excess: files.slice(0, count), until: files[count]?.startedAt ?? now };
  }
}

/** The most that the files of a series may hold for another to be started. */
export function roomOf(kind: Kind): number {
  return KINDS[kind].bytes - FILE_BYTES;
}

/** How much of one series is too young to be deleted for room. A file counts as in use until the next was started. */
export function keptBytes(kind: Kind, files: AuditFile[], now: number): number {
  const { keptMs } = KINDS[kind];
  const kept = files.filter((_, i) => keptMs > 0 && now - (files[i + 1]?.startedAt ?? now) < keptMs);
  return kept.reduce((sum, file) => sum + (sizeOf(file) ?? 0), 0);
}

function sizeOf({ path }: AuditFile): number | undefined {
  return unlessMissing(() => statSync(path).size);
}

async function syncPath(path: string, flags = constants.O_WRONLY): Promise<void> {
  // A file can be deleted to make room while its sync waits.
  const file = await open(path, flags).catch((error) => error.code === "ENOENT" ? undefined : Promise.reject(error));
  await file?.datasync().finally(() => file.close());
}

/** Makes the names in a folder last. Not every file system can do that. */
function syncFolder(path: string): Promise<void> {
  return syncPath(path, constants.O_RDONLY).catch(() => {});
}
