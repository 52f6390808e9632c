// Finds out which API a DSH speaks, and logs in to it by exchanging the token that `dsh web` prints for a cookie.
import { DAY, SECOND } from "../runtime/clock.ts";
import { messageOf } from "../runtime/text.ts";
import { HostError, isHostError } from "./errors.ts";
import { send } from "./http.ts";

/** What `dsh web` prints. The token is new at each start of DSH, and 0.1.0 has none. */
export interface DshAddress {
  origin: string;
  token?: string | undefined;
}

export interface Cookie {
  value: string;
  expiresAt: number;
}

export function addressOf(url: URL): DshAddress {
  return { origin: url.origin, token: url.searchParams.get("token") || undefined };
}

export function urlOf({ origin, token }: DshAddress): string {
  return token ? `${origin}/?${new URLSearchParams({ token })}` : origin;
}

/** `host.describe` belongs to the Proxy API, and the Remote API turns away any call that has no cookie. */
export async function probeApi(origin: string): Promise<"proxy" | "remote"> {
  const notDsh = (cause: string) =>
    new HostError("unreachable", `What listens at ${origin} is not DSH, or has hung (${cause})`);
  const { status, text } = await describe(origin).catch((error) => {
    throw isHostError(error, "unreachable") ? error : notDsh(messageOf(error));
  });
  if (status === 401) return "remote";
  if (status === 200 && text.includes('"server-response"')) return "proxy";
  if (status === 403) throw new HostError("unreachable", "DSH only answers at a loopback address such as 127.0.0.1");
  throw notDsh(`HTTP ${status}`);
}

/** Exchanges the token for a cookie. Undefined if the token is not that of the DSH which runs now. */
export async function redeem(address: DshAddress, now: number): Promise<Cookie | undefined> {
  if (!address.token) return undefined;
  const { headers } = await send(urlOf(address));
  const header = headers["set-cookie"]?.find((cookie) => cookie.startsWith("dsh-auth-"));
  if (!header) return undefined;
  const maxAge = /;\s*max-age=(\d+)/i.exec(header)?.[1];
  return { value: header.replace(/;.*/, ""), expiresAt: now + (maxAge ? Number(maxAge) * SECOND : 30 * DAY) };
}

/**
 * DSH checks the cookie before it looks up the method. So a call to a method that the Remote API lacks tests the cookie
 * and does nothing else.
 */
export async function isAccepted(origin: string, cookie: Cookie | undefined): Promise<boolean> {
  return cookie !== undefined && (await describe(origin, cookie.value)).status !== 401;
}

function describe(origin: string, cookie?: string) {
  const body = { type: "client-request", rpcId: crypto.randomUUID(), method: "host.describe", payload: {} };
  return send(`${origin}/api/host.describe`, { body, cookie });
}
