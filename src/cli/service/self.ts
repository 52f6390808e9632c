// Works out the command that starts this copy of `bridge` again, whether it is a compiled binary, the bundle or source.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import DENO_FLAGS from "../../../packaging/deno_flags.json" with { type: "json" };
import { shellWord } from "./quoting.ts";

/** They keep the process small. V8 takes them only at its start, so every way to start the program has to give them. */
export const HEAP_FLAGS = DENO_FLAGS.filter((flag) => flag.startsWith("--v8-flags"));

/** The command works from any folder and with any PATH. */
export function selfCommand(): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const file = fileURLToPath(import.meta.url);
  if (!runsFromSource()) return [Deno.execPath(), "run", ...DENO_FLAGS, file];
  const root = join(file, "../../../..");
  return [Deno.execPath(), "run", "-A", ...HEAP_FLAGS, "--config", join(root, "deno.json"), join(root, "main.ts")];
}

/**
 * The command as it is typed after `sudo`. The bare name will not do there: sudo's PATH lacks ~/.local/bin, and has
 * iproute2's /usr/sbin/bridge.
 */
export function selfLine(): string {
  return selfCommand().map(shellWord).join(" ");
}

export function runsFromSource(): boolean {
  return !Deno.build.standalone && import.meta.url.endsWith(".ts");
}
