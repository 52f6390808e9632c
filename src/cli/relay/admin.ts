// Carries out the admin commands of `bridge relay`, on a cluster's Redis, on a running relay, or on the store of a
// stopped one.
import { existsSync, statSync } from "node:fs";
import process from "node:process";
import { callAdmin, NotRunningError } from "../../daemon/admin/socket.ts";
import type { RelayStorage } from "../../daemon/relay_node.ts";
import type { RedisAddress } from "../../relay/cluster/membership.ts";
import type { RelayAdmin } from "../../relay/server/admin.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { rethrowAsLost } from "../../store/not_stored.ts";
import { storePath } from "../../store/store.ts";
import { relaySettings } from "./settings.ts";
import { serviceStore } from "./storage.ts";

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
  const { startRelay } = await import("../../daemon/relay_node.ts");
  if ("dir" in storage) becomeServiceUser(storage.dir);
  await using relay = await startRelay({ ...storage, ...baseOptions() });
  if (relay.movedTo) {
    const moved = `These records have moved to ${relay.movedTo}. Give --redis-url.`;
    // Refuse changes to the old copy: a revocation would seem to work, while the cluster still accepted the token.
    if (!READ_ONLY_METHODS.includes(method)) throw new Error(moved);
    console.error(moved);
  }
  return await relay.admin[method](argument as never).catch(rethrowAsLost);
}

export async function migrate(dir: string, redis: RedisAddress): Promise<object> {
  if (!existsSync(storePath(dir))) {
    throw new Error(`${dir} has no relay's records. Give that relay's --data-dir or --db.`);
  }
  const { migrateRelay } = await import("../../daemon/relay_node.ts");
  becomeServiceUser(dir);
  return await migrateRelay({ dir, redis, ...baseOptions() });
}

/**
 * Gives up root for good, if `dir` is the service's store. Files that root made there would shut the service out, and
 * root must not follow links that the service's user can place. Load modules first: that user may not reach them.
 */
function becomeServiceUser(dir: string): void {
  if (Deno.uid() !== 0 || dir !== serviceStore().dir || !existsSync(dir)) return;
  const { uid, gid } = statSync(dir);
  process.setgid?.(gid);
  process.setuid?.(uid);
}

function baseOptions() {
  return { settings: relaySettings(), clock, log: createLog((line) => console.error(line)) };
}
