// Installs the work tree with npm in both documented ways, where there is no Deno, and runs each command.
// It needs the npm registry, so it is not one of `deno task test`.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { LOOPBACK, NO_DSH, ROOT } from "../../testkit/bridge/cli.ts";
import { eventually } from "../../testkit/inbox.ts";
import { start } from "../../testkit/system/process.ts";
import { bareMachine } from "./bare_machine.ts";
import { DENO_VERSION } from "./release_lab.ts";
import { checkWebApp } from "./web_page.ts";

async function outputOf(running) {
  const { code, stdout, stderr } = await running.exited;
  assert.equal(code, 0, stdout + stderr);
  return stdout.trim();
}

/** Commits the work tree, with what is not yet committed, to a new repository. */
async function snapshot(repository) {
  const git = (...args) => outputOf(start("git", ["--git-dir", repository, ...args], { cwd: ROOT }));
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"];
  await git("init", "--bare");
  await git("--work-tree", ROOT, "add", "--all");
  await git("--work-tree", ROOT, ...identity, "commit", "--no-gpg-sign", "--no-verify", "--message", "Snapshot");
}

/** It serves the web app from a folder with a broken project in it, stops at Ctrl-C, and gives its exit codes. */
async function checkCommand(command) {
  using machine = bareMachine("node");
  for (const name of ["package.json", "deno.json"]) writeFileSync(join(machine.cwd, name), "{ [");
  const args = ["serve", "--dsh-url", NO_DSH, ...LOOPBACK];
  const server = spawn(command, args, { cwd: machine.cwd, env: machine.env, detached: true });
  let log = "";
  let isClosed = false;
  const closed = once(server, "close").finally(() => isClosed = true);
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => log += text);
  try {
    const [, localUrl] = await eventually(() => {
      assert(!isClosed, log);
      return /plain HTTP at (\S+)\n/.exec(log);
    });
    await checkWebApp(localUrl);
    await outputOf(machine.start(command, ["pair"]));
  } finally {
    // A terminal signals the whole process group, so the bridge gets this both directly and from the launcher.
    if (!isClosed) Deno.kill(-server.pid, "SIGINT");
  }
  assert.deepEqual(await closed, [0, null], log);
  assert.equal((await machine.start(command, ["status"]).exited).code, 1);
  assert.equal((await machine.start(command, ["status", "--no-such-flag"]).exited).code, 2);
}

async function main() {
  using machine = bareMachine("node", "npm", "npx", "git");
  const [repository, clone] = ["repository.git", "clone"].map((name) => join(machine.path, name));
  // The home folder stays, for the registry's address and the caches.
  const run = (program, args, cwd = machine.cwd) =>
    outputOf(start(program, args, { cwd, env: { PATH: machine.env.PATH, npm_config_prefer_offline: "true" } }));
  const npm = (args, cwd) => run(join(machine.bin, "npm"), [...args, "--no-audit", "--no-fund"], cwd);

  async function tryInstall(name, ...source) {
    const prefix = join(machine.path, `${name} prefix`);
    await npm(["install", "-g", "--prefix", prefix, ...source]);
    await checkCommand(join(prefix, "bin/bridge"));
    console.log(`npm: install from ${name} ok`);
  }

  async function fromTarball() {
    await run("git", ["clone", repository, clone]);
    const tarball = (await npm(["pack", "--pack-destination", machine.cwd], clone)).split("\n").at(-1);
    rmSync(clone, { recursive: true });
    await tryInstall("tarball", join(machine.cwd, tarball));
  }

  await snapshot(repository);
  // Two first runs of npx would race to fill the same folder of its cache.
  await run(join(machine.bin, "npx"), ["-y", `deno@${DENO_VERSION}`, "--version"]);
  const fromGit = tryInstall("git", "--install-links", "--allow-git=root", `git+${pathToFileURL(repository)}`);
  // Both must end before their folder is removed.
  for (const { status, reason } of await Promise.allSettled([fromTarball(), fromGit])) {
    if (status === "rejected") throw reason;
  }
}

await main();
