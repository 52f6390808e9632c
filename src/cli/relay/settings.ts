// Reads a relay's settings from the DSH_RELAY_* variables, which protocol v1's reference relay uses too.
// A flag, or its BRIDGE_* variable, takes precedence. The reference relay's DSH_RELAY_REDACT_ACCESS_LOG is not read,
// since there is no access log.
import { RelaySettings } from "../../relay/server/settings.ts";
import { messageOf } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { parseWith } from "../flags.ts";

/** `name` is in camel case. An empty variable counts as unset, and quotes that an env file left in are dropped. */
export function relayVariable<T>(name: string, parse: (text: string) => T): T | undefined {
  const key = variableName(name);
  const text = Deno.env.get(key)?.trim().replace(/^(["'])(.*)\1$/, "$2");
  try {
    return text ? parse(text) : undefined;
  } catch (error) {
    throw new UsageError(`${key} is not valid. ${messageOf(error)}`);
  }
}

function variableName(name: string): string {
  return `DSH_RELAY_${name.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

/** Whether a serving relay reads this variable. DSH_RELAY_DB is not counted, since it only stands for --db. */
export function isRelayVariable(key: string): boolean {
  return ["host", "port", ...Object.keys(RelaySettings.shape)].some((name) => variableName(name) === key);
}

export function relaySettings(): RelaySettings {
  const entries = Object.entries(RelaySettings.shape).map(([name, schema]) => [
    name,
    relayVariable(name, parseWith<unknown>(schema)) ?? schema.parse(undefined),
  ]);
  return Object.fromEntries(entries);
}
