// Gives memory back to the system while the process is idle.
//
// V8 keeps the heap that a start or a burst of work has needed for as long as nothing else happens, which for the
// bridge is most of the day. A full collection returns it, but takes some 50 ms, and Deno has no public call for one.
import process from "node:process";
import { type Cancel, type Clock, every, SECOND } from "../clock.ts";

const CHECK_MS = SECOND;
const QUIET_CPU_MS = 20;
const WORTHWHILE_BYTES = 6_000_000;

let gc: ((options: object) => void) | undefined;

export async function collectGarbage(): Promise<void> {
  const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
  v8.setFlagsFromString("--expose-gc");
  gc ??= vm.runInNewContext("gc");
  gc?.({ type: "major", execution: "sync", flavor: "last-resort" });
}

/** Collects whenever the heap has grown, the process has used almost no CPU for a second, and `isIdle`. */
export function collectGarbageWhen(isIdle: () => boolean, clock: Clock): Cancel {
  let [cpuBefore, heapAfter] = [cpuMs(), 0];
  return every(clock, CHECK_MS, async () => {
    const isQuiet = cpuMs() - cpuBefore < QUIET_CPU_MS;
    cpuBefore = cpuMs();
    if (!isQuiet || !isIdle() || Deno.memoryUsage().heapTotal - heapAfter < WORTHWHILE_BYTES) return;
    await collectGarbage();
    heapAfter = Deno.memoryUsage().heapTotal;
  });
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
