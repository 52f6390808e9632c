// Decides, from the environment, which proxy a connection to the outside goes through. Every outward link asks here,
// so that all of them read the variables alike. No message quotes a value, which can hold a password.
import { Buffer } from "node:buffer";
import { hostOf, isLoopback } from "../urls.ts";
import { isListed } from "./no_proxy.ts";

/** The first that is set counts. HTTP_PROXY is for plain HTTP, which no outward link uses. */
const VARIABLES = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];

/** GNOME writes `socks://`. The proxy always looks up the name, since the local DNS is often what it is there to avoid. */
const SCHEMES = new Map<string, Proxy["scheme"]>([
  ["http", "http"],
  ["https", "https"],
  ["socks", "socks5h"],
  ["socks5", "socks5h"],
  ["socks5h", "socks5h"],
]);
const DEFAULT_PORTS = { http: 80, https: 443, socks5h: 1080 };
/** SOCKS gives the length of a name or a password in one byte. */
export const MAX_SOCKS_FIELD_BYTES = 255;

type Env = Pick<Deno.Env, "get">;

export interface Proxy {
  /** The variable that names it. */
  variable: string;
  scheme: "http" | "https" | "socks5h";
  host: string;
  port: number;
  login: { username: string; password: string } | undefined;
}

/** The proxy cannot be used or reached, or it refuses. */
export class ProxyError extends Error {}

/**
 * The proxy for an address, if any. Loopback never has one. Throws a {@link ProxyError} if the setting is unusable,
 * since going around the proxy could show traffic that the user means to hide.
 */
export function proxyFor(url: URL, env: Env = Deno.env): Proxy | undefined {
  if (isLoopback(url) || isListed(url, `${env.get("no_proxy") ?? ""},${env.get("NO_PROXY") ?? ""}`)) return undefined;
  return readProxy(env);
}

/** What is wrong with the setting, if anything. */
export function proxySettingError(): string | undefined {
  try {
    readProxy(Deno.env);
  } catch (error) {
    return (error as ProxyError).message;
  }
}

/** Adds to the cause of a failure which proxy was used, if one was. */
export function withProxy(cause: string, proxy: Proxy | undefined): string {
  return proxy ? `${cause}, through the proxy in ${proxy.variable}` : cause;
}

/** Whether a cause is that of a {@link ProxyError} or from {@link withProxy}. Commands get causes only as text. */
export function namesProxy(cause: string | undefined): boolean {
  return VARIABLES.some((name) => cause?.includes(name));
}

function readProxy(env: Env): Proxy | undefined {
  for (const variable of VARIABLES) {
    // `set NAME="…"` on Windows, and Docker's env files, keep the quotes.
    const value = env.get(variable)?.trim().replace(/^(["'])(.*)\1$/, "$2");
    if (value) return parseProxy(variable, value);
  }
}

function parseProxy(variable: string, value: string): Proxy {
  const unusable = (why: string) => new ProxyError(`${variable} cannot be used: ${why}`);
  // Split by hand, since people do not escape the `#`, `/` or `@` in a password.
  const [, name = "http", user, password = "", address] = /^(?:(\w+):\/\/)?(?:([^:]*)(?::(.*))?@)?(.*)$/s.exec(value) ??
    [];
  const scheme = SCHEMES.get(name.toLowerCase());
  if (!scheme) throw unusable("it has to start with http://, https://, socks5:// or socks5h://");
  // Under a scheme that it knows, the parser would drop that scheme's default port.
  const url = URL.parse(`proxy://${address}`);
  if (!url?.hostname || !URL.canParse(`http://${url.host}`) || url.port === "0" || url.pathname.length > 1) {
    throw unusable("it has to look like socks5://127.0.0.1:1080 or http://user:password@host:8080");
  }
  const login = user || password ? { username: decode(user ?? ""), password: decode(password) } : undefined;
  if (scheme === "socks5h" && Object.values(login ?? {}).some((it) => Buffer.byteLength(it) > MAX_SOCKS_FIELD_BYTES)) {
    throw unusable(`SOCKS takes a user name and a password of ${MAX_SOCKS_FIELD_BYTES} bytes at most`);
  }
  const host = hostOf(new URL(`http://${url.host}`));
  return { variable, scheme, host, port: Number(url.port || DEFAULT_PORTS[scheme]), login };
}

/** Text that is not valid in percent-encoding was not meant to be in it. */
function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
