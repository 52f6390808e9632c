import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { refusal } from "../testkit/v1/app.ts";
import { ScriptedDesktop } from "../testkit/v1/desktop.ts";
import { against, median, printTable } from "./figures.ts";
import { connectorToken, startCluster } from "./relays.ts";

const ROUNDS = 5;
const TARGET_S = 5;
/** A stopped process closes nothing, like a machine that has lost its power. */
const FAULTS = { "Killed (SIGKILL)": "SIGKILL", "Frozen (SIGSTOP)": "SIGSTOP" };

/** From the end of a desktop's node to the failure of a call that another node had sent to it. */
export async function relayFailover() {
  await using parts = new AsyncDisposableStack();
  const { nodes: [near, far] } = await startCluster(parts, 2);
  const [token, app] = [await connectorToken(near), await near.phone()];
  const rows = [];
  for (const [name, signal] of Object.entries(FAULTS)) {
    const seconds = [];
    while (seconds.length < ROUNDS) {
      await using desktop = await (await ScriptedDesktop.dialWith(far.url, token)).greet("home");
      const pending = app.op("home", "session.list");
      await desktop.next("req");
      // So that the rounds meet the nodes' beats at different points.
      await sleep(seconds.length * 100);
      const began = performance.now();
      Deno.kill(far.server.pid, signal);
      assert.equal(refusal(await pending), "503 link_lost");
      seconds.push((performance.now() - began) / 1000);
      await far.server.stop("SIGKILL");
      await far.start();
    }
    const worst = Math.max(...seconds);
    rows.push({
      Node: name,
      "Median s": median(seconds).toFixed(1),
      "Worst s": worst.toFixed(1),
      Target: against(worst, TARGET_S),
    });
  }
  printTable(`Time to link_lost: ${ROUNDS} rounds`, rows);
}
