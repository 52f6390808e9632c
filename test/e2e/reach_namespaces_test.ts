// Puts a relay, a computer behind NAT and a phone into network namespaces. It needs Pebble, `ip`, `nft` and the right
// to make namespaces.
import { join } from "node:path";
import { canMakeNetwork, runInSandbox } from "../../testkit/net/namespaces.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";

pebbleTest("a phone on another network reaches a computer behind NAT, by real names and ports", async () => {
  await runInSandbox(join(import.meta.dirname, "reach_namespaces_story.ts"));
}, canMakeNetwork());
