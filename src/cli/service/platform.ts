// Chooses the service manager for this operating system.
import { launchd } from "./launchd.ts";
import type { ServiceManager } from "./manager.ts";
import { systemd } from "./systemd.ts";

const MANAGERS: Partial<Record<typeof Deno.build.os, () => ServiceManager>> = { darwin: launchd, linux: systemd };

export function hasServiceManager(): boolean {
  return Deno.build.os in MANAGERS;
}

export function serviceManager(): ServiceManager {
  const manager = MANAGERS[Deno.build.os]?.();
  if (manager) return manager;
  throw new Error("`bridge service` is for macOS and Linux. Here, have the system run `bridge serve` at login.");
}
