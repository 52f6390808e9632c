import assert from "node:assert/strict";
import { join } from "node:path";
import { startDeno, tempDir } from "../../testkit/bridge/cli.ts";
import { canMakeNetwork, SANDBOX } from "../../testkit/net/namespaces.ts";
import { pebbleTest } from "../../testkit/system/pebble.ts";

pebbleTest("a phone on another network reaches a computer behind NAT, by real names and ports", async () => {
  using dir = tempDir();
  const args = ["run", "-A", "--quiet", join(import.meta.dirname, "reach_namespaces_story.ts"), dir.path];
  const { code, stdout, stderr } = await startDeno(args, { via: SANDBOX, env: { TMPDIR: dir.path } }).exited;
  assert.deepEqual([code, stdout], [0, "The end\n"], stderr);
}, canMakeNetwork());
