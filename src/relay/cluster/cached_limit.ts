import type { Rate } from "../../net/rate_limit.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { PhoneLimit, RecordEvents } from "../server/records.ts";
import type { Phone } from "../server/registry.ts";
import type { Cluster } from "./cluster.ts";
import { readIfAny } from "./stored.ts";

interface Held {
  holder?: Phone | undefined;
  left: number;
  /** The end of the window in which they were counted. */
  endsAt: number;
}

/**
 * Spares most ops a trip to Redis. When Redis checks a phone's token it counts a few requests ahead, and the node spends
 * these tickets only while it knows that it would have heard of a revocation.
 */
export function ticketedLimit(
  cluster: Cluster,
  rate: Rate,
  { recordEvents, clock }: { recordEvents: RecordEvents; clock: Clock },
): PhoneLimit {
  /** By token hash, oldest first. */
  const tickets = new Map<string, Held>();
  recordEvents.on("deleted", (_, id) => tickets.delete(id));
  recordEvents.on("outage", () => tickets.clear());

  return async (tokenHash) => {
    const now = clock.now();
    for (const [hash, { endsAt }] of tickets) {
      if (endsAt > now) break;
      tickets.delete(hash);
    }
    // Before the check, so that a revocation which overtakes its reply has something to delete.
    const held = tickets.getOrInsert(tokenHash, { left: 0, endsAt: now + rate.windowMs });
    if (held.left > 0 && held.endsAt > now && cluster.isCurrent) {
      held.left--;
      return { holder: held.holder, waitMs: 0 };
    }
    const args = [tokenHash, now, rate.count, rate.windowMs];
    const [json, waitMs = 0, ahead = 0, endsAt = 0] = await cluster.run("takeForPhone", args).catch((error) => {
      tickets.delete(tokenHash);
      throw error;
    });
    const holder = readIfAny("phone", json);
    if (!holder) tickets.delete(tokenHash);
    Object.assign(held, { holder, left: ahead + (held.endsAt === endsAt ? held.left : 0), endsAt });
    return { holder, waitMs };
  };
}
