// Opens the bridge's WebSocket and reads its health route, given the origin at which the bridge is reached. For an
// origin at a relay, it can also ask the relay about the computer.
import type { Health } from "../protocol/http.ts";
import { SECOND } from "../runtime/clock.ts";

const HEALTH_TIMEOUT_MS = 8 * SECOND;

export function openSocket(origin: string): WebSocket {
  return new WebSocket(`${origin.replace("http", "ws")}/phone`);
}

/** Undefined if no bridge answers. */
export function readHealth(origin: string): Promise<Health | undefined> {
  return getJson(`${origin}/phone/health`);
}

/** `origin` is https://LABEL.RELAY. True only if the relay answers, and says that the computer is not connected. */
export async function isComputerOff(origin: string): Promise<boolean> {
  const url = origin.replace(/\/\/([^.]+)\.(.+)/, "//$2/api/v1/reach/$1");
  return (await getJson<{ value: { online: boolean } }>(url))?.value.online === false;
}

async function getJson<T>(url: string): Promise<T | undefined> {
  const reply = await fetch(url, { signal: AbortSignal.timeout(HEALTH_TIMEOUT_MS) })
    .then((response) => response.json()).catch(() => undefined);
  return reply?.ok ? reply : undefined;
}
