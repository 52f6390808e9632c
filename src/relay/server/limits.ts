import { isIP } from "node:net";
import type { Rate } from "../../net/rate_limit.ts";
import type { Bindings } from "../../net/routes.ts";
import { SECOND } from "../../runtime/clock.ts";
import { V1Error } from "../wire.ts";
import type { Records } from "./records.ts";

/** Counts one for the key, and fails with `rate_limited` if that is too many. */
export type Gate = (key: string) => Promise<void>;

export function rateGate(records: Records, what: string, rate: Rate): Gate {
  const take = records.rateLimit(what, rate);
  return async (key) => refuseIfEarly(what, await take(key));
}

export function refuseIfEarly(what: string, waitMs: number): void {
  if (waitMs > 0) throw new V1Error("rate_limited", `Too many ${what}. Try again in ${Math.ceil(waitMs / SECOND)} s`);
}

/** Who is calling, for the limits. An IPv6 address counts as its /64, all of which one subscriber holds. */
export function addressOf({ incoming: { headers }, peerAddress }: Bindings, trustsProxy: boolean): string {
  // The proxy appends what it saw. Anything before that is the caller's own word.
  const forwarded = String(headers["x-forwarded-for"] ?? headers["x-real-ip"] ?? "").split(",").at(-1)?.trim()
    .replace(/^\[(.*)\](:\d+)?$|^([\d.]+):\d+$/, "$1$3") ?? "";
  const address = (trustsProxy && isIP(forwarded) ? forwarded : peerAddress)
    .replace(/^::ffff:(?=\d+\.)|%.*/gi, "");
  if (isIP(address) !== 6) return address;
  const [head = [], tail = []] = new URL(`http://[${address}]`).hostname.slice(1, -1).split("::")
    .map((part) => part.split(":").filter(Boolean));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return `${groups.slice(0, 4).join(":")}::/64`;
}
