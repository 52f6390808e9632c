// What the commands share for their flags: defining a flag with its BRIDGE_* variable, and parsing paths, ports, scopes
// and URLs as people type them.
import { Argument, InvalidArgumentError, Option } from "commander";
import envPaths from "env-paths";
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import type * as z from "zod";
import { addressOf, type DshAddress } from "../host/login.ts";
import { type Scope, SCOPES } from "../protocol/constants.ts";
import { UsageError } from "../runtime/usage_error.ts";

export const DEFAULT_DSH_URL = "http://127.0.0.1:3080";
/** The DeepPilot app's publisher runs it. */
export const DEFAULT_PUSH_RELAY_URL = "https://pilot.hailab.dev";
const DEFAULT_ACME_URL = "https://acme-v02.api.letsencrypt.org/directory";

/** An option that can also be set as `BRIDGE_<FLAG_NAME>`. */
export function flag(syntax: string, description: string): Option {
  const option = new Option(syntax, description);
  const name = `BRIDGE_${option.name().replaceAll("-", "_").toUpperCase()}`;
  // Commander takes any variable that exists as given, so BRIDGE_QR=0 would turn the switch on.
  const meansUnset = option.isBoolean() || option.negate ? /^(0|false|no|off|)$/i : /^$/;
  if (meansUnset.test(Deno.env.get(name)?.trim() ?? "")) Deno.env.delete(name);
  return option.env(name);
}

/**
 * The environment for a program that the bridge starts. BRIDGE_* variables are left out, since they may hold secrets
 * and the agent can read its environment.
 */
export function childEnv(env = Deno.env.toObject()): Record<string, string> {
  return Object.fromEntries(Object.entries(env).filter(([name]) => !name.startsWith("BRIDGE_")));
}

export function dataDirFlag(): Option {
  return flag("--data-dir <dir>", "where the bridge keeps its key and pairings")
    .default(envPaths("dsh-bridge", { suffix: "" }).data)
    .argParser(parseDirectory);
}

export function jsonFlag(): Option {
  return flag("--json", "print one JSON value");
}

export function acmeUrlFlag(): Option {
  return flag("--acme-url <url>", "get certificates from this authority, and accept its terms")
    .default(DEFAULT_ACME_URL, "Let's Encrypt");
}

export function parseDirectory(text: string): string {
  if (!text.trim()) throw new InvalidArgumentError("It is empty.");
  const path = parsePath(text);
  if (existsSync(path) && !statSync(path).isDirectory()) throw new InvalidArgumentError("It is not a directory.");
  return path;
}

/** An absolute path, with a leading ~ expanded. No shell does that in --data-dir=~/x or in a service's environment. */
export function parsePath(text: string): string {
  return resolve(text.replace(/^~(?=$|[/\\])/, () => homedir()));
}

/** An IPv6 address may come in the brackets that it has in a URL. */
export function parseHost(text: string): string {
  return text.trim().replace(/^\[(.*)\]$/, "$1");
}

/** Makes a flag's parser from a schema. */
export function parseWith<T>(schema: z.ZodType<T>): (text: string) => T {
  return (text) => {
    const { data, error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`${error.issues[0]?.message}.`);
    return data;
  };
}

export function parsePort(text: string): number {
  if (!/^\s*\d{1,5}\s*$/.test(text) || Number(text) > 65535) {
    throw new InvalidArgumentError("A port is a number from 0 to 65535.");
  }
  return Number(text);
}

/** Adds to `before`, since Commander calls the parser once for each word of a variadic argument. */
export function parseScopes(text: string, before: Scope[] = []): Scope[] {
  const names = text.split(/[\s,]+/).filter(Boolean);
  if (names.length === 0 || names.some((name) => !SCOPES.some((scope) => scope === name))) {
    throw new InvalidArgumentError(`The scopes are ${SCOPES.join(", ")}.`);
  }
  return SCOPES.filter((scope) => names.includes(scope) || before.includes(scope));
}

/** For a flag that can be repeated. A variable can hold several, with commas between. */
export function parseList(text: string, before: string[] = []): string[] {
  const items = text.split(",").map((item) => item.trim()).filter(Boolean);
  if (items.length === 0) throw new InvalidArgumentError("It is empty.");
  return [...before, ...items];
}

export function scopesArgument(): Argument {
  return new Argument("<scope...>", SCOPES.join(", ")).argParser(parseScopes);
}

/** The address that `dsh web` prints, with or without the rest of that line or the scheme. */
export function parseDshUrl(text: string): DshAddress {
  const url = parseAddress(text.trim().replace(/^dsh web:\s*/, "").replace(/\s.*/s, ""), "http");
  if (url?.protocol !== "http:") {
    throw new UsageError(`DSH's address must be the http:// URL that \`dsh web\` prints, such as ${DEFAULT_DSH_URL}`);
  }
  return addressOf(url);
}

export function parsePublicUrl(text: string): URL {
  const url = parseAddress(text.trim().replace(/^wss:/i, "https:"), "https");
  if (url?.protocol !== "https:") {
    throw new UsageError("--public-url must be an https:// address: the apps refuse any other");
  }
  if (url.href !== `${url.origin}/`) {
    throw new UsageError("--public-url takes a host and port only: the apps drop a path and refuse a user name");
  }
  return url;
}

export function parseProviderUrl(text: string, name: string): URL {
  const url = parseAddress(text.trim(), "https");
  if (url?.protocol !== "https:") throw new UsageError(`${name} must be an https:// address`);
  if (url.href !== url.origin + url.pathname) throw new UsageError(`${name} takes no user name, query or fragment`);
  return url;
}

export function parseAddress(text: string, scheme: string): URL | null {
  if (/^\d*$/.test(text)) return null; // a bare port would parse as an IPv4 address
  return URL.parse(text.includes("://") ? text : `${scheme}://${text}`);
}
