// Carries out the admin commands of `bridge relay`, on a cluster's Redis, on a running relay, or on the store of a
// stopped one.
import { existsSync } from "node:fs";
import { callAdmin, NotRunningError } from "../../daemon/admin/socket.ts";
import type { RelayStorage } from "../../daemon/relay_node.ts";
import type { RedisAddress } from "../../relay/cluster/membership.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { storePath } from "../../store/store.ts";
import { relaySettings } from "./settings.ts";

const READ_ONLY_METHODS: (keyof RelayAdmin)[] = ["pending", "devices", "connectors", "desktops", "audit"];

/** Calls one admin method. It works without a running relay, so that tokens can be issued before the first start. */
export async function administer(storage: RelayStorage, method: keyof RelayAdmin, argument?: unknown): Promise<object> {
  if ("dir" in storage) {
    try {
      return await callAdmin(storage.dir, method, argument) as object;
    } catch (error) {
      if (!(error instanceof NotRunningError)) throw error;
    }
    // This line also warns an admin who meant a running relay, but gave the wrong --data-dir.
    console.error(`No relay is running on ${storage.dir}. Using its store.`);
  }
  await using relay = await (await import("../../daemon/relay_node.ts")).startRelay({ ...storage, ...baseOptions() });
  if (relay.movedTo) {
    const moved = `These records have moved to ${relay.movedTo}. Give --redis-url.`;
    // Refuse changes to the old copy: a revocation would seem to work, while the cluster still accepted the token.
    if (!READ_ONLY_METHODS.includes(method)) throw new Error(moved);
    console.error(moved);
  }
  return await relay.admin[method](argument as never);
}

export async function migrate(dir: string, redis: RedisAddress): Promise<object> {
  if (!existsSync(storePath(dir))) {
    throw new Error(`${dir} has no relay's records. Give that relay's --data-dir or --db.`);
  }
  return await (await import("../../daemon/relay_node.ts")).migrateRelay({ dir, redis, ...baseOptions() });
}

function baseOptions() {
  return { settings: relaySettings(), clock, log: createLog((line) => console.error(line)) };
}
