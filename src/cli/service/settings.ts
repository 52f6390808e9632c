// Which flags and variables of this command the service gets, and which of them must stay out of its file.
import type { Command, Option } from "commander";
import { parsePath } from "../flags.ts";

const PATHS =
  /^(HOME|DSH_HOME|XDG_(CONFIG|DATA|CACHE|STATE)_HOME|DENO_(CERT|DIR)|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|VOLTA_HOME|(ASDF|MISE)_DATA_DIR)$/;
const OTHERS = [
  /^DSH_(PERMISSION_MODE|TOOLS_MODE|TELEMETRY_(DISABLED|MODE|OTLP_URL))$/,
  /^DEEPSEEK_(SEARCH_)?BASE_URL$/,
  /^(https?|all|no)_proxy$/i,
  /^(DENO_TLS_CA_STORE|SSL_CERT_DIR|NODE_USE_(ENV_PROXY|SYSTEM_CA))$/,
  /^(LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ)$/,
];
/** Of the variables that are not recorded, those that somebody may be counting on. */
const MISSED = /^(DSH_(?!RELAY_)|DEEPSEEK_|NODE_OPTIONS$)|_(API_KEY|TOKEN)$/;

/** A guess on the safe side: all that a wrong yes costs is that the value is kept in a private file. */
const SECRET_IN_COMMAND = /=|key|token|secret|pass|auth|cred|bearer|\bsk-|:[^\s/]*@|(?=[a-z]*\d)[a-z\d]{20}/i;
/** A user name, a query, or a key in the path. A proxy may be given without its scheme. */
const SECRET_IN_ADDRESS = /[@?]|[^/]\/(?!\/).*(?=[a-z]*\d)[a-z\d]{20}/i;

interface Recorded<T> {
  open: T;
  /** As variables. */
  secret: Record<string, string>;
}

/** The flags that were given, on the command line or as variables. `instead` replaces or adds values. */
export function recordFlags(command: Command, instead: Record<string, unknown>): Recorded<string[]> {
  const recorded: Recorded<string[]> = { open: [], secret: {} };
  for (const option of command.options) {
    const name = option.attributeName();
    const isGiven = ["cli", "env"].includes(command.getOptionValueSource(name) ?? "");
    const value: unknown = name in instead ? instead[name] : isGiven ? command.getOptionValue(name) : undefined;
    if (value === undefined) continue;
    if (option.envVar && mayBeSecret(option, String(value))) recorded.secret[option.envVar] = String(value);
    else recorded.open.push(...wordsOf(option, value));
  }
  return recorded;
}

function mayBeSecret({ flags }: Option, value: string): boolean {
  if (flags.endsWith("<command>")) return SECRET_IN_COMMAND.test(value);
  return flags.endsWith("<url>") && SECRET_IN_ADDRESS.test(value);
}

/** With `=`, a value that starts with a hyphen is not taken for a flag. */
function wordsOf({ long, negate, flags }: Option, value: unknown): string[] {
  if (typeof value === "boolean") return value === negate ? [] : [`${long}`];
  const isPath = /<(file|dir)>$/.test(flags);
  return [value].flat().map(String).map((item) => `${long}=${isPath ? parsePath(item) : item}`);
}

export function recordVariables(env: Record<string, string>): Recorded<Record<string, string>> & { missed: string[] } {
  const recorded: ReturnType<typeof recordVariables> = { open: {}, secret: {}, missed: [] };
  for (const name of Object.keys(env).sort()) {
    const value = env[name];
    if (!value?.trim() || name.startsWith("BRIDGE_")) continue;
    if (PATHS.test(name)) recorded.open[name] = parsePath(value);
    else if (OTHERS.some((names) => names.test(name))) {
      recorded[/_(proxy|url)$/i.test(name) && SECRET_IN_ADDRESS.test(value) ? "secret" : "open"][name] = value;
    } else if (MISSED.test(name)) recorded.missed.push(name);
  }
  return recorded;
}
