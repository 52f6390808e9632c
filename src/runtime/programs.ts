// Finds an executable on the PATH, as `which` does.
import { delimiter, isAbsolute, join } from "node:path";

const IS_WINDOWS = Deno.build.os === "windows";

/**
 * The PATH on which to look for a tool of the system, such as `grep` or `ps`. The process's own may lack the system's
 * folders, and comes last for systems that keep their tools elsewhere.
 */
export function systemPath(): string {
  return ["/usr/bin", "/bin", Deno.env.get("PATH")].filter(Boolean).join(":");
}

/** The path of a program on the PATH of `env`, or else the path `elsewhere` if that is an executable. */
export function findProgram(name: string, env: Record<string, string>, elsewhere?: string): string | undefined {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(isAbsolute);
  return [...folders.map((folder) => join(folder, IS_WINDOWS ? `${name}.exe` : name)), elsewhere].find((path) => {
    try {
      const info = path ? Deno.statSync(path) : undefined;
      return info?.isFile && (IS_WINDOWS || (info.mode ?? 0) & 0o111);
    } catch {
      return false;
    }
  });
}
