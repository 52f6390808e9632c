import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkDshLink } from "../../src/cli/doctor/dsh.ts";
import { openDshSource } from "../../src/cli/serve/dsh.ts";
import { oldNodeBehindExit, oldNodeOnPath } from "../../src/host/launch/node_version.ts";
import { INSTALL_DSH } from "../../src/host/launch/obstacles.ts";
import { isDesktop } from "../../src/host/launch/processes.ts";
import { commands, LOOPBACK, NO_DSH, startCommand, tempDir } from "../../testkit/bridge/cli.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import pinned from "../../testkit/dsh/pinned/package.json" with { type: "json" };
import { eventually } from "../../testkit/inbox.ts";
import { start } from "../../testkit/system/process.ts";

/** A `dsh` that is laid out as npm installs it and exits without a word, and a `node` that only tells its version. */
function computerWith({ node, dsh = "0.1.0-rc.8" }) {
  const dir = tempDir();
  const [bin, lib, starts] = ["bin", "dsh/lib", "starts"].map((name) => join(dir.path, name));
  for (const folder of [bin, lib]) mkdirSync(folder, { recursive: true });
  writeFileSync(starts, "");
  writeFileSync(join(bin, "node"), `#!/bin/sh\necho v${node}`, { mode: 0o755 });
  writeFileSync(join(lib, "bin.js"), `#!/bin/sh\necho >>'${starts}'`, { mode: 0o755 });
  writeFileSync(join(lib, "../package.json"), JSON.stringify({ name: "@deepseek-ai/dsh", version: dsh }));
  symlinkSync(join(lib, "bin.js"), join(bin, "dsh"));
  const env = { PATH: `${bin}:/usr/bin:/bin`, DSH_HOME: join(dir.path, "home") };
  return { ...dir, env, starts: () => readFileSync(starts).length };
}

async function startBridge({ path, env }) {
  const source = (store, parts) => openDshSource(store, { ...parts, usualOrigin: NO_DSH, env });
  const lab = await startLab({ source, dataDir: join(path, "data") });
  lab.dshStatus = (test) =>
    eventually(async () => {
      lab.clock.tick(2000);
      const { dsh } = await lab.admin.status();
      return test(dsh) && dsh;
    });
  return lab;
}

/** The saved address keeps doctor away from DSH's usual port. */
async function doctorWithoutBridge({ path, env }) {
  const dataDir = join(path, "stopped");
  await (await commands(dataDir).serve()).stop();
  return (await startCommand(["doctor", "--data-dir", dataDir, ...LOOPBACK], { env }).exited).stdout;
}

Deno.test("each DSH is held to its own range of Node versions", async () => {
  const cases = [
    ["0.1.0-rc.8", ["20.20.2", "22.18.0", "23.11.1"], ["22.19.0", "24.0.0", "26.1.0"]],
    ["0.2.2-rc.2", ["22.19.0", "24.8.0"], ["24.9.0", "24.10.0"]],
  ];
  for (const [dsh, old, enough] of cases) {
    for (const node of [...old, ...enough]) {
      using computer = computerWith({ node, dsh });
      assert.equal(await oldNodeOnPath(computer.env) !== undefined, old.includes(node), `${dsh} on ${node}`);
    }
  }
});

Deno.test("a command that may bring its own Node is judged only by the one in its crash report", async () => {
  using computer = computerWith({ node: "20.20.2" });
  const explain = (output) => oldNodeBehindExit("/opt/dsh web", output, computer.env);
  assert.equal(await explain("EADDRINUSE"), undefined);
  assert.equal(await explain("EADDRINUSE } Node.js v24.21.0"), undefined);
  assert.match((await explain("SyntaxError } Node.js v18.1.0")).summary, /found Node 18\.1\.0/);
});

Deno.test("a DSH that fails on an old Node is started once, and the log, status and doctor name the cause", async () => {
  using computer = computerWith({ node: "20.20.2" });
  await using lab = await startBridge(computer);
  const dsh = await lab.dshStatus(({ problem }) => problem);
  assert.match(dsh.error, /^DSH needs Node 24 .* found Node 20\.20\.2\. Install Node .*bin\/node\)$/);
  assert.match((await checkDshLink(dsh)).advice, /^Install Node/);
  const later = lab.clock.now() + 20_000;
  await lab.dshStatus(() => lab.clock.now() > later);
  assert.match(await doctorWithoutBridge(computer), /^FAILED +DSH +DSH needs Node 24 .* found Node 20\.20\.2/m);
  assert.equal(computer.starts(), 1);
  assert.equal(lab.logged.filter((line) => /needs Node/.test(line)).length, 1);
});

Deno.test("a DSH that fails on libraries that are too new is to be installed again", async () => {
  using computer = computerWith({ node: "24.21.0" });
  writeFileSync(join(computer.path, "bin/dsh"), "#!/bin/sh\necho 'watching requires the Cordis HMR service'");
  await using lab = await startBridge(computer);
  const dsh = await lab.dshStatus(({ problem }) => problem);
  assert.match((await checkDshLink(dsh)).advice, /npm uninstall.*--before/);
});

Deno.test("DSH Desktop is named by status and doctor, and no DSH is started beside it", async () => {
  using computer = computerWith({ node: "24.21.0" });
  const entry = "/app/node_modules/@deepseek-ai/dsh-desktop-host/lib/index.js";
  assert(!isDesktop({ args: [entry.replace("index", "cli"), "web"] }));
  await using desktop = start("/bin/sh", ["-c", "echo up; while sleep 0.1; do :; done", entry], { env: computer.env });
  await desktop.printed(/up/);
  await using lab = await startBridge(computer);
  const dsh = await lab.dshStatus(({ problem }) => problem);
  assert.match(dsh.error, /^DSH Desktop is running.* Quit/);
  assert.match((await checkDshLink(dsh)).summary, /^DSH Desktop is running/);
  assert.match(await doctorWithoutBridge(computer), /^FAILED +DSH +DSH Desktop is running/m);
  assert.equal(computer.starts(), 0);

  await desktop.stop();
  await lab.dshStatus(({ problem }) => !problem && computer.starts() > 0);
});

Deno.test("the advice installs the DSH that the tests run", () => {
  assert(INSTALL_DSH.includes(`@deepseek-ai/dsh@${pinned.dependencies["@deepseek-ai/dsh"]} `));
});
