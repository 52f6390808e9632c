// Decides which flags and environment variables of `bridge service install` are passed on to the service, and which of
// them may hold a secret and so must stay out of its file.
import type { Command, Option } from "commander";
import { parsePath } from "../flags.ts";

const PATH_VARIABLES =
  /^(HOME|DSH_HOME|XDG_(CONFIG|DATA|CACHE|STATE)_HOME|DENO_(CERT|DIR)|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|VOLTA_HOME|(ASDF|MISE)_DATA_DIR)$/;
const OTHER_VARIABLES = [
  /^DSH_(PERMISSION_MODE|TOOLS_MODE|TELEMETRY_(DISABLED|MODE|OTLP_URL))$/,
  /^DEEPSEEK_(SEARCH_)?BASE_URL$/,
  /^(https?|all|no)_proxy$/i,
  /^(DENO_TLS_CA_STORE|SSL_CERT_DIR|NODE_USE_(ENV_PROXY|SYSTEM_CA))$/,
  /^(LANG|LANGUAGE|LC_(ALL|COLLATE|CTYPE|MESSAGES|MONETARY|NUMERIC|TIME)|TZ)$/,
];
/** Variables that are not passed on, but that the user may be counting on. The install lists those that are set. */
const WORTH_REPORTING = /^(DSH_(?!RELAY_)|DEEPSEEK_|NODE_OPTIONS$)|_(API_KEY|TOKEN)$/;

/** A guess that errs toward secret: a false match only moves the value to a private file. */
const SECRET_IN_COMMAND = /=|key|token|secret|pass|auth|cred|bearer|\bsk-|:[^\s/]*@|(?=[a-z]*\d)[a-z\d]{20}/i;
/** A user name, a query, or a key in the path. A proxy may be given without its scheme. */
const SECRET_IN_ADDRESS = /[@?]|[^/]\/(?!\/).*(?=[a-z]*\d)[a-z\d]{20}/i;

interface Recorded<T> {
  plain: T;
  /** Values for the private file, by the name of their environment variable. */
  secret: Record<string, string>;
}

/** The flags that were given, on the command line or as variables. `overrides` replaces or adds values. */
export function recordFlags(command: Command, overrides: Record<string, unknown>): Recorded<string[]> {
  const recorded: Recorded<string[]> = { plain: [], secret: {} };
  for (const option of command.options) {
    const name = option.attributeName();
    const isGiven = ["cli", "env"].includes(command.getOptionValueSource(name) ?? "");
    const value: unknown = name in overrides ? overrides[name] : isGiven ? command.getOptionValue(name) : undefined;
    if (value === undefined) continue;
    if (option.envVar && mayBeSecret(option, String(value))) recorded.secret[option.envVar] = String(value);
    else recorded.plain.push(...wordsOf(option, value));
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

export function recordVariables(env: Record<string, string>): Recorded<Record<string, string>> & { omitted: string[] } {
  const recorded: ReturnType<typeof recordVariables> = { plain: {}, secret: {}, omitted: [] };
  for (const name of Object.keys(env).sort()) {
    const value = env[name];
    if (!value?.trim() || name.startsWith("BRIDGE_")) continue;
    if (PATH_VARIABLES.test(name)) recorded.plain[name] = parsePath(value);
    else if (OTHER_VARIABLES.some((names) => names.test(name))) {
      recorded[/_(proxy|url)$/i.test(name) && SECRET_IN_ADDRESS.test(value) ? "secret" : "plain"][name] = value;
    } else if (WORTH_REPORTING.test(name)) recorded.omitted.push(name);
  }
  return recorded;
}
