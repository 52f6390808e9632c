import { existsSync } from "node:fs";
import { callAdmin, NotRunningError } from "../../daemon/admin/socket.ts";
import type { RelayStorage } from "../../daemon/relay_node.ts";
import type { RedisAddress } from "../../relay/cluster/membership.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { storePath } from "../../store/store.ts";
import { relaySettings } from "./settings.ts";

const LISTS: (keyof RelayAdmin)[] = ["pending", "devices", "connectors", "desktops", "audit"];

/** Acts on the cluster or the running relay, or else on its store: tokens can be issued before the first start. */
export async function administer(storage: RelayStorage, method: keyof RelayAdmin, argument?: unknown): Promise<object> {
  if ("dir" in storage) {
    try {
      return await callAdmin(storage.dir, method, argument) as object;
    } catch (error) {
      if (!(error instanceof NotRunningError)) throw error;
    }
    // Also how an admin learns that the relay which is running has another --data-dir.
    console.error(`No relay is running on ${storage.dir}. Using its store.`);
  }
  await using relay = await (await import("../../daemon/relay_node.ts")).startRelay({ ...storage, ...basics() });
  if (relay.movedTo) {
    const moved = `These records have moved to ${relay.movedTo}. Give --redis-url.`;
    // A revocation here would seem to work, and leave the token good.
    if (!LISTS.includes(method)) throw new Error(moved);
    console.error(moved);
  }
  return await relay.admin[method](argument as never);
}

export async function migrate(dir: string, redis: RedisAddress): Promise<object> {
  if (!existsSync(storePath(dir))) {
    throw new Error(`${dir} has no relay's records. Give that relay's --data-dir or --db.`);
  }
  return await (await import("../../daemon/relay_node.ts")).migrateRelay({ dir, redis, ...basics() });
}

function basics() {
  return { settings: relaySettings(), clock, log: createLog((line) => console.error(line)) };
}
