// The npm launcher, laid out as npm installs it, with this Deno and a small program in place of the bundle.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import npmPackage from "../../package.json" with { type: "json" };
import { ROOT } from "../../testkit/bridge/cli.ts";
import { start } from "../../testkit/system/process.ts";
import { findProgram } from "../../testkit/system/programs.ts";
import { bareMachine } from "./bare_machine.ts";

function installed(program) {
  const machine = bareMachine("node");
  const root = join(machine.path, "my prefix/node_modules", npmPackage.name);
  for (const name of ["package.json", "packaging"]) cpSync(join(ROOT, name), join(root, name), { recursive: true });
  mkdirSync(join(root, "dist"));
  writeFileSync(join(root, "dist/bridge.js"), `export {};\n${program}`);
  for (const name of Object.keys(npmPackage.optionalDependencies)) {
    mkdirSync(join(root, "node_modules", name), { recursive: true });
    symlinkSync(Deno.execPath(), join(root, "node_modules", name, "deno"));
  }
  const command = join(root, npmPackage.bin.bridge);
  return { ...machine, root, command, run: (...args) => machine.start(command, args) };
}

Deno.test("arguments, output and the exit code pass through, whatever project the folder holds", async () => {
  using bridge = installed(`console.log(JSON.stringify(Deno.args)); console.error("log"); Deno.exit(7);`);
  for (const name of ["package.json", "deno.json", "deno.lock", ".npmrc"]) writeFileSync(join(bridge.cwd, name), "{ [");
  const args = ["--version", "two words", "", "--", "$HOME", "-A"];
  assert.deepEqual(await bridge.run(...args).exited, { code: 7, stdout: `${JSON.stringify(args)}\n`, stderr: "log\n" });
});

Deno.test("the program has the permissions of the binary, and Deno looks for no update", async () => {
  using bridge = installed(`const state = (name) => Deno.permissions.querySync({ name }).state === "granted";
    console.log(state("net"), state("ffi"), typeof Deno.openKv, Deno.env.get("DENO_NO_UPDATE_CHECK"));`);
  assert.equal((await bridge.run().exited).stdout, "true false function 1\n");
});

Deno.test("standard input and a shell's <(…) reach the program", async () => {
  using bridge = installed(`console.log(await new Response(Deno.stdin.readable).text(),
    ...Deno.args.map((arg) => Deno.readTextFileSync(arg.replace("--file=", ""))));`);
  // Node closes the low descriptors, which zsh uses, even where it leaves bash's high ones open.
  const script = `printf a | "$0" <(printf b) --file=/dev/fd/11 11< <(printf c)`;
  const { stdout, stderr } = await bridge.start("/bin/bash", ["-c", script, bridge.command]).exited;
  assert.equal(stdout, "a b c\n", stderr);
});

for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  Deno.test(`${signal} reaches the program, and the launcher waits for its answer`, async () => {
    using bridge = installed(`Deno.addSignalListener("${signal}", () => Deno.exit(42));
      setInterval(() => {}, 1000); console.log("ready");`);
    const running = bridge.run();
    await running.printed(/ready/);
    assert.equal((await running.stop(signal)).code, 42);
  });
}

Deno.test("if the launcher is killed, the program is asked to stop", async () => {
  using bridge = installed(`Deno.addSignalListener("SIGTERM", () => Deno.exit(console.log("stopping")));
    setTimeout(() => {}, 60_000); console.log("ready");`);
  const running = bridge.run();
  await running.printed(/ready/);
  // The output ends only when the program has ended too.
  assert.equal((await running.stop("SIGKILL")).stdout, "ready\nstopping\n");
});

/** Deno cannot open a terminal. This runs a command in one, closes it, and prints the command's wait status. */
const HANG_UP = `import os, pty, sys
pid, terminal = pty.fork()
if not pid: os.execv(sys.argv[1], sys.argv[1:])
os.read(terminal, 100)
os.close(terminal)
print(os.waitpid(pid, 0)[1])`;
const PYTHON = findProgram("python3");

Deno.test("closing the terminal does not make the launcher abort", { ignore: !PYTHON }, async () => {
  using bridge = installed(`Deno.addSignalListener("SIGHUP", () => Deno.exit(0));
    setInterval(() => {}, 1000); console.log("ready");`);
  // With this machine's environment, which a version manager's Python needs.
  const env = { DENO_DIR: bridge.env.DENO_DIR };
  const { stdout, stderr } = await start(PYTHON, ["-c", HANG_UP, bridge.command], { env }).exited;
  assert.equal(stdout, "0\n", stderr);
});

for (const signal of ["SIGTERM", "SIGKILL"]) {
  Deno.test(`if the program dies of ${signal}, so does the launcher`, async () => {
    using bridge = installed(`Deno.kill(Deno.pid, "${signal}"); setInterval(() => {}, 1000);`);
    assert.deepEqual(await once(spawn(bridge.command, { env: bridge.env, stdio: "ignore" }), "exit"), [null, signal]);
  });
}

Deno.test("without the platform's package, one line says how to get it", async () => {
  using bridge = installed("");
  rmSync(join(bridge.root, "node_modules"), { recursive: true });
  const { code, stderr } = await bridge.run().exited;
  assert.match(`${code} ${stderr}`, /^1 error: The package @deno\/\S+ is missing\..*--include=optional.*\n$/);
});
