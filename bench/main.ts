// `deno task bench [NAME…]` measures the bundle on loopback.
import { cpus } from "node:os";
import { CHROMIUM } from "../test/rig/browser.ts";
import { REDIS } from "../test/rig/redis.ts";
import { relayFailover } from "./relay_failover.ts";
import { relayLatency } from "./relay_latency.ts";
import { relayMemory } from "./relay_memory.ts";
import { webApp } from "./web_app.ts";

const BENCHMARKS = {
  "relay-latency": relayLatency,
  "relay-memory": relayMemory,
  "relay-failover": relayFailover,
  web: webApp,
};

const names = Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS);
const fault = names.every((name) => Object.hasOwn(BENCHMARKS, name))
  ? names.some((name) => !(name === "web" ? CHROMIUM : REDIS)) &&
    "The relay's need Redis or Valkey, and `web` Chromium."
  : `The benchmarks are ${Object.keys(BENCHMARKS).join(", ")}.`;
if (fault) {
  console.error(fault);
  Deno.exit(2);
}
console.log(`Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores`);
for (const name of names) await BENCHMARKS[name]();
