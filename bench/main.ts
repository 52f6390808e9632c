// `deno task bench [NAME…]` measures the bundle on loopback.
import { cpus } from "node:os";
import { CHROMIUM } from "../testkit/browser/chromium.ts";
import { NGINX_STREAM } from "../testkit/system/nginx.ts";
import { REDIS } from "../testkit/system/redis.ts";
import { busyLink } from "./busy_link.ts";
import { churnMemory } from "./churn_memory.ts";
import { frameCpu } from "./frame_cpu.ts";
import { gitChanges } from "./git_changes.ts";
import { linkTime } from "./link_time.ts";
import { longReplies } from "./long_replies.ts";
import { menuTime } from "./menu_time.ts";
import { reach } from "./reach.ts";
import { reachMemory } from "./reach_memory.ts";
import { relayFailover } from "./relay_failover.ts";
import { relayLatency } from "./relay_latency.ts";
import { relayMemory } from "./relay_memory.ts";
import { scale } from "./scale.ts";
import { sessionOpen } from "./session_open.ts";
import { sessionSearch } from "./session_search.ts";
import { startUp } from "./start_up.ts";
import { tokenDelay } from "./token_delay.ts";
import { webApp } from "./web_app.ts";
import { webReopen } from "./web_reopen.ts";
import { webViewer } from "./web_viewer.ts";

const redis = { lacks: !REDIS && "Redis or Valkey" };
const nginx = { lacks: !NGINX_STREAM && "nginx with its stream module" };
const linux = { lacks: Deno.build.os !== "linux" && "Linux" };
const BENCHMARKS = {
  token: { run: tokenDelay },
  cpu: { run: frameCpu },
  open: { run: sessionOpen },
  "long-replies": { run: longReplies, ...linux },
  link: { run: linkTime },
  "busy-link": { run: busyLink },
  start: { run: startUp },
  churn: { run: churnMemory, ...linux },
  scale: { run: scale },
  search: { run: sessionSearch },
  menus: { run: menuTime },
  "relay-latency": { run: relayLatency, ...redis },
  "relay-memory": { run: relayMemory, ...redis },
  "relay-failover": { run: relayFailover, ...redis },
  reach: { run: reach, ...nginx },
  "reach-memory": { run: reachMemory, ...nginx },
  web: { run: webApp, lacks: !CHROMIUM && "Chromium" },
  reopen: { run: webReopen, lacks: !CHROMIUM && "Chromium" },
  viewer: { run: webViewer, lacks: !CHROMIUM && "Chromium" },
  changes: { run: gitChanges },
};

const names = Deno.args.length > 0 ? Deno.args : Object.keys(BENCHMARKS);
const faults = names.every((name) => Object.hasOwn(BENCHMARKS, name))
  ? names.filter((name) => BENCHMARKS[name].lacks).map((name) => `${name} needs ${BENCHMARKS[name].lacks}.`)
  : [`The benchmarks are ${Object.keys(BENCHMARKS).join(", ")}.`];
if (faults.length > 0) {
  console.error(faults.join("\n"));
  Deno.exit(2);
}
console.log(`Deno ${Deno.version.deno} on ${Deno.build.target}, ${cpus().length} cores`);
for (const name of names) await BENCHMARKS[name].run();
