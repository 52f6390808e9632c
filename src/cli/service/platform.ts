// Chooses the service manager for this operating system.
import { launchd } from "./launchd.ts";
import type { ServiceManager } from "./manager.ts";
import { systemd } from "./systemd.ts";

export function serviceManager(): ServiceManager {
  if (Deno.build.os === "darwin") return launchd();
  if (Deno.build.os === "linux") return systemd();
  throw new Error("`bridge service` is for macOS and Linux. Here, have the system run `bridge serve` at login.");
}
