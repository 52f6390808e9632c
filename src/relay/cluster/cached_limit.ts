// Checks a phone's token and rate limit without a round trip to Redis for most requests. When Redis does check a token,
// it also counts a few requests ahead, and the node lets that many through by itself. The node spends this allowance
// only while it is up to date with the cluster's broadcasts, so that it cannot have missed a revocation.
// A phone that moves between nodes can meet its limit early, by what each of them has counted ahead.
import type { Rate } from "../../net/rate_limit.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { PhoneLimit, RecordEvents } from "../server/records.ts";
import type { Phone } from "../server/registry.ts";
import type { Cluster } from "./cluster.ts";
import { readIfAny } from "./stored.ts";

interface Allowance {
  holder?: Phone | undefined;
  left: number;
  /** The end of the rate limit's window in which the requests were counted ahead. */
  endsAt: number;
}

export function cachedLimit(
  cluster: Cluster,
  rate: Rate,
  { recordEvents, clock }: { recordEvents: RecordEvents; clock: Clock },
): PhoneLimit {
  /** By token hash, oldest first. */
  const allowances = new Map<string, Allowance>();
  recordEvents.on("deleted", (_, id) => allowances.delete(id));
  recordEvents.on("outage", () => allowances.clear());

  return async (tokenHash) => {
    const now = clock.now();
    for (const [hash, { endsAt }] of allowances) {
      if (endsAt > now) break;
      allowances.delete(hash);
    }
    // A revocation can arrive before Redis's reply to the check. The entry is made first, so that the revocation
    // deletes it and the reply cannot bring it back.
    const allowance = allowances.getOrInsert(tokenHash, { left: 0, endsAt: now + rate.windowMs });
    if (allowance.left > 0 && allowance.endsAt > now && cluster.isUpToDate) {
      allowance.left--;
      return { holder: allowance.holder, waitMs: 0 };
    }
    const args = [tokenHash, now, rate.count, rate.windowMs];
    const [json, waitMs = 0, ahead = 0, endsAt = 0] = await cluster.run("takeForPhone", args).catch((error) => {
      allowances.delete(tokenHash);
      throw error;
    });
    const holder = readIfAny("phone", json);
    if (!holder) allowances.delete(tokenHash);
    Object.assign(allowance, { holder, left: ahead + (allowance.endsAt === endsAt ? allowance.left : 0), endsAt });
    return { holder, waitMs };
  };
}
