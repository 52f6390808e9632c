// Reads files under /proc, and explains why other system files are refused. Deno opens files under /proc, /dev and /sys
// only for a program that has every permission, which the bridge has not.
import { systemPath } from "../programs.ts";

const NOT_CAPABLE = /Requires all access to (".*"), run again with the --allow-all flag/;

/**
 * Reads the files that a shell pattern under /proc matches, by way of `grep`. Gives each file's path with its entries,
 * which in these files end with a NUL.
 */
export async function readProcFiles(pattern: string): Promise<Map<string, string[]>> {
  const args = ["-c", `LC_ALL=C grep -Hazs '' /proc/${pattern}`];
  const { stdout } = await new Deno.Command("/bin/sh", { args, env: { PATH: systemPath() }, stderr: "null" }).output();
  const files = new Map<string, string[]>();
  for (const entry of new TextDecoder().decode(stdout).split("\0")) {
    const [, path, value = ""] = /^(\/proc\/\d+\/\w+):(.*)/s.exec(entry) ?? [];
    if (path) files.getOrInsert(path, []).push(value);
  }
  return files;
}

/** Rewords Deno's error for a system file, which advises a flag that a compiled program does not take. */
export function explainRefusedPath(message: string): string {
  return message.replace(NOT_CAPABLE, "The bridge may not open $1. Use a path outside /dev, /proc and /sys.");
}
