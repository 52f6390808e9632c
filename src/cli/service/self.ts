// Works out the command that starts this copy of `bridge` again, whether it is a compiled binary, the bundle or source.
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import DENO_FLAGS from "../../../packaging/deno_flags.json" with { type: "json" };

/** The command works from any folder and with any PATH. */
export function selfCommand(): string[] {
  if (Deno.build.standalone) return [Deno.execPath()];
  const file = fileURLToPath(import.meta.url);
  if (!file.endsWith(".ts")) return [Deno.execPath(), "run", ...DENO_FLAGS, file];
  const root = join(file, "../../../..");
  return [Deno.execPath(), "run", "-A", "--config", join(root, "deno.json"), join(root, "main.ts")];
}
