// Reads a relay's settings from the DSH_RELAY_* variables, which protocol v1's reference relay uses too, and chooses
// the folder for its store. A flag, or its BRIDGE_* variable, takes precedence.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { RelaySettings } from "../../relay/server/settings.ts";
import { messageOf } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { parsePath, parseWith } from "../flags.ts";

export interface StoreFlags {
  dataDir: string;
  db?: string;
}

/** `name` is in camel case. An empty variable counts as unset, and quotes that an env file left in are dropped. */
export function relayVariable<T>(name: string, parse: (text: string) => T): T | undefined {
  const key = `DSH_RELAY_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
  const text = Deno.env.get(key)?.trim().replace(/^(["'])(.*)\1$/, "$2");
  try {
    return text ? parse(text) : undefined;
  } catch (error) {
    throw new UsageError(`${key} is not valid. ${messageOf(error)}`);
  }
}

export function relaySettings(): RelaySettings {
  const entries = Object.entries(RelaySettings.shape).map(([name, schema]) => [
    name,
    relayVariable(name, parseWith<unknown>(schema)) ?? schema.parse(undefined),
  ]);
  return Object.fromEntries(entries);
}

/**
 * The folder of a relay's store. It is apart from the bridge's, so that both can run on one computer. `isDefault` means
 * that no --data-dir was given.
 */
export function relayDir({ dataDir, db }: StoreFlags, isDefault: boolean): string {
  const file = db ?? (isDefault ? relayVariable("db", parsePath) : undefined);
  if (file === undefined) return join(dataDir, "relay");
  if (existsSync(file)) console.error(`${file} is left alone and is not read. This relay's records are in ${file}.d`);
  return `${file}.d`;
}
