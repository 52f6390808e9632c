import type { RelayAdmin } from "../../relay/server/admin.ts";
import { systemClock as clock } from "../../runtime/clock.ts";
import { createLog } from "../../runtime/log.ts";
import { callAdmin, NotRunningError } from "../admin_socket.ts";
import { relaySettings } from "./settings.ts";

/** Acts on the running relay, or else on its store: tokens can be issued before the first start. */
export async function administer(dir: string, method: keyof RelayAdmin, argument?: unknown): Promise<object> {
  try {
    return await callAdmin(dir, method, argument) as object;
  } catch (error) {
    if (!(error instanceof NotRunningError)) throw error;
  }
  // Also how an admin learns that the relay which is running has another --data-dir.
  console.error(`No relay is running on ${dir}. Using its store.`);
  const { startRelay } = await import("./node.ts");
  const log = createLog((line) => console.error(line));
  await using relay = await startRelay({ dir, settings: relaySettings(), clock, log });
  return await relay.admin[method](argument as never);
}
