// Measures how close a device is to having its Allows refused for lack of room in the audit.
import { auditDir, auditFiles } from "./entry.ts";
import { keptBytes, roomOf } from "./series.ts";

/** In bytes, of that one of `deviceIds` which has used most. */
export function grantsFill(
  dataDir: string,
  deviceIds: string[],
  now: number,
): { used: number; limit: number; deviceId: string | null } {
  const files = Map.groupBy(auditFiles(auditDir(dataDir)).filter((it) => it.kind === "grants"), (it) => it.deviceId);
  let fullest: { used: number; deviceId: string | null } = { used: 0, deviceId: null };
  for (const deviceId of deviceIds) {
    const used = keptBytes("grants", files.get(deviceId) ?? [], now);
    if (used > fullest.used) fullest = { used, deviceId };
  }
  return { ...fullest, limit: roomOf("grants") };
}
