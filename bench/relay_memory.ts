import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { ScriptedDesktop } from "../testkit/v1/desktop.ts";
import { call } from "../testkit/v2/phone.ts";
import { against, printTable } from "./figures.ts";
import { connectorToken, startAlone, startCluster } from "./relays.ts";
import { residentBytes } from "./usage.ts";

const LINKS = 5000;
const PER_CONNECTOR = 1000;
const AT_ONCE = 50;
/** Past one heartbeat. No collection of garbage is forced. */
const IDLE_MS = 35_000;
const TARGET_KB = 30;

/** How much each process grows, from when it has started to when it has held the links for a while. */
export async function relayMemory() {
  await using parts = new AsyncDisposableStack();
  const alone = await startAlone(parts);
  const { redis, nodes: [holder, other] } = await startCluster(parts, 2);
  const rows = [
    { name: "One node, KV", read: () => residentBytes(alone.server.pid), target: TARGET_KB },
    { name: "Redis, the node that holds them", read: () => residentBytes(holder.server.pid), target: TARGET_KB },
    { name: "Redis, any other node", read: () => residentBytes(other.server.pid) },
    { name: "Redis itself", read: async () => Number(/used_memory:(\d+)/.exec(await redis.call("INFO"))[1]) },
  ];
  await sleep(IDLE_MS);
  for (const row of rows) row.before = await row.read();
  const seconds = [await attachAll(alone, parts), await attachAll(holder, parts)];
  await sleep(IDLE_MS);
  for (const row of rows) row.after = await row.read();
  for (const { url } of [alone, other]) assert.equal((await call(`${url}/healthz`)).body.devices.online, LINKS);
  printTable(
    `Memory with ${LINKS} idle desktops`,
    rows.map(({ name, before, after, target }, at) => {
      const each = (after - before) / LINKS / 1000;
      const sizes = { "MB before": (before / 1e6).toFixed(0), "MB after": (after / 1e6).toFixed(0) };
      const rate = { "Attached per s": seconds[at] ? (LINKS / seconds[at]).toFixed(0) : "" };
      return { Process: name, ...sizes, "KB each": each.toFixed(1), Target: against(each, target), ...rate };
    }),
  );
}

/** Returns how many seconds it took. */
async function attachAll(relay, parts) {
  const tokens = await Promise.all(Array.from({ length: LINKS / PER_CONNECTOR }, () => connectorToken(relay)));
  const numbers = Array(LINKS).keys();
  const began = performance.now();
  await Promise.all(Array.from({ length: AT_ONCE }, async () => {
    for (const n of numbers) {
      await parts.use(await ScriptedDesktop.dialWith(relay.url, tokens[n % tokens.length])).greet(`desk-${n}`);
    }
  }));
  return (performance.now() - began) / 1000;
}
