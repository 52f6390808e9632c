// Remembers across a restart which sessions have a turn in progress, and which had their last turn fail. Changes are
// saved in the background, so that no turn waits for the disk.
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Store } from "./store.ts";

export async function loadTurns(store: Store, log: Log) {
  async function load(kind: "openTurn" | "heldTurn" | "failedTurn") {
    const times = await store.list(kind);
    function set(id: string, time?: number): void {
      if (times.get(id) === time) return;
      if (time === undefined) times.delete(id);
      else times.set(id, time);
      store.commit({ kind, id, value: time }).catch((error) => log.warn(`Cannot record a turn: ${messageOf(error)}`));
    }
    return { times, set };
  }
  return { open: await load("openTurn"), held: await load("heldTurn"), failed: await load("failedTurn") };
}
