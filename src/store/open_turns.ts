import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Store } from "./store.ts";

/** The `openTurn` records. Writes go behind, so that no turn waits for the disk. */
export async function loadOpenTurns(store: Store, log: Log) {
  const startedAt = await store.list("openTurn");
  function set(id: string, time?: number): void {
    if (startedAt.get(id) === time) return;
    if (time === undefined) startedAt.delete(id);
    else startedAt.set(id, time);
    store.commit({ kind: "openTurn", id, value: time }).catch((error) => {
      log.warn(`Cannot record a turn: ${messageOf(error)}`);
    });
  }
  return { startedAt, set };
}
