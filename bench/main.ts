// `deno task bench [NAME…]` measures the bundle on loopback.
import { cpus } from "node:os";
import { REDIS } from "../test/rig/redis.ts";
import { relayFailover } from "./relay_failover.ts";
import { relayLatency } from "./relay_latency.ts";
import { relayMemory } from "./relay_memory.ts";

const BENCHMARKS = { "relay-latency": relayLatency, "relay-memory": relayMemory, "relay-failover": relayFailover };

const names = Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS);
const fault = names.every((name) => Object.hasOwn(BENCHMARKS, name))
  ? !REDIS && "Install redis-server or valkey-server first."
  : `The benchmarks are ${Object.keys(BENCHMARKS).join(", ")}.`;
if (fault) {
  console.error(fault);
  Deno.exit(2);
}
console.log(`Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores`);
for (const name of names) await BENCHMARKS[name]();
