// Makes the ids by which the bridge runs a prompt, a command or another action at most once.
import type { BridgeClient } from "../../client/client.ts";

/** The time is the computer's, since the bridge refuses an id that seems old or from the future. */
export function newRequestId(client: Pick<BridgeClient, "now">): string {
  return `${client.now()}-${crypto.randomUUID()}`;
}
