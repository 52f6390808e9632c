import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { FAKE_DENO, releaseLab } from "./release_lab.ts";

const ARCHIVE = "bridge-linux-x64.tar.gz";

/** A release on loopback, and a Linux x64 machine that has an older bridge in `~/.local/bin`. */
async function published({ targets = ["linux-x64"], deno = FAKE_DENO } = {}) {
  const lab = releaseLab();
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    const path = join(lab.release, new URL(url).pathname.replace("/v1/", ""));
    return fs.existsSync(path) ? new Response(fs.readFileSync(path)) : new Response(null, { status: 404 });
  });
  const url = `http://127.0.0.1:${server.addr.port}/v1`;
  lab.fake("deno", deno);
  await lab.run("compile.sh", targets);
  await lab.run("packaging/finish_release.sh", [url]);

  const binary = join(lab.home, ".local/bin/bridge");
  fs.mkdirSync(dirname(binary), { recursive: true });
  fs.writeFileSync(binary, "older");
  const site = {
    ...lab,
    url,
    binary,
    script: join(lab.release, "install.sh"),
    become(system, processor, libc = "GNU libc") {
      lab.fake("uname", `if [ "$1" = -s ]; then echo ${system}; else echo ${processor}; fi`);
      lab.fake("ldd", `echo ${libc} >&2`);
    },
    install: (env) => lab.start("/bin/sh", ["-c", 'cat "$0" | sh', site.script], { env }).exited,
    assertUntouched() {
      assert.deepEqual([fs.readdirSync(dirname(binary)), fs.readFileSync(binary, "utf8")], [["bridge"], "older"]);
    },
    async assertRefused(message, env) {
      const { code, stderr } = await site.install(env);
      assert.equal(code, 1, stderr);
      assert.match(stderr, message);
      site.assertUntouched();
    },
    [Symbol.asyncDispose]: () => server.shutdown().finally(lab[Symbol.dispose]),
  };
  site.become("Linux", "x86_64");
  return site;
}

const versionOf = (binary) => execFileSync(binary, { encoding: "utf8" }).trim();

Deno.test("the install script picks the platform's archive from the release that it was published in", async () => {
  await using site = await published({ targets: ["linux-x64", "linux-arm64", "macos-arm64"] });
  for (
    const [system, processor, triple] of [
      ["Linux", "x86_64", "x86_64-unknown-linux-gnu"],
      ["Linux", "aarch64", "aarch64-unknown-linux-gnu"],
      ["Darwin", "arm64", "aarch64-apple-darwin"],
    ]
  ) {
    site.become(system, processor);
    const { code, stderr } = await site.install();
    assert.deepEqual([code, stderr, versionOf(site.binary)], [0, "", triple]);
    assert.deepEqual(fs.readdirSync(dirname(site.binary)), ["bridge"]);
  }
});

Deno.test("an upgrade does not write into the file that a running bridge has open", async () => {
  await using site = await published();
  const running = fs.openSync(site.binary);
  assert.match((await site.install()).stdout, /restart it/);
  assert.equal(fs.readFileSync(running, "utf8"), "older");
  fs.closeSync(running);
});

Deno.test("it makes a folder with spaces, and says when PATH will not find the bridge in it", async () => {
  await using site = await published();
  const folder = join(site.home, "My Tools/b in");
  const install = async (PATH) => (await site.install({ BRIDGE_INSTALL_DIR: folder, PATH })).stdout;
  assert((await install(site.env.PATH)).includes(`export PATH="${folder}:$PATH"`));
  assert.equal(versionOf(join(folder, "bridge")), "x86_64-unknown-linux-gnu");
  assert.doesNotMatch(await install(`${folder}:${site.env.PATH}`), /PATH/);
  site.fake("bridge", "");
  assert.match(await install(`${site.env.PATH}:${folder}`), /Another program, .*\/bin\/bridge, comes before it/);
  site.assertUntouched();
});

Deno.test("nothing is installed without a sum that matches", async () => {
  await using site = await published();
  const sums = join(site.release, "SHA256SUMS");
  fs.appendFileSync(join(site.release, ARCHIVE), "\0");
  await site.assertRefused(/does not match its sum/);
  fs.writeFileSync(sums, fs.readFileSync(sums, "utf8").replace(ARCHIVE, `${ARCHIVE}.sig`));
  await site.assertRefused(/has no sum for bridge-linux-x64/);
  fs.rmSync(sums);
  await site.assertRefused(/Cannot download \S+SHA256SUMS/);
});

Deno.test("a binary that does not run here does not replace the one that does", async () => {
  await using site = await published({ deno: FAKE_DENO.replace("echo %s", "false %s") });
  await site.assertRefused(/does not run on this system/);
});

Deno.test("a system that has no binary, or a folder that cannot be made, is told so", async () => {
  await using site = await published();
  await site.assertRefused(/Cannot write to/, { BRIDGE_INSTALL_DIR: join(site.binary, "bin") });
  site.become("Linux", "x86_64", "musl libc");
  await site.assertRefused(/^error: bridge needs glibc.*\n$/);
  site.become("Linux", "riscv64");
  await site.assertRefused(/no bridge for riscv64/);
  site.become("FreeBSD", "amd64");
  await site.assertRefused(/no bridge for FreeBSD/);
  site.become("MINGW64_NT-10.0", "x86_64");
  await site.assertRefused(/bridge-windows-x64.zip/);
});

Deno.test("BRIDGE_DOWNLOAD_URL overrides the address, and the script in the source has none", async () => {
  await using site = await published();
  await site.assertRefused(/Cannot download \S+mirror/, { BRIDGE_DOWNLOAD_URL: `${site.url}/mirror` });
  site.script = join(site.project, "packaging/install.sh");
  await site.assertRefused(/Set BRIDGE_DOWNLOAD_URL.*npm install .*"git\+file:\/\/\$PWD"/s);
  assert.equal((await site.install({ BRIDGE_DOWNLOAD_URL: `${site.url}/` })).code, 0);
});

Deno.test("a script that is cut off after any line does nothing", async () => {
  await using site = await published();
  // A real download would wait for the server, which cannot answer during spawnSync.
  site.fake("curl", "exit 1");
  const before = site.calls();
  const lines = fs.readFileSync(site.script, "utf8").trimEnd().split("\n");
  const run = (count) => spawnSync("/bin/sh", ["-c", lines.slice(0, count).join("\n")], { env: site.env });
  for (let count = 1; count < lines.length; count++) run(count);
  assert.deepEqual(site.calls(), before);
  run(lines.length);
  assert.equal(site.calls("curl").length, 1);
});
