// What another process uses, as the kernel counts it.
import { readFileSync } from "node:fs";
import { start } from "../testkit/system/process.ts";

/** The unit of /proc, whatever the kernel's own tick is. */
const TICK_MS = 10;

export async function residentBytes(pid) {
  return Number(await ps(pid, "rss")) * 1024;
}

/** The most that it has had so far. Only Linux keeps this. */
export function peakResidentBytes(pid) {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) * 1024;
}

/** User and system time of all threads, to 10 ms. */
export async function cpuMs(pid) {
  if (Deno.build.os !== "linux") {
    return (await ps(pid, "time")).split(":").reduce((seconds, part) => seconds * 60 + Number(part), 0) * 1000;
  }
  // Linux's ps rounds to seconds.
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ").slice(11);
  return (Number(user) + Number(system)) * TICK_MS;
}

async function ps(pid, field) {
  return (await start("ps", ["-o", `${field}=`, "-p", String(pid)]).exited).stdout;
}
