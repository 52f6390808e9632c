import process from "node:process";
import { type Cancel, type Clock, every, SECOND } from "../clock.ts";

const CHECK_MS = SECOND;
const QUIET_CPU_MS = 20;
const WORTHWHILE_BYTES = 6_000_000;

/**
 * V8 keeps the heap that a start or a burst of work has needed for as long as nothing else happens, which for this
 * process is most of the day. A full collection returns it, and takes some 50 ms, so it waits until `isIdle`.
 */
export function returnMemoryWhen(isIdle: () => boolean, clock: Clock): Cancel {
  let [cpuBefore, heapAfter] = [cpuMs(), 0];
  let collect: ((options: object) => void) | undefined;
  return every(clock, CHECK_MS, async () => {
    const isQuiet = cpuMs() - cpuBefore < QUIET_CPU_MS;
    cpuBefore = cpuMs();
    if (!isQuiet || !isIdle() || Deno.memoryUsage().heapTotal - heapAfter < WORTHWHILE_BYTES) return;
    const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
    v8.setFlagsFromString("--expose-gc");
    collect ??= vm.runInNewContext("gc");
    collect?.({ type: "major", execution: "sync", flavor: "last-resort" });
    heapAfter = Deno.memoryUsage().heapTotal;
  });
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}
