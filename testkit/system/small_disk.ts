// A real disk that fills up: a small tmpfs, in a mount namespace that a test's script has to itself.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startDeno, tempDir } from "../bridge/cli.ts";

const PRIVATE_MOUNTS = ["unshare", "--map-root-user", "--mount"];

/** Runs the script at that URL with a folder to mount on as its argument. It has to print "The end". */
export function diskTest(name, script) {
  const { status } = spawnSync(PRIVATE_MOUNTS[0], [...PRIVATE_MOUNTS.slice(1), "mount", "-t", "tmpfs", "none", "/mnt"]);
  Deno.test(name, { ignore: status !== 0 }, async () => {
    using dir = tempDir();
    const { code, stdout, stderr } = await startDeno(["run", "-A", "--quiet", script, dir.path], {
      via: PRIVATE_MOUNTS,
    })
      .exited;
    assert.deepEqual([code, stdout], [0, "The end\n"], stderr);
  });
}

export function mountSmallDisk(folder) {
  const filler = join(folder, "filler");
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=3m", "none", folder]);
  return {
    fill: () => assert.throws(() => writeFileSync(filler, new Uint8Array(4e6), { flag: "a" }), { code: "ENOSPC" }),
    free: () => rmSync(filler),
  };
}
