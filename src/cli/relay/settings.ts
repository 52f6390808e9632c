// The DSH_RELAY_* variables of the reference relay. A flag, or its BRIDGE_* variable, comes first.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { RelaySettings } from "../../relay/server/settings.ts";
import { messageOf } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { parsePath, parseWith } from "../flags.ts";

export interface Place {
  dataDir: string;
  db?: string;
}

/** `name` is in camel case. An empty variable counts as unset, and quotes that an env file left in are dropped. */
export function variable<T>(name: string, parse: (text: string) => T): T | undefined {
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
    variable(name, parseWith<unknown>(schema)) ?? schema.parse(undefined),
  ]);
  return Object.fromEntries(entries);
}

/** A folder of its own, so that a relay and a bridge can run on one computer. */
export function relayDir({ dataDir, db }: Place, isDefault: boolean): string {
  const file = db ?? (isDefault ? variable("db", parsePath) : undefined);
  if (file === undefined) return join(dataDir, "relay");
  if (existsSync(file)) console.error(`${file} is left alone and is not read. This relay's records are in ${file}.d`);
  return `${file}.d`;
}
