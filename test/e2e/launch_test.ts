import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { openDshSource } from "../../src/cli/serve/dsh.ts";
import { Launcher } from "../../src/host/launch/launcher.ts";
import { commands, NO_DSH, startCommand } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { startFront } from "../../testkit/dsh/front/front.ts";
import { computerWithDsh, isRunning } from "../../testkit/dsh/installed_dsh.ts";
import { eventually } from "../../testkit/inbox.ts";
import { start } from "../../testkit/system/process.ts";
import { freePort } from "../../testkit/system/programs.ts";

/** The bridge with no flag about DSH, on a fake clock. `usualOrigin` stands for DSH's default port. */
async function startDefault({ env }, { usualOrigin = NO_DSH, ...options } = {}) {
  const lab = await startLab({
    source: (store, parts) => openDshSource(store, { ...parts, usualOrigin, env, ...options }),
  });
  lab.dshStatus = (test) =>
    eventually(async () => {
      lab.clock.tick(100);
      const { dsh } = await lab.admin.status();
      return test(dsh) && dsh;
    });
  return lab;
}

async function startByHand({ bin, env }, ...flags) {
  const dsh = start(join(bin, "dsh"), ["web", "--no-open", ...flags], { env, clearEnv: true });
  const [, url] = await dsh.printed(/^dsh web: (\S+)\s/m);
  return { ...dsh, url };
}

const isConnected = ({ connected }) => connected;

Deno.test("a DSH that --dsh-command starts", async (t) => {
  await using computer = computerWithDsh();
  await using parts = new AsyncDisposableStack();
  const cli = commands(join(computer.root, "data"));
  const env = { ...computer.env, BRIDGE_SECRET: "kept from the agent" };
  const serve = async () => parts.use(await cli.serveWith(["--dsh-command", `'${computer.bin}/dsh'`], env));
  let bridge = await serve();
  const first = await cli.dshStatus(isConnected);
  const phone = parts.use(await cli.pairPhone());

  await t.step("is `dsh web` on loopback, without the bridge's variables", () => {
    assert.deepEqual(computer.started().map(([, args]) => args), ["web --no-open --host 127.0.0.1"]);
    assert.equal(statSync(join(cli.dataDir, "dsh.out")).mode & 0o777, 0o600);
  });

  await t.step("goes on with its turn through a stop and a kill of the bridge, and is adopted again", async () => {
    const socket = await phone.connect();
    const { sessionId } = await socket.ask("c2s.session.create", { cwd: computer.home });
    await socket.ask("c2s.session.sendPrompt", { sessionId, text: "!wait restarts\n!say Undisturbed" });
    for (const signal of ["SIGINT", "SIGKILL"]) {
      await bridge.stop(signal);
      bridge = await serve();
      assert.partialDeepStrictEqual(await cli.dshStatus(isConnected), { pid: first.pid, url: first.url });
    }
    const again = await phone.connect();
    computer.model.release("restarts");
    assert.equal((await again.next("s2c.notify")).body, "Undisturbed");
    assert.equal(computer.started().length, 1);
  });

  await t.step("has its page opened by `bridge open`", async () => {
    const opened = join(computer.root, "opened");
    const open = (script) => {
      for (const name of ["open", "xdg-open"]) {
        writeFileSync(join(computer.bin, name), `#!/bin/sh\n${script}`, { mode: 0o755 });
      }
      return startCommand(["open", "--data-dir", cli.dataDir], { env }).exited;
    };
    assert.equal((await open(`echo "$1" > '${opened}'`)).code, 0);
    assert.equal(await eventually(() => readFileSync(opened, "utf8")), `${first.url}\n`);
  });

  await t.step("is started again when it dies", async () => {
    Deno.kill(computer.started()[0][0], "SIGKILL");
    await cli.dshStatus(({ connected, pid }) => connected && pid !== first.pid);
    assert.equal((await (await phone.connect()).list()).length, 1);
    assert.equal(computer.started().length, 2);
  });

  await t.step("is known as the bridge's with --dsh-url, and after its supervisor has been killed alone", async () => {
    const { pid, url } = await cli.dshStatus(isConnected);
    assert.match((await cli.run("stop")).stdout, new RegExp(`goes on running.*kill ${pid}\\b`));
    bridge = parts.use(await cli.serve(url));
    assert.equal((await cli.dshStatus(isConnected)).pid, pid);
    await bridge.stop();

    Deno.kill(pid, "SIGKILL");
    bridge = await serve();
    const [dshPid] = computer.started()[1];
    assert.equal((await cli.dshStatus(isConnected)).pid, dshPid);
    Deno.kill(dshPid, "SIGKILL");
    await cli.dshStatus(({ connected, pid }) => connected && pid !== dshPid);
  });

  await t.step("stops when the pid in `status` is signalled", async () => {
    const { pid } = await cli.dshStatus(isConnected);
    await bridge.stop();
    Deno.kill(pid, "SIGTERM");
    await eventually(async () => !await isRunning(computer.started()[2][0]));
  });
});

Deno.test("a DSH that will not start is tried less and less often, and its last output is shown", async () => {
  await using computer = computerWithDsh();
  const tries = join(computer.root, "tries");
  const command = `echo >> '${tries}'; printf '\\033[31mNeeds Node 24\\nsee /?token=secret\\n' >&2; exit 1 #`;
  await using lab = await startDefault(computer, { command });
  const { error } = await lab.dshStatus(({ error }) => /exited/.test(error));
  assert.match(error, /Its last output: Needs Node 24 see \/\?token=…$/);
  const begun = lab.clock.now();
  await lab.dshStatus(() => readFileSync(tries).length >= 5);
  // The waits are at least 0.8, 1.6, 3.2 and 6.4 s, and the first may have passed already.
  assert(lab.clock.now() - begun > 10_000);
  assert.doesNotMatch(lab.logged.join(), /secret/);
});

