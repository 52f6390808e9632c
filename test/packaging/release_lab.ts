// A copy of the release scripts, with stand-ins for the programs that only a real release can run.
import { cpSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import npmPackage from "../../package.json" with { type: "json" };
import { ROOT } from "../../testkit/bridge/cli.ts";
import { bareMachine } from "./bare_machine.ts";

export const DENO_VERSION = npmPackage.optionalDependencies["@deno/darwin-arm64"];

/** Its "binary" is a script that prints its target as its version. */
export const FAKE_DENO = `
case $1 in
  --version) echo "deno ${DENO_VERSION} (stable)" ;;
  task) mkdir -p dist ;;
  compile)
    while [ $# -gt 1 ]; do
      case $1 in --target) target=$2 ;; --output) output=$2 ;; esac
      shift
    done
    printf '#!/bin/sh\\necho %s\\n' "$target" >"$output"
    chmod +x "$output" ;;
esac`;

export function releaseLab() {
  const machine = bareMachine();
  const project = join(machine.path, "the project");
  const log = join(machine.path, "calls");
  for (const name of ["compile.sh", "packaging", "LICENSE"]) {
    cpSync(join(ROOT, name), join(project, name), { recursive: true });
  }
  const lab = {
    ...machine,
    project,
    release: join(project, "dist/release"),
    fake(name, script) {
      writeFileSync(join(machine.bin, name), `#!/bin/sh\necho "${name} $*" >>'${log}'\n${script}\n`, { mode: 0o755 });
    },
    /** The command lines that the stand-ins were given. */
    calls: (prefix = "") =>
      (existsSync(log) ? readFileSync(log, "utf8") : "").split("\n").filter((line) => line && line.startsWith(prefix)),
    run: (script, args = [], env = {}) => machine.start(join(project, script), args, { env }).exited,
  };
  lab.fake("deno", FAKE_DENO);
  lab.fake("npm", 'echo package >"$3/name-1.0.0.tgz"');
  return lab;
}
