// Parses the value of `--redis-url`.
import type { RedisAddress } from "../../relay/cluster/membership.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { parseAddress, parseHost } from "../flags.ts";

const DEFAULT_PORT = 6379;
const FORM = "--redis-url must be redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS";

/** No message repeats the value, which may hold a password. */
export function parseRedisUrl(value: string): RedisAddress {
  const text = value.trim().replace(/^(["'])(.*)\1$/, "$2");
  // People paste generated passwords without percent-encoding, so encode the characters that would end one in a URL.
  const url = parseAddress(
    text.replace(/(?<=:\/\/).*(?=@)/, (login) => login.replace(/[/?#\\]/g, encodeURIComponent)),
    "redis",
  );
  const [, secure] = /^(?:redis|valkey)(s?):$/.exec(url?.protocol ?? "") ?? [];
  const [, db] = /^\/?(\d{0,5})\/?$/.exec(url?.pathname ?? "") ?? [];
  if (!url?.hostname || secure === undefined || db === undefined) throw new UsageError(FORM);
  if (url.search || url.hash) throw new UsageError(`${FORM}, with no options after it`);
  const [username, password] = [decode(url.username), decode(url.password)];
  const login = password ? { password, ...username && { username } } : username && { password: username };
  return {
    host: parseHost(url.hostname),
    port: Number(url.port || DEFAULT_PORT),
    db: Number(db),
    isTls: secure !== "",
    ...login,
  };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw new UsageError("In --redis-url, write a % of the password as %25");
  }
}
