// Creates the data directory, keeps it private, and locks it so that only one process uses it at a time.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../runtime/text.ts";

/** The lock is retried, because an admin command or a bridge that is stopping may hold it for a moment. */
const LOCK_TRIES = 20;
const LOCK_RETRY_MS = 100;
const STICKY = 0o1000;

export function lockPath(dir: string): string {
  return join(dir, "lock");
}

/**
 * Creates `dir`, private to its owner, and locks it until the result is disposed. The lock is the kernel's, so it
 * cannot outlive a crash. `adviceIfLocked` is added to the error if another process holds the lock.
 */
export async function ownDataDir(dir: string, adviceIfLocked = ""): Promise<Disposable> {
  using locks = new DisposableStack();
  const { file, folder } = await openLocks(dir, locks).catch((error) => {
    throw new Error(`Cannot use the data directory ${dir}: ${messageOf(error)}`);
  });
  for (let tries = 0; tries < LOCK_TRIES; tries++) {
    // People delete lock files that they think are stale, so the folder is locked too. NFS cannot lock a folder, so an
    // error from that lock is ignored.
    if (await file.tryLock(true) && await folder?.tryLock(true).catch(() => true) !== false) return locks.move();
    await sleep(LOCK_RETRY_MS);
  }
  throw new Error(
    `Another bridge is already using ${dir}. Stop it first, or use another directory. ${adviceIfLocked}`.trim(),
  );
}

/** Whether a process owns `dir`. It tries a shared lock, so two callers do not take each other for an owner. */
export async function isLocked(dir: string): Promise<boolean> {
  for (const path of [lockPath(dir), dir]) {
    // Not `using`: the bundle's minifier inlines a variable that is used once, and the file would stay open and locked.
    const file = await Deno.open(path).catch(() => undefined);
    if (await file?.tryLock(false).catch(() => true).finally(() => file.close()) === false) return true;
  }
  return false;
}

async function openLocks(dir: string, opened: DisposableStack) {
  await Deno.mkdir(dir, { recursive: true, mode: 0o700 });
  if (((await Deno.stat(dir)).mode ?? 0) & STICKY) {
    throw new Error("it is shared by all users, so it cannot be made private. Choose a folder inside it.");
  }
  const isUnix = Deno.build.os !== "windows";
  if (isUnix) await Deno.chmod(dir, 0o700);
  const file = opened.use(await Deno.open(lockPath(dir), { create: true, write: true, mode: 0o600 }));
  return { file, folder: isUnix ? opened.use(await Deno.open(dir)) : undefined };
}
