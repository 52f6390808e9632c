// Simulates a computer on which DSH is installed, for tests in which the bridge has to find or start DSH by itself.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDsh, listProcesses } from "../../src/host/launch/processes.ts";
import { tempDir } from "../bridge/cli.ts";
import { eventually } from "../inbox.ts";
import { DSH, NODE } from "../install.ts";
import { startModel } from "../model/server.ts";

/**
 * Looks in the process list, because in a container a dead orphan can stay a zombie, which a signal would take for
 * alive.
 */
export async function isRunning(pid) {
  return (await listProcesses()).some((process) => process.pid === pid && isDsh(process));
}

/** A computer with the pinned DSH on its PATH as `dsh`, on a throwaway home. It takes a free port unless given one. */
export function computerWithDsh() {
  const dir = tempDir();
  const model = startModel();
  const [bin, home, starts] = ["my bin", "home", "starts"].map((name) => join(dir.path, name));
  for (const folder of [bin, home]) mkdirSync(folder);
  writeFileSync(starts, "");
  const script = `#!/bin/sh
echo "$$ $* $BRIDGE_SECRET" >> '${starts}'
export HOME='${home}' DSH_TELEMETRY_DISABLED=1 DEEPSEEK_API_KEY=scripted
export DEEPSEEK_BASE_URL=${model.url} DEEPSEEK_SEARCH_BASE_URL=${model.url}
cd
case "$*" in *--port*) ;; *) set -- "$@" --port 0;; esac
exec '${NODE}' '${DSH}' "$@"
`;
  writeFileSync(join(bin, "dsh"), script, { mode: 0o755 });

  /** The pid and the arguments of each start. */
  const started = () =>
    [...readFileSync(starts, "utf8").matchAll(/^(\d+) (.*)$/gm)].map(([, pid, args]) => [+pid, args.trim()]);
  return {
    root: dir.path,
    bin,
    home,
    model,
    started,
    env: { PATH: `${bin}:/usr/bin:/bin`, DSH_HOME: join(dir.path, "dsh") },
    async [Symbol.asyncDispose]() {
      for (const [pid] of started()) {
        if (await isRunning(pid)) Deno.kill(pid, "SIGKILL");
        await eventually(async () => !await isRunning(pid));
      }
      await model.stop();
      dir[Symbol.dispose]();
    },
  };
}
