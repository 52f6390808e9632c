// The format of a backup, and restoring a store from one. A backup is a JSON file with a bridge's identity, pairings
// and prompt journal, to carry to another computer.
import { copyFileSync, existsSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import * as z from "zod";
import { parseJson, sha256 } from "../runtime/bytes.ts";
import { messageOf } from "../runtime/text.ts";
import { writeTemporaryStore } from "./database.ts";
import { type Kind, parseRecord, RECORDS, refuseNewer, type Row } from "./records.ts";
import { rollbackGuardPath } from "./rollback_guard.ts";
import { ANOTHER_COPY, storePath } from "./store.ts";

const TYPE = "dsh-bridge-backup";
/** Record kinds that are not backed up: they belong to this computer's DSH or files, or quote its sessions. */
const LEFT_OUT: string[] = ["dsh", "openTurn", "notice", "liveActivity", "copy"] satisfies Kind[];

const Backup = z.object({
  type: z.literal(TYPE),
  createdAt: z.number(),
  /** Of `records` as JSON without spaces, in base64url. */
  sha256: z.string(),
  records: z.array(z.tuple([z.string(), z.string(), z.unknown()])),
});
export type Backup = z.infer<typeof Backup>;

export function backupOf(rows: Row[], createdAt: number): Backup {
  const records = rows.filter(([kind]) => !LEFT_OUT.includes(kind));
  if (!hasIdentity(records)) throw new Error("This data directory has no bridge's identity to back up.");
  return { type: TYPE, createdAt, sha256: sha256(JSON.stringify(records)), records };
}

/** Whether a text begins as a backup does. The rest of it may be missing or damaged. */
export function startsLikeBackup(start: string): boolean {
  return new RegExp(`^\\s*\\{\\s*"type":\\s*"${TYPE}"`).test(start);
}

/** Parses and verifies a backup. `name` is what error messages call the file. */
export function parseBackup(text: string, name: string): Backup {
  const json = parseJson(text);
  const { data: backup } = Backup.safeParse(json);
  if (!backup && !startsLikeBackup(text)) throw new Error(`${name} is not a file that \`bridge backup\` wrote.`);
  if (!backup || backup.sha256 !== sha256(JSON.stringify(backup.records)) || !hasIdentity(backup.records)) {
    throw new Error(`${name} is cut off or has been changed. Copy it again.`);
  }
  refuseNewer(name, parseRecord("format", backup.records.find(([kind]) => kind === "format")?.[2]));
  try {
    for (const [kind, , value] of backup.records) if (Object.hasOwn(RECORDS, kind)) parseRecord(kind as Kind, value);
  } catch (error) {
    throw new Error(`${name} cannot be used: ${messageOf(error)}.`);
  }
  return backup;
}

/**
 * Replaces the store with the backup's records and `extra`. The caller holds the data directory's lock. An existing
 * store is kept in a new folder, whose path is returned.
 */
export async function restoreStore(dataDir: string, { records }: Backup, extra: Row[]): Promise<string | undefined> {
  const path = storePath(dataDir);
  const temporaryPath = await writeTemporaryStore(path, [...records, ...extra, ["copy", "", ANOTHER_COPY]]);
  const old = [path, `${path}-wal`, `${path}-shm`, rollbackGuardPath(dataDir)].filter((file) => existsSync(file));
  const replacedDir = old.some((file) => file.startsWith(path)) ? mkdtempSync(join(dataDir, "replaced-")) : undefined;
  // Copied and not moved, so that no crash leaves the directory without a store.
  if (replacedDir) { for (const file of old) copyFileSync(file, join(replacedDir, basename(file))); }
  for (const file of old) if (file !== path && file !== rollbackGuardPath(dataDir)) rmSync(file);
  renameSync(temporaryPath, path);
  rmSync(rollbackGuardPath(dataDir), { force: true });
  return replacedDir;
}

function hasIdentity(rows: Row[]): boolean {
  return ["format", "tls", "audience"].every((needed) => rows.some(([kind]) => kind === needed));
}