Deno.test("a DSH that is slow to appear in the process list is not taken for one that has exited", async () => {
  await using computer = computerWithDsh();
  const started = [];
  let now = 0;
  const launcher = new Launcher({
    command: () => "echo 'dsh web: http://127.0.0.1:1/'; exec sleep 600",
    env: computer.env,
    dataDir: computer.root,
    clock: { now: () => now },
    log: { info: (line) => started.push(Number(/pid (\d+)/.exec(line)[1])) },
  });
  const own = launcher.own.bind(launcher);
  let listings = 0;
  launcher.own = async () => ++listings > 2 ? await own() : undefined;
  const { signal } = new AbortController();
  await launcher.start(signal);
  try {
    now += 60_000;
    await launcher.start(signal);
    assert.equal(started.length, 1);
    assert.equal((await launcher.ready(signal)).address.origin, "http://127.0.0.1:1");
  } finally {
    for (const pid of started) Deno.kill(-pid);
  }
});

Deno.test("with no flag, a DSH on the usual port is used, and is given a minute to come back", async () => {
  await using computer = computerWithDsh();
  await using byHand = await startByHand(computer);
  await using lab = await startDefault(computer, { usualOrigin: byHand.url });
  assert.deepEqual(await lab.dshStatus(isConnected).then(({ url, pid }) => [url, pid]), [byHand.url, undefined]);
  await byHand.stop();
  await lab.dshStatus(({ error }) => /Giving it a minute/.test(error));
  assert.equal(computer.started().length, 1);
  lab.clock.tick(60_000);
  assert((await lab.dshStatus(isConnected)).pid);
  assert.equal(computer.started().length, 2);
});

Deno.test("no DSH is started beside one that runs on another port of the same home", async () => {
  await using computer = computerWithDsh();
  await using onAnyPort = await startByHand(computer);
  await using lab = await startDefault(computer);
  const { error } = await lab.dshStatus(({ error }) => /already running/.test(error));
  assert(error.includes(`pid ${onAnyPort.pid}`) && error.includes("bridge attach"));
  assert.equal((await lab.admin.attach({ origin: onAnyPort.url })).connected, true);

  await onAnyPort.stop();
  await using onNamedPort = await startByHand(computer, "--port", new URL(onAnyPort.url).port);
  await using second = await startDefault(computer, { command: "dsh" });
  assert.equal((await second.dshStatus(isConnected)).url, onNamedPort.url);
  assert.equal(computer.started().length, 2);
});

Deno.test("with no DSH anywhere the bridge says what to do, and starts one once it is on the PATH", async () => {
  await using computer = computerWithDsh();
  const script = readFileSync(join(computer.bin, "dsh"));
  Deno.removeSync(join(computer.bin, "dsh"));
  await using lab = await startDefault({ env: { ...computer.env, PATH: computer.bin } });
  await lab.dshStatus(({ error }) => /no `dsh` on the PATH. Start it with `dsh web`/.test(error));
  writeFileSync(join(computer.bin, "dsh"), script, { mode: 0o755 });
  assert((await lab.dshStatus(isConnected)).pid);
});

Deno.test("the bridge's own DSH is found without its output, and does not displace an attached one that restarts", async () => {
  await using computer = computerWithDsh();
  await using lab = await startDefault(computer, { command: `dsh web --no-open --port ${await freePort()}` });
  const own = await lab.dshStatus(isConnected);
  Deno.renameSync(join(lab.dataDir, "dsh.url"), join(computer.root, "moved"));
  await lab.restart();
  assert.partialDeepStrictEqual(await lab.dshStatus(isConnected), { url: own.url, pid: own.pid });
  Deno.renameSync(join(computer.root, "moved"), join(lab.dataDir, "dsh.url"));

  const elsewhere = { ...computer, env: { ...computer.env, DSH_HOME: join(computer.root, "other home") } };
  await using attached = await startByHand(elsewhere);
  await lab.admin.attach({ origin: attached.url });
  await attached.stop();
  await lab.dshStatus(({ error }) => /Giving it a minute/.test(error));
  await using _again = await startByHand(elsewhere, "--port", new URL(attached.url).port);
  assert.equal((await lab.dshStatus(isConnected)).url, attached.url);
});

Deno.test("a DSH that prints a public URL is reached on loopback, and logged in to with the printed token", async () => {
  await using computer = computerWithDsh();
  await using upstream = await startByHand({
    ...computer,
    env: { ...computer.env, DSH_HOME: join(computer.root, "behind") },
  });
  await using front = await startFront({ upstream: upstream.url, mode: "current" });
  const printed = `https://127.0.0.1:1/${new URL(front.url).search}`;
  const command = `echo 'dsh web: ${printed}'; exec sleep 120 # web --port ${front.port}`;
  await using lab = await startDefault(computer, { command });
  const { pid, api } = await lab.dshStatus(isConnected);
  Deno.kill(pid, "SIGTERM");
  assert.deepEqual([api, await lab.admin.pageUrl()], ["Remote API", front.url]);
  const log = await eventually(() => readFileSync(join(lab.dataDir, "dsh.out"), "utf8"));
  assert.equal(log, "dsh web: https://127.0.0.1:1/?token=…\n");
});
