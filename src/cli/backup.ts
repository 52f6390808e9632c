// `bridge backup` and `bridge restore`, which move a bridge's identity and pairings to another computer in one file.
import { existsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { withAccess } from "../daemon/admin/client.ts";
import { fingerprintOf } from "../net/certificates/fingerprint.ts";
import { MIB } from "../runtime/bytes.ts";
import { systemClock } from "../runtime/clock.ts";
import { readSmallFile, writePrivately } from "../runtime/files.ts";
import { createLog } from "../runtime/log.ts";
import { Audit } from "../store/audit/audit.ts";
import { type Backup, backupOf, parseBackup, restoreStore, startsLikeBackup } from "../store/backup.ts";
import { ownDataDir } from "../store/data_dir.ts";
import { parseRecord, type Row } from "../store/records.ts";
import { Store, storePath } from "../store/store.ts";

/** A full journal takes 15 MB. */
const MAX_BACKUP_BYTES = 32 * MIB;

interface Flags {
  dataDir: string;
  json?: boolean;
  force?: boolean;
}

export async function backup(file: string, { dataDir, json }: Flags): Promise<void> {
  const found = statSync(file, { throwIfNoEntry: false });
  if (found && !(found.isFile() && (found.size === 0 || startsLikeBackup(await readSmallFile(file, "the file"))))) {
    throw new Error(`${file} exists, and is not an earlier backup. Name a new file.`);
  }
  if (!existsSync(dirname(file))) throw new Error(`There is no folder ${dirname(file)}.`);
  const made = backupOf(await withAccess(dataDir, (admin) => admin.rows()), Date.now());
  writePrivately(file, `${JSON.stringify(made)}\n`);
  const summary = summaryOf(made);
  if (json) return console.log(JSON.stringify({ file, ...summary }));
  console.log(`Wrote ${file}, with ${contents(summary)}.\nIt holds the bridge's private key, so keep it private.`);
}

export async function restore(file: string, { dataDir, json, force }: Flags): Promise<void> {
  const found = parseBackup(await readSmallFile(file, "the backup", MAX_BACKUP_BYTES), file);
  using _lock = await ownDataDir(dataDir);
  const present = existsSync(storePath(dataDir)) ? await rowsIn(dataDir).catch((error: Error) => error) : [];
  if (!force && (present instanceof Error || devicesIn(present).length > 0)) {
    const has = present instanceof Error ? "a store that this bridge cannot open" : "paired devices of its own";
    throw new Error(`${dataDir} has ${has}. --force restores over that, and keeps a copy of it.`);
  }
  // A backup has no login to DSH, since that belongs to one computer. Keep the login that this store has.
  const login = present instanceof Error ? [] : present.filter(([kind]) => kind === "dsh");
  const replaced = await restoreStore(dataDir, found, login);
  await recordRestore(dataDir, found);
  const summary = summaryOf(found);
  if (json) return console.log(JSON.stringify({ dataDir, ...summary, replaced: replaced ?? null }));
  console.log(`Restored ${contents(summary)}, as of ${new Date(found.createdAt).toLocaleString()}.`);
  if (replaced) console.log(`What was there before is in ${replaced}.`);
  console.log("Stop the old bridge before you start this one. Revoke again any device that you have revoked since.");
}

/** A restore can bring back a device whose last entry in the audit is its revocation. */
async function recordRestore(dataDir: string, { createdAt }: Backup): Promise<void> {
  const audit = new Audit({ dataDir, clock: systemClock, log: createLog((line) => console.error(line)) });
  const detail = `the backup of ${new Date(createdAt).toISOString()}`;
  audit.begin({ route: "owner" }, { kind: "access", action: "restore", detail, isNeverBlocked: true }).settle("done");
  await audit.close();
}

async function rowsIn(dataDir: string): Promise<Row[]> {
  const store = await Store.open(dataDir);
  return await store.rows().finally(() => store.close());
}

function devicesIn(rows: Row[]): Row[] {
  return rows.filter(([kind, , value]) => kind === "device" && !(value as { revokedAt?: number })?.revokedAt);
}

function summaryOf({ createdAt, records }: Backup) {
  const { cert } = parseRecord("tls", records.find(([kind]) => kind === "tls")?.[2]);
  const sends = records.filter(([kind]) => kind === "send").length;
  return { createdAt, tlsFingerprint: fingerprintOf(cert), devices: devicesIn(records).length, sends };
}

function contents({ devices, sends }: { devices: number; sends: number }): string {
  const count = (n: number, noun: string) => `${n} ${noun}${n === 1 ? "" : "s"}`;
  return `the identity, ${count(devices, "paired device")} and a journal of ${count(sends, "prompt")}`;
}
