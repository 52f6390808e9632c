// `deno task soak [NAME…] [--seed N] [--scale X] [--front 0.1.2|current]` puts the bundle and the real DSH through
// faults on loopback. The seed fixes the choices, but not how processes interleave.
//
// `--front` puts the stand-in for a newer DSH between the bridge and DSH. Only violations decide the exit code: memory
// is reported, for the bridge of `cuts` alone.
import { cpus } from "node:os";
import { parseArgs } from "node:util";
import { tempDir } from "../testkit/bridge/cli.ts";
import { installDsh } from "../testkit/install.ts";
import { killAll } from "../testkit/system/process.ts";
import { printReport } from "./report.ts";
import { runScenario } from "./run.ts";
import { bridgeKills } from "./scenarios/bridge_kills.ts";
import { cuts } from "./scenarios/cuts.ts";
import { dshCuts } from "./scenarios/dsh_cuts.ts";
import { dshKills } from "./scenarios/dsh_kills.ts";
import { heldApproval } from "./scenarios/held_approval.ts";
import { joinedCuts, joinedRestarts } from "./scenarios/joined_relay.ts";
import { relayRestarts } from "./scenarios/relay_restarts.ts";
import { silentDsh, silentPhone, silentRelay } from "./scenarios/silent_links.ts";
import { sleepAndWake } from "./scenarios/sleep_and_wake.ts";
import { slowLoad } from "./scenarios/slow_load.ts";
import { stalledReader } from "./scenarios/stalled_reader.ts";
import { steering } from "./scenarios/steering.ts";
import { strangers } from "./scenarios/strangers.ts";

/** `count` is the number of faults at a scale of 1. Those that `wait` need little CPU, and run side by side. */
const SCENARIOS = {
  "held-approval": { run: heldApproval, count: 8, waits: true, hasRelay: true },
  sleep: { run: sleepAndWake, count: 4, waits: true, hasRelay: true },
  "silent-phone": { run: silentPhone, count: 6, waits: true },
  "silent-relay": { run: silentRelay, count: 2, waits: true, hasRelay: true },
  "joined-silent": { run: silentRelay, count: 3, waits: true, isJoined: true },
  "silent-dsh": { run: silentDsh, count: 4, waits: true, hasDshLink: true },
  "slow-load": { run: slowLoad, count: 2, waits: true },
  cuts: { run: cuts, count: 1000 },
  "dsh-cuts": { run: dshCuts, count: 60, hasDshLink: true },
  "bridge-kills": { run: bridgeKills, count: 200 },
  "dsh-kills": { run: dshKills, count: 20 },
  steering: { run: steering, count: 90, hasDshLink: true },
  "relay-restarts": { run: relayRestarts, count: 12, hasRelay: true },
  "joined-restarts": { run: joinedRestarts, count: 20, isJoined: true },
  "joined-cuts": { run: joinedCuts, count: 200, isJoined: true },
  "stalled-reader": { run: stalledReader, count: 2 },
  strangers: { run: strangers, count: 3 },
};
const SIGNALS = { SIGHUP: 129, SIGINT: 130, SIGTERM: 143 };

function readArguments() {
  const options = { seed: { type: "string" }, scale: { type: "string" }, front: { type: "string" } };
  try {
    const { values: { front, ...values }, positionals } = parseArgs({
      args: Deno.args,
      options,
      allowPositionals: true,
    });
    const [seed, scale] = [Number(values.seed ?? Date.now() % 1e6), Number(values.scale ?? 1)];
    const names = positionals.length > 0 ? positionals : Object.keys(SCENARIOS);
    const isValid = names.every((name) => Object.hasOwn(SCENARIOS, name)) && Number.isInteger(seed) && scale > 0 &&
      [undefined, "0.1.2", "current"].includes(front);
    if (isValid) return { names, seed, scale, front };
  } catch { /* The usage says it all. */ }
  console.error("Usage: deno task soak [NAME…] [--seed N] [--scale X] [--front 0.1.2|current]");
  console.error(`The scenarios are ${Object.keys(SCENARIOS).join(", ")}.`);
  Deno.exit(2);
}

const { names, ...settings } = readArguments();
await installDsh();
const scratch = tempDir();
Deno.env.set("TMPDIR", scratch.path);

let leaving;
function leave(code) {
  leaving ??= (async () => {
    // A scenario that is still going may start another process while the first ones die.
    while ((await killAll()).length > 0);
    try {
      scratch[Symbol.dispose]();
    } finally {
      Deno.exit(code);
    }
  })();
}
for (const [signal, code] of Object.entries(SIGNALS)) Deno.addSignalListener(signal, () => leave(code));
for (const type of ["error", "unhandledrejection"]) {
  addEventListener(type, (event) => {
    event.preventDefault();
    if (!leaving) console.error(event.reason ?? event.error);
    leave(1);
  });
}

const { seed, scale, front } = settings;
console.log(`Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores; seed ${seed}, scale ${scale}`);
if (front) console.log(`The bridge reaches DSH through the stand-in for the ${front} API`);
const run = (name) => runScenario({ name, ...SCENARIOS[name] }, settings);
const results = await Promise.all(names.filter((name) => SCENARIOS[name].waits).map(run));
for (const name of names.filter((name) => !SCENARIOS[name].waits)) if (!leaving) results.push(await run(name));
if (!leaving) printReport(results);
leave(results.some(({ violations }) => violations.length > 0) ? 1 : 0);
