// Fetches the parts of the app that most visits do not need. Each is a file of lazy/, bundled by itself.
import { pageBuild } from "./build.ts";

interface Scripts {
  scan: typeof import("../lazy/scan.ts");
  math: typeof import("../lazy/math.ts");
}

/** The fragment lets the service worker give this page its own version of the script, even after an upgrade. */
export function scriptUrl(name: string, retry = 0): string {
  return new URL(`/${name}.js${retry ? `?retry=${retry}` : ""}#${pageBuild()}`, location.href).href;
}

/** A browser remembers that an import has failed, so each new try needs a new URL. */
const failures = new Map<string, number>();

export async function loadScript<Name extends keyof Scripts>(name: Name): Promise<Scripts[Name]> {
  const retry = failures.get(name) ?? 0;
  try {
    return await import(scriptUrl(name, retry));
  } catch (error) {
    failures.set(name, retry + 1);
    throw error;
  }
}
