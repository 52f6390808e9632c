// Checks a connection whenever the page comes back into view or the network changes. A hidden page that has
// notifications on disconnects instead: a browser answers pings even for a frozen page, so the bridge would count
// notices as delivered, and push nothing.
import type { BridgeClient } from "../../client/client.ts";

const BUSY_CHECK_MS = 500;

export function followPage(
  client: BridgeClient,
  { getsPushes, signal }: { getsPushes(): boolean; signal: AbortSignal },
) {
  function update(): void {
    if (!document.hidden) return client.wake();
    if (!getsPushes()) return;
    if (!client.isBusy) client.disconnect();
    else setTimeout(() => document.hidden && update(), BUSY_CHECK_MS);
  }
  document.addEventListener("visibilitychange", update, { signal });
  for (const type of ["online", "offline", "pageshow"]) addEventListener(type, update, { signal });
  (navigator as { connection?: EventTarget }).connection?.addEventListener("change", update, { signal });
}
