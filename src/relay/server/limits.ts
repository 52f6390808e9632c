// Helpers for the relay's rate limits: refusing a request that is over a limit, and finding the address that a request
// is counted under.
import { isIP } from "node:net";
import type { Rate } from "../../net/rate_limit.ts";
import type { Bindings } from "../../net/routes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { V1Error } from "../wire.ts";
import type { Records } from "./records.ts";

/** Counts one request for the key, and fails with `rate_limited` if that is too many. */
export type RateCheck = (key: string) => Promise<void>;

export function rateCheck(records: Records, what: string, rate: Rate): RateCheck {
  const take = records.rateLimit(what, rate);
  return async (key) => throwIfRateLimited(what, await take(key));
}

export function throwIfRateLimited(what: string, waitMs: number): void {
  if (waitMs > 0) throw new V1Error("rate_limited", `Too many ${what}. Try again in ${Math.ceil(waitMs / SECOND)} s`);
}

/** The caller's address, for the limits. */
export function addressOf({ incoming: { headers }, peerAddress }: Bindings, trustsProxy: boolean): string {
  // The proxy appends the address that it saw. Earlier entries come from the caller, and could be forged.
  const forwarded = String(headers["x-forwarded-for"] ?? headers["x-real-ip"] ?? "").split(",").at(-1)?.trim()
    .replace(/^\[(.*)\](:\d+)?$|^([\d.]+):\d+$/, "$1$3") ?? "";
  return networkOf(trustsProxy && isIP(forwarded) ? forwarded : peerAddress);
}

/** An IPv4 address itself, or the /64 of an IPv6 address, since one customer holds a whole /64. */
export function networkOf(peerAddress: string): string {
  const address = peerAddress.replace(/^::ffff:(?=\d+\.)|%.*/gi, "");
  if (isIP(address) !== 6) return address;
  const [head = [], tail = []] = new URL(`http://[${address}]`).hostname.slice(1, -1).split("::")
    .map((part) => part.split(":").filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return `${groups.slice(0, 4).join(":")}::/64`;
}
