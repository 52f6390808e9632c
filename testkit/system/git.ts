// Runs the real git to set up repositories for tests, benchmarks and the dev task. It reads none of the user's config,
// so that it behaves the same on every machine.
import assert from "node:assert/strict";
import { devNull } from "node:os";

const ENV = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_CONFIG_GLOBAL: devNull,
  GIT_AUTHOR_NAME: "Test",
  GIT_AUTHOR_EMAIL: "test@example.invalid",
  GIT_COMMITTER_NAME: "Test",
  GIT_COMMITTER_EMAIL: "test@example.invalid",
};
/** Housekeeping would go on in the background after the command has returned, while the test removes its folder. */
const SETTINGS = ["init.defaultBranch=main", "gc.auto=0", "maintenance.auto=false"].flatMap((pair) => ["-c", pair]);

/** Returns what git printed, without the last line break. Throws if git fails. A new repository is on `main`. */
export function git(dir, ...args) {
  const env = { ...ENV, PATH: Deno.env.get("PATH") };
  const output = new Deno.Command("git", { args: [...SETTINGS, ...args], cwd: dir, env, clearEnv: true }).outputSync();
  const [stdout, stderr] = [output.stdout, output.stderr].map((bytes) => new TextDecoder().decode(bytes));
  assert(output.success, `git ${args.join(" ")} failed: ${stderr}${stdout}`);
  return stdout.replace(/\n$/, "");
}
