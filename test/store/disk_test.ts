import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { startDeno, tempDir } from "../../testkit/bridge/cli.ts";

/** A mount namespace of its own lets disk_story.ts have a real disk that fills up. */
const PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"];
const canMount =
  spawnSync(PRIVATE_MOUNTS[0], [...PRIVATE_MOUNTS.slice(1), "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;

Deno.test(
  "a disk that is full or read-only costs no identity, pairing or revocation",
  { ignore: !canMount },
  async () => {
    using dir = tempDir();
    const args = ["run", "-A", "--quiet", join(import.meta.dirname, "disk_story.ts"), dir.path];
    const { code, stdout, stderr } = await startDeno(args, { via: PRIVATE_MOUNTS }).exited;
    assert.deepEqual([code, stdout], [0, "The end\n"], stderr);
  },
);
