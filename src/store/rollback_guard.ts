// SQLite takes a log that is cut off, or a database that is replaced by an older copy, for the whole truth. So a small
// file beside them says how far the store has come. It is written after each commit, and so is never ahead.
import { closeSync, constants, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { writeTextAt } from "../runtime/workarounds/write_at.ts";

const NONE = "0".repeat(20);
const CONTENT = /^([\da-f]{20}) ([\da-f]{20})\n/;

/** What the store lacks, by the witness. `unknown` means that there is none to ask. */
type Loss = "nothing" | "unknown" | "some" | "vital";

export function rollbackGuardPath(dataDir: string): string {
  return join(dataDir, "witness");
}

export class RollbackGuard {
  readonly #fd: number;
  /** The versionstamps of the last commit, and of the last vital one. */
  #seen: { last: string; vital: string } | undefined;

  constructor(dataDir: string) {
    this.#fd = openSync(rollbackGuardPath(dataDir), constants.O_RDWR | constants.O_CREAT, 0o600);
    const [, last, vital] = CONTENT.exec(readFileSync(this.#fd, "latin1")) ?? [];
    this.#seen = last && vital ? { last, vital } : undefined;
  }

  /** `versionstamp` is that of the store's last commit, and null if it has had none with a witness. */
  lossOf(versionstamp: string | null): Loss {
    if (!this.#seen) return versionstamp === null ? "nothing" : "unknown";
    const stamp = versionstamp ?? NONE;
    return stamp < this.#seen.vital ? "vital" : stamp < this.#seen.last ? "some" : "nothing";
  }

  get isBlank(): boolean {
    return !this.#seen;
  }

  /**
   * In place and unsynced: a witness that lags only notices less. The first commit that it sees is vital, since it
   * stands for all before it.
   */
  record(last: string, isCritical: boolean): void {
    this.#seen = { last, vital: isCritical ? last : this.#seen?.vital ?? last };
    try {
      writeTextAt(this.#fd, `${last} ${this.#seen.vital}\n`, 0);
    } catch { /* The commit itself has succeeded. */ }
  }

  close(): void {
    closeSync(this.#fd);
  }
}
