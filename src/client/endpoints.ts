// Opens the bridge's WebSocket and reads its health route, given the origin at which the bridge is reached.
import type { Health } from "../protocol/http.ts";
import { SECOND } from "../runtime/clock.ts";

const HEALTH_TIMEOUT_MS = 8 * SECOND;

export function openSocket(origin: string): WebSocket {
  return new WebSocket(`${origin.replace("http", "ws")}/phone`);
}

/** Undefined if no bridge answers. */
export async function readHealth(origin: string): Promise<Health | undefined> {
  const reply = await fetch(`${origin}/phone/health`, { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) })
    .then((response) => response.json()).catch(() => undefined);
  return reply?.ok ? reply : undefined;
}
