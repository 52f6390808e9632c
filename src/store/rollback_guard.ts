// Detects a store that has lost commits. SQLite does not notice if its write-ahead log is truncated, or the database is
// replaced by an older copy, so a small file beside them records the latest commit. The file is written after each
// commit, and so is never ahead of an intact store.
import { closeSync, constants, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { writeTextAt } from "../runtime/workarounds/write_at.ts";

const NONE = "0".repeat(20);
const CONTENT = /^([\da-f]{20}) ([\da-f]{20})\n/;

/** Which commits the store has lost. `unknown` means that the guard's file is missing or unreadable. */
type Loss = "nothing" | "unknown" | "some" | "critical";

export function rollbackGuardPath(dataDir: string): string {
  return join(dataDir, "witness");
}

export class RollbackGuard {
  readonly #fd: number;
  /** The versionstamps of the last commit, and of the last critical commit. */
  #seen: { last: string; critical: string } | undefined;

  constructor(dataDir: string) {
    this.#fd = openSync(rollbackGuardPath(dataDir), constants.O_RDWR | constants.O_CREAT, 0o600);
    const [, last, critical] = CONTENT.exec(readFileSync(this.#fd, "latin1")) ?? [];
    this.#seen = last && critical ? { last, critical } : undefined;
  }

  /** `versionstamp` is that of the store's last commit, or null if no commit was ever made under a rollback guard. */
  lossOf(versionstamp: string | null): Loss {
    if (!this.#seen) return versionstamp === null ? "nothing" : "unknown";
    const stamp = versionstamp ?? NONE;
    return stamp < this.#seen.critical ? "critical" : stamp < this.#seen.last ? "some" : "nothing";
  }

  get isBlank(): boolean {
    return !this.#seen;
  }

  /**
   * Records a commit. The file is overwritten in place and not synced, since a guard that lags only detects less. The
   * first commit that a blank guard sees counts as critical, since it stands for all the commits before it.
   */
  record(last: string, isCritical: boolean): void {
    this.#seen = { last, critical: isCritical ? last : this.#seen?.critical ?? last };
    try {
      writeTextAt(this.#fd, `${last} ${this.#seen.critical}\n`, 0);
    } catch { /* The commit itself has succeeded. */ }
  }

  close(): void {
    closeSync(this.#fd);
  }
}
