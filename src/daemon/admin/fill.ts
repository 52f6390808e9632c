// The part of `bridge status` that says how full each store is, and which of them the owner should look at.
import { statfsSync } from "node:fs";
import { MIB } from "../../runtime/bytes.ts";
import { V1 } from "../../store/audit/audit.ts";
import { grantsFill } from "../../store/audit/grants_fill.ts";
import type { DeviceFill, Fill } from "./api.ts";

const FILLING_UP_SHARE = 0.8;
/** A large disk that is nearly full by its share still has room for years of the bridge's data. */
const AMPLE_DISK_BYTES = 1024 * MIB;

export function fillOf<T extends { used: number; limit: number }>(amounts: T): T & Fill {
  return { ...amounts, fillingUp: amounts.used >= FILLING_UP_SHARE * amounts.limit };
}

/** Only devices that can still allow something count. Null if the audit's folder cannot be read. */
export function auditFill(dataDir: string, pairedIds: string[], now: number): DeviceFill | null {
  try {
    return fillOf(grantsFill(dataDir, [...pairedIds, V1.deviceId], now));
  } catch {
    return null;
  }
}

/** In bytes, less those that only root may use. Null if the file system does not tell. */
export async function diskFill(dataDir: string): Promise<Fill | null> {
  const disk = await Promise.try(() => statfsSync(dataDir)).catch(() => undefined);
  if (!disk?.blocks) return null;
  // Blocks are counted in `frsize`, which on macOS and in some virtual machines is far below `bsize`.
  const blockBytes = (disk as { frsize?: number }).frsize || disk.bsize;
  const [used, free] = [(disk.blocks - disk.bfree) * blockBytes, disk.bavail * blockBytes];
  const fill = fillOf({ used, limit: used + free });
  return { ...fill, fillingUp: fill.fillingUp && free < AMPLE_DISK_BYTES };
}
