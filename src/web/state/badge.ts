// The number on the app's icon: the asks that wait on all computers. The page and each computer's service worker know
// only their part of it, so the parts are stored.
import { getMany, keys, set } from "idb-keyval";
import { idsWith, storedKey } from "./computer_ids.ts";

/** The key of a computer's count. It is undefined if this device may not answer asks there. */
export const WAITING = "waiting";

export async function setWaiting(computerId: string, count: number | undefined): Promise<void> {
  await set(storedKey(computerId, WAITING), count);
  await showBadge();
}

export async function showBadge(): Promise<void> {
  const counts = await getMany<number | undefined>(idsWith(WAITING, await keys()).map((id) => storedKey(id, WAITING)));
  await navigator.setAppBadge?.(counts.reduce((sum: number, count = 0) => sum + count, 0));
}
