import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import * as fc from "fast-check";
import { argvInPlist, renderPlist } from "../../src/cli/service/plist.ts";
import { shellWord } from "../../src/cli/service/quoting.ts";
import { argvInUnit, renderUnit } from "../../src/cli/service/unit.ts";
import { UsageError } from "../../src/runtime/usage_error.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { writeProgram } from "../../testkit/system/service.ts";
import { canReadPlists, canReadUnits, readPlists, readUnits } from "../../testkit/system/service_files.ts";

const PIECES = [
  ..." %&$\"'\\;<>#=-@*`~an雪é😀\u00a0\u2028",
  "%h",
  "$$",
  "${HOME}",
  "$HOME",
  "\\n",
  "&amp;",
  "]]>",
  "--",
];
const PLAIN = { argv: ["/bin/sh"], env: { A: "a" }, cwd: "/" };
const plist = (service) => renderPlist(service, { label: "label", logPath: "/log" });
const essence = ({ argv, env, cwd }) => ({ argv, env, cwd });

function services(controls) {
  const text = (pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 6 });
  const value = text([...PIECES, ...controls]);
  const service = fc.tuple(fc.array(value, { maxLength: 8 }), value, value, text(PIECES))
    .map(([args, A, B, name]) => ({ argv: ["/bin/sh", ...args], env: { A, B }, cwd: `/x${name}` }));
  return fc.sample(service, { seed: 9, numRuns: 100 });
}

Deno.test("systemd reads back every argument, variable and folder of a unit", { ignore: !canReadUnits }, async () => {
  const written = await services("\t\n\r\x01\x1b\x7f\x85");
  assert.deepEqual(readUnits(written.map(renderUnit)).map(essence), written);
});

Deno.test("a unit starts a program whatever its path holds", { ignore: !canReadUnits }, () => {
  using dir = tempDir();
  const paths = [...PIECES, "\n"].map((piece) => join(dir.path, `a${piece}b`));
  for (const path of paths) writeProgram(path, 'printf %s "$0$1"');
  readUnits(paths.map((path) => renderUnit({ ...PLAIN, argv: [path, "!"] }))).forEach(({ argv }, i) => {
    assert.equal(spawnSync(argv[0], argv.slice(1), { encoding: "utf8" }).stdout, `${paths[i]}!`);
  });
});

Deno.test("a unit restarts for ever, except on misuse, and spares DSH", { ignore: !canReadUnits }, () => {
  const text = renderUnit(PLAIN);
  const [{ setting }] = readUnits([text]);
  assert.deepEqual(["Restart", "RestartSec", "KillMode"].map(setting), ["on-failure", "10s", "process"]);
  // The dump has neither of these.
  assert.match(text, /^StartLimitIntervalSec=0$[^]*^RestartPreventExitStatus=2$/m);
});

Deno.test(
  "plistlib reads back every argument, variable and folder of an agent",
  { ignore: !canReadPlists },
  async () => {
    const written = await services("\t\n\r\x7f\x85");
    const read = readPlists(written.map(plist));
    assert.deepEqual(read.map(essence), written);
    const { RunAtLoad, KeepAlive, ThrottleInterval, AbandonProcessGroup } = read[0].job;
    assert.deepEqual(
      [RunAtLoad, KeepAlive, ThrottleInterval, AbandonProcessGroup],
      [true, { SuccessfulExit: false }, 10, true],
    );
  },
);

Deno.test("the bridge reads back the arguments in both kinds of file", async () => {
  for (const service of await services("\t\n\r\x7f\x85")) {
    assert.deepEqual([argvInUnit(renderUnit(service)), argvInPlist(plist(service))], [service.argv, service.argv]);
  }
});

Deno.test("a shell reads back a quoted word", async () => {
  const words = (await services("\t\n\r\x01")).flatMap(({ argv }) => argv);
  const { stdout } = spawnSync("/bin/sh", ["-c", `printf '%s\\0' ${words.map(shellWord).join(" ")}`]);
  assert.deepEqual(String(stdout).split("\0").slice(0, -1), words);
});

Deno.test("a character that the format cannot hold is refused by name", () => {
  const refuses = (render, fields, message) =>
    assert.throws(() => render({ ...PLAIN, ...fields }), (error) => error instanceof UsageError && message.test(error));
  refuses(plist, { argv: ["/bin/sh", "--name=a\x1bb"] }, /property list cannot hold .*U\+001B.*"--name=a b"/);
  refuses(renderUnit, { env: { A: "\uffff" } }, /unit cannot hold .*U\+FFFF/);
  refuses(renderUnit, { cwd: "/a\nb" }, /working directory cannot hold .*U\+000A/);
});
