import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import DENO_FLAGS from "../../packaging/deno_flags.json" with { type: "json" };
import { findProgram } from "../../testkit/system/programs.ts";
import { DENO_VERSION, FAKE_DENO, releaseLab } from "./release_lab.ts";

const SIGNED = { MACOS_SIGN_IDENTITY: "Developer ID Application: A & B", MACOS_NOTARY_PROFILE: "notary" };
const ignore = !findProgram("zip") || !findProgram("unzip");

const read = (program, ...args) => execFileSync(program, args, { encoding: "utf8" });

/** The folder has these files and a SHA256SUMS that is right for each. */
function assertSummed(folder, names) {
  assert.deepEqual(readdirSync(folder).sort(), ["SHA256SUMS", ...names]);
  const sum = (name) => createHash("sha256").update(readFileSync(join(folder, name))).digest("hex");
  assert.equal(readFileSync(join(folder, "SHA256SUMS"), "utf8"), names.map((it) => `${sum(it)}  ${it}\n`).join(""));
}

function fakeApple(lab, status) {
  lab.fake("codesign", 'for last; do :; done; [ "$1" = --verify ] || echo "# signed" >>"$last"');
  lab.fake("xcrun", `echo '{"id":"1","status":"${status}"}'`);
}

Deno.test("compile.sh builds once, and archives every target with the licence", { ignore }, async () => {
  using lab = releaseLab();
  const { code, stderr } = await lab.run("compile.sh");
  assert.equal(code, 0, stderr);
  const tarballs = {
    "bridge-linux-arm64.tar.gz": "aarch64-unknown-linux-gnu",
    "bridge-linux-x64.tar.gz": "x86_64-unknown-linux-gnu",
    "bridge-macos-arm64.tar.gz": "aarch64-apple-darwin",
    "bridge-macos-x64.tar.gz": "x86_64-apple-darwin",
  };
  assertSummed(lab.release, [...Object.keys(tarballs), "bridge-windows-x64.zip"]);
  for (const [name, triple] of Object.entries(tarballs)) {
    assert.equal(read("tar", "-xzf", join(lab.release, name), "-C", lab.cwd), "");
    assert.deepEqual(readdirSync(lab.cwd).sort(), ["LICENSE", "bridge"]);
    assert.equal(read(join(lab.cwd, "bridge")), `${triple}\n`);
  }
  const zip = join(lab.release, "bridge-windows-x64.zip");
  assert.equal(read("unzip", "-Z1", zip), "bridge.exe\nLICENSE\n");
  assert.match(read("unzip", "-p", zip, "bridge.exe"), /x86_64-pc-windows-msvc/);
  assert.deepEqual(lab.calls("deno task"), ["deno task build"]);
  const flags = lab.calls("deno compile").map((line) => line.split(" --no-check")[0].split(" ").slice(2).sort());
  const onWindows = ["--allow-all", ...DENO_FLAGS.filter((flag) => !flag.startsWith("--allow-"))];
  assert.deepEqual(flags, [...Array(4).fill(DENO_FLAGS.toSorted()), onWindows.sort()]);
});

Deno.test("compile.sh refuses an unknown target in one line, before it builds any", async () => {
  using lab = releaseLab();
  const { code, stderr } = await lab.run("compile.sh", ["linux-x64", "amiga"]);
  assert.deepEqual([code, lab.calls()], [2, []]);
  assert.match(stderr, /^error: Unknown target 'amiga'.* macos-arm64 .*\n$/);
});

Deno.test("compile.sh leaves no archive of an earlier run, and takes Deno's name for a target", async () => {
  using lab = releaseLab();
  await lab.run("compile.sh", ["linux-x64"]);
  await lab.run("compile.sh", ["aarch64-apple-darwin", "macos-arm64"]);
  assertSummed(lab.release, ["bridge-macos-arm64.tar.gz"]);
});

Deno.test("compile.sh gets the pinned Deno from npx when PATH has another", async () => {
  using lab = releaseLab();
  lab.fake("deno", "echo deno 1.0.0");
  lab.fake("npx", `shift 2\n${FAKE_DENO}`);
  await lab.run("compile.sh", ["linux-x64"]);
  assertSummed(lab.release, ["bridge-linux-x64.tar.gz"]);
  assert.equal(lab.calls(`npx -y deno@${DENO_VERSION} compile`).length, 1);
});

Deno.test("what a stand-in runtime gives is not signed, named or published as a release", async () => {
  using lab = releaseLab();
  fakeApple(lab, "Accepted");
  const { code, stderr } = await lab.run("compile.sh", ["macos-arm64"], { ...SIGNED, DENORT_BIN: "deno" });
  assert.deepEqual([code, existsSync(lab.release), lab.calls("codesign")], [0, false, []]);
  assert.match(stderr, /is not bridge/);
  const [folder, name] = [join(lab.project, "dist/stand-in"), "not-a-release-macos-arm64.tar.gz"];
  assertSummed(folder, [name]);
  assert.equal(read("tar", "-tzf", join(folder, name)), "not-a-release\nLICENSE\n");
  const finish = await lab.run("packaging/finish_release.sh", ["http://127.0.0.1:1"]);
  assert.match(`${finish.code} ${finish.stderr}`, /^1 error: There is no release/);
});

Deno.test("only a macOS binary is signed and notarised, and before it is archived and summed", { ignore }, async () => {
  using lab = releaseLab();
  fakeApple(lab, "Accepted");
  await lab.run("compile.sh", ["macos-x64", "linux-x64"], SIGNED);
  const names = ["bridge-linux-x64.tar.gz", "bridge-macos-x64.tar.gz"];
  assertSummed(lab.release, names);
  const isSigned = (name) => read("tar", "-xzOf", join(lab.release, name), "bridge").includes("# signed");
  assert.deepEqual(names.map(isSigned), [false, true]);
  assert.match(lab.calls("codesign")[0], /--options runtime --entitlements packaging\/entitlements.plist/);
  assert.equal(lab.calls("xcrun notarytool submit").length, 1);
});

Deno.test("a binary that Apple rejects leaves nothing to publish", { ignore }, async () => {
  using lab = releaseLab();
  fakeApple(lab, "Invalid");
  const { code, stderr } = await lab.run("compile.sh", ["macos-x64"], SIGNED);
  assert.deepEqual([code, readdirSync(join(lab.project, "dist"))], [1, []]);
  assert.match(stderr, /did not notarise.*Invalid/);
});

Deno.test("a finished release has sums for the npm package and the install script too", async () => {
  using lab = releaseLab();
  await lab.run("compile.sh", ["linux-x64"]);
  assert.equal((await lab.run("packaging/finish_release.sh", ["http://127.0.0.1:1/it's"])).code, 2);
  assert.equal((await lab.run("packaging/finish_release.sh", ["http://127.0.0.1:1/v1"])).code, 0);
  assertSummed(lab.release, ["bridge-linux-x64.tar.gz", "bridge-npm.tgz", "install.sh"]);
});
