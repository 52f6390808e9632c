import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import DENO_FLAGS from "../packaging/deno_flags.json" with { type: "json" };
import { startDeno } from "../testkit/bridge/cli.ts";
import { call } from "../testkit/v2/phone.ts";
import { newBridge } from "./bridges.ts";
import { against, median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { alternate, timed } from "./rounds.ts";
import { startScriptedDsh } from "./scripted_dsh.ts";
import { residentBytes } from "./usage.ts";

const SESSIONS = 30;
const ROUNDS = 9;
const IDLE_ROUNDS = 3;
/** No collection of garbage is forced. */
const IDLE_MS = 10_000;
const TARGETS = { longerMs: 300, memory: 2 };
const EMPTY = "Empty Deno.serve";

/**
 * From the spawn to a 200 on the plain port, which for the bridge must also say that DSH is linked. Most of that time
 * goes on loading Deno's Node modules and the bundle, and on setting up modules. A first start also loads the
 * certificate library.
 */
export async function startUp() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startScriptedDsh(parts, SESSIONS);
  const used = [];
  // These starts, and one of the baseline, also fill Deno's code cache.
  while (used.length < IDLE_ROUNDS) {
    const bridge = newBridge(parts, dsh.url);
    await using _ = await bridge.start();
    await bridge.pairPhone("Bench");
    used.push(bridge);
  }
  await (await startEmpty()).stop();
  const starts = {
    [EMPTY]: startEmpty,
    "Bridge": (round) => used[round % used.length].start(),
    "Bridge, first start": () => newBridge(parts, dsh.url).start(),
  };

  const timeOf = (start) => async (round) => {
    const { ms, value: server } = await timed(() => start(round));
    await server.stop();
    return ms;
  };
  const times = await alternate(ROUNDS, mapValues(starts, timeOf));
  printTable(
    `Start to healthy: medians of ${ROUNDS} rounds`,
    Object.entries(times).map(([name, rounds]) => {
      const longer = median(rounds.map((ms, round) => ms - times[EMPTY][round]));
      const target = against(longer, name === EMPTY ? undefined : TARGETS.longerMs);
      return { Server: name, ms: median(rounds).toFixed(0), "ms longer": longer.toFixed(0), Target: target };
    }),
  );

  const pids = await alternate(IDLE_ROUNDS, mapValues(starts, (start) => async (n) => parts.use(await start(n)).pid));
  await sleep(IDLE_MS);
  const sizes = await alternate(IDLE_ROUNDS, mapValues(pids, (pids) => (round) => residentBytes(pids[round])));
  printTable(
    `Resident memory after ${IDLE_MS / 1000} idle seconds: medians of ${IDLE_ROUNDS} processes`,
    Object.entries(sizes).map(([name, bytes]) => ({
      Server: name,
      MB: (median(bytes) / 1e6).toFixed(0),
      ...ratioCells(medianRatio(bytes, sizes[EMPTY]), name === EMPTY ? undefined : TARGETS.memory),
    })),
  );
}

async function startEmpty() {
  const server = startDeno(["run", "--quiet", ...DENO_FLAGS, join(import.meta.dirname, "empty_serve.js")]);
  const [, url] = await server.printed(/Serving at (\S+),/);
  assert.equal((await call(`${url}/phone/health`)).status, 200);
  return server;
}

function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));
}
