// Writes variables in the form that systemd's `EnvironmentFile=` takes, and reads them back.
import { readFileSync } from "node:fs";

/** Within double quotes, only these four characters are special. */
export function renderEnvFile(variables: Record<string, string>): string {
  const lines = Object.entries(variables).map(([name, value]) => `${name}="${value.replace(/["\\`$]/g, "\\$&")}"\n`);
  return `# Written by \`bridge relay service install\`, which replaces it. Keep each value in double quotes.\n` +
    lines.join("");
}

export function readEnvFile(path: string): Record<string, string> {
  const entries = readFileSync(path, "utf8").matchAll(/^(\w+)="((?:[^"\\]|\\.)*)"/gms);
  return Object.fromEntries(entries.map(([, name, value = ""]) => [name, value.replace(/\\(["\\`$])/g, "$1")]));
}
