#!/usr/bin/env node
// The `bridge` command of the npm package: runs the bundle on the Deno that npm installed for this platform.
//
// To install from a git URL, npm 11 needs --install-links or it leaves a dead link, and npm 12 needs --allow-git. Its
// warning that `allowScripts` does not cover `prepare` does no harm, since the package is already built by then.
// No remote git URL has been tried, and npm 10 and 12 only by hand.
//
// No permission in deno_flags.json is narrowed to a list: the paths, addresses and programs are chosen at run time, and
// libraries ask for system facts too.
import { spawn } from "node:child_process";
import { closeSync } from "node:fs";
import { createRequire } from "node:module";
import { constants } from "node:os";
import process from "node:process";

const require = createRequire(import.meta.url);
const isWindows = process.platform === "win32";
const SIGNALS = isWindows ? ["SIGINT"] : ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"];

function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

function findDeno() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `@deno/${platform}${process.platform === "linux" ? "-glibc" : ""}`;
  if (!(name in require("../package.json").optionalDependencies)) fail(`There is no bridge for ${platform}.`);
  try {
    return require.resolve(`${name}/${isWindows ? "deno.exe" : "deno"}`);
  } catch {
    const musl = process.platform === "linux" ? " It needs glibc, so npm leaves it out on musl (Alpine)." : "";
    fail(`The package ${name} is missing. Install bridge again with --include=optional.${musl}`);
  }
}

/** On Windows the commands reach the bridge through a named pipe, which Deno opens only with every permission. */
function denoFlags() {
  const flags = require("./deno_flags.json");
  return isWindows ? [...flags.filter((flag) => !flag.startsWith("--allow-")), "--allow-all"] : flags;
}

/** A shell passes `<(…)` as the path of an open descriptor, which Node would not hand on. */
function descriptorsFor(args) {
  const named = args.flatMap((arg) => /(?:^|=)\/(?:dev|proc\/self)\/fd\/(\d{1,3})$/.exec(arg)?.[1] ?? []).map(Number);
  return Array.from({ length: Math.max(2, ...named) + 1 }, (_, fd) => fd <= 2 || named.includes(fd) ? fd : "ignore");
}

/**
 * Stops the bridge if this process dies of a signal that it cannot pass on, such as SIGKILL. A shell waits for the end
 * of a pipe that only this process holds open. On Windows, Node's children end with it anyway.
 */
function stopWhenOrphaned(child) {
  if (isWindows || !child.pid) return;
  const watcher = spawn("/bin/sh", ["-c", 'read _ || kill "$0"', String(child.pid)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watcher.on("error", () => {}); // the bridge can run without it
  child.on("exit", () => watcher.kill("SIGKILL"));
}

// Ctrl-C goes to both processes and `kill` only to this one, and Node cannot tell them apart. So the bridge may get a
// signal twice, and takes that as once. On Windows the console tells the child, and `kill` would end it by force.
for (const signal of SIGNALS) process.on(signal, () => isWindows || child.kill(signal));

const args = process.argv.slice(2);
const deno = findDeno();
const child = spawn(deno, ["run", ...denoFlags(), require.resolve("../dist/bridge.js"), ...args], {
  stdio: descriptorsFor(args),
  env: { ...process.env, DENO_NO_UPDATE_CHECK: "1" },
});

stopWhenOrphaned(child);
child.on("error", ({ code }) => fail(`Cannot run ${deno} (${code}). On Linux it needs glibc.`));
child.on("exit", (code, signal) => {
  // Node restores the terminal's settings as it exits, and aborts if the terminal has been closed.
  if (!isWindows) [0, 1, 2].forEach((fd) => closeSync(fd));
  // The shell's number for a signal is for those that Node does not die of, such as SIGPIPE.
  process.exitCode = code ?? 128 + constants.signals[signal];
  if (!signal) return;
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
});
