import { join } from "node:path";
import { canMakeNetwork, runInSandbox } from "../../testkit/net/namespaces.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";

pebbleTest("a phone on another network reaches a computer behind NAT, by real names and ports", async () => {
  await runInSandbox(join(import.meta.dirname, "reach_namespaces_story.ts"));
}, canMakeNetwork());
