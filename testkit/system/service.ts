// A computer with a stand-in for systemd or launchd. Its PATH has nothing but the stand-ins, and its home is a
// temporary folder, so a command run on it cannot reach a real service manager or a real service's files.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { shellWord } from "../../src/cli/service/quoting.ts";
import { PROGRAM, tempDir } from "../bridge/cli.ts";
import { start } from "./process.ts";
import { readPlists, readUnits } from "./service_files.ts";

/** Passed on to the commands, since with another HOME Deno would start from an empty cache. */
const DENO_DIR = Deno.env.get("DENO_DIR") ??
  JSON.parse(
    new TextDecoder().decode(new Deno.Command(Deno.execPath(), { args: ["info", "--json"] }).outputSync().stdout),
  )
    .denoDir;

/**
 * The script behind the stand-in `systemctl`, `launchctl` and the like. It sends its name and arguments to the test,
 * and prints and exits as the test replies.
 */
const CLIENT = `const [port, ...args] = Deno.args;
  const link = await Deno.connect({ hostname: "127.0.0.1", port: Number(port) });
  await link.write(new TextEncoder().encode(JSON.stringify(args)));
  await link.closeWrite();
  const { code, text } = await new Response(link.readable).json();
  console[code ? "error" : "log"](text);
  Deno.exit(code);`;

export function writeProgram(path, script = "") {
  Deno.mkdirSync(join(path, ".."), { recursive: true });
  Deno.writeTextFileSync(path, `#!/bin/sh\n${script}\n`, { mode: 0o755 });
}

/**
 * `build` replaces fields of `Deno.build` in the commands, though not in the service that they start, and TEST_UID
 * their uid. `systemUnit(dir)` gives the `path` and the reader of a system unit, to manage that and not a user's.
 */
export function standInComputer(build, systemUnit) {
  const dir = tempDir();
  const home = join(dir.path, `h é%h&$x;<"'\\`);
  const bin = join(dir.path, "bin");
  const preload = join(dir.path, "build.js");
  const isMac = build.os === "darwin";
  Deno.mkdirSync(home);
  Deno.writeTextFileSync(
    preload,
    `Object.defineProperty(Deno, "build", { value: { ...Deno.build, ...${JSON.stringify(build)} } });
    if (Deno.env.has("TEST_UID")) Deno.uid = () => Number(Deno.env.get("TEST_UID"));`,
  );
  const { path, read } = systemUnit?.(dir.path) ?? {
    path: join(home, isMac ? "Library/LaunchAgents/local.dsh-bridge.plist" : "c/systemd/user/dsh-bridge.service"),
    read: (text) => (isMac ? readPlists : readUnits)([text])[0],
  };
  const manager = standInManager(() => read(Deno.readTextFileSync(path)), systemUnit ? "--system" : "--user");

  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const served = (async () => {
    for await (const link of listener) {
      const buffer = new Uint8Array(4096);
      let size = 0;
      for (let count; (count = await link.read(buffer.subarray(size)));) size += count;
      const answer = await manager.answer(JSON.parse(new TextDecoder().decode(buffer.subarray(0, size))));
      await link.write(new TextEncoder().encode(JSON.stringify({ code: 0, text: "", ...answer })));
      link.close();
    }
  })();
  for (const name of isMac ? ["launchctl"] : ["systemctl", "loginctl", "journalctl"]) {
    const words = [Deno.execPath(), "eval", "--no-config", CLIENT, "--", String(listener.addr.port), name];
    writeProgram(join(bin, name), `exec ${words.map(shellWord).join(" ")} "$@"`);
  }

  const run = (args, { env, cwd = home } = {}) =>
    start(Deno.execPath(), ["run", "--quiet", "--preload", preload, ...PROGRAM, ...args], {
      cwd,
      clearEnv: true,
      env: { HOME: home, XDG_CONFIG_HOME: join(home, "c"), PATH: bin, DENO_DIR, DENO_NO_UPDATE_CHECK: "1", ...env },
    });
  return {
    root: dir.path,
    home,
    bin,
    path,
    dataDir: join(home, "data"),
    manager,
    read,
    run,
    service: (args, options) => run(["service", ...args], options).exited,
    isInstalled: () => existsSync(path),
    async [Symbol.asyncDispose]() {
      listener.close();
      await served;
      await manager.stop();
      dir[Symbol.dispose]();
    },
  };
}

/** A service manager that starts the command in the service's file, with only that file's variables and no restarts. */
function standInManager(readFile, scope) {
  let job, exitCode, isLoaded = false, isLeaving = false, isDisabled = true, isTaken = false;
  const pid = () => job && exitCode === undefined ? job.pid : 0;
  const refusal = (code, text) => ({ code, text });

  function launch() {
    const { argv, env, cwd, job: plist } = readFile();
    const toLog = plist ? ["/bin/sh", "-c", 'exec "$@" >>"$0" 2>&1', plist.StandardErrorPath] : [];
    const [program, ...args] = [...toLog, ...argv];
    job = start(program, args, { cwd, env, clearEnv: true });
    [exitCode, isLoaded] = [undefined, true];
    job.exited.then(({ code }) => exitCode = code);
  }
  async function stop() {
    await job?.stop();
    isLoaded = false;
  }

  /** After a failure that is not misuse, systemd waits to start a unit again. */
  const activeState = () =>
    !isLoaded ? "inactive" : pid() ? "active" : { 0: "inactive", 2: "failed" }[exitCode] ?? "activating";

  const verbs = {
    "systemctl show": () => ({ text: `MainPID=${pid()}\nActiveState=${activeState()}` }),
    "systemctl start": launch,
    "systemctl stop": stop,
    "systemctl restart": () => stop().then(launch),
    "loginctl show-user": () => ({ text: "Linger=no" }),
    "launchctl enable": () => void (isDisabled = false),
    "launchctl bootout": () => void (isLeaving = isTaken = true),
    "launchctl bootstrap"() {
      if (!(isDisabled || isLoaded || isTaken)) return launch();
      isTaken = false;
      return refusal(5, "Bootstrap failed: 5: Input/output error");
    },
    async "launchctl print"(target) {
      if (/^gui\/\d+$/.test(target)) return {};
      if (!isLoaded) return refusal(113, "Could not find service");
      const text = pid() ? `\tpid = ${pid()}\n\tlast exit code = (never exited)` : `\tlast exit code = ${exitCode}`;
      if (isLeaving) await stop();
      isLeaving = false;
      return { text };
    },
  };
  const manager = {
    /** The verbs that were called, less those that only read. */
    calls: [],
    hasSession: true,
    job: () => job,
    stop,
    answer(words) {
      const [program, verb, ...args] = words.filter((word) => word !== scope);
      if (program === "journalctl") return { text: job?.output.stderr };
      if (program === "systemctl" && words[1] !== scope) return refusal(1, "Access denied");
      if (!manager.hasSession) return refusal(program === "launchctl" ? 125 : 1, "No session");
      if (!/^(show|print)/.test(verb)) manager.calls.push(verb);
      return verbs[`${program} ${verb}`]?.(...args);
    },
  };
  return manager;
}
