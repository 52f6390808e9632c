// Reads the files that `bridge service` writes with independent parsers: systemd's own, and Python's plistlib.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { tempDir } from "../bridge/cli.ts";
import { findProgram } from "./programs.ts";

const ANALYZE = findProgram("systemd-analyze");
const PYTHON = findProgram("python3");
const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** Before systemd 250, the dump of a unit is quoted in another way. */
export const canReadUnits = ANALYZE && /\d+/.exec(spawnSync(ANALYZE, ["--version"]).stdout)[0] >= 250;
export const canReadPlists = PYTHON !== undefined;

/** Verifies the units, and gives for each what systemd makes of it. No running systemd is involved. */
export function readUnits(texts, scope = "--user") {
  using dir = tempDir();
  const paths = texts.map((text, i) => {
    const path = join(dir.path, `u${i}.service`);
    Deno.writeTextFileSync(path, text);
    return path;
  });
  const verify = (level) =>
    spawnSync(ANALYZE, [scope, "--man=no", "verify", ...paths], {
      env: { HOME: dir.path, XDG_RUNTIME_DIR: dir.path, SYSTEMD_LOG_LEVEL: level },
      encoding: "utf8",
      maxBuffer: Infinity,
    });
  const { status, stderr } = verify("info");
  assert.deepEqual(stderr.split("\n").filter((line) => /\bu\d+\.service/.test(line)), []);
  assert.equal(status, 0, stderr);
  return verify("debug").stdout.split(/^\t-> Unit u\d+\.service:$/m).slice(1).map((dump) => {
    const all = (name) =>
      [...dump.matchAll(new RegExp(`\n\t+${name}: (.*?)(?=\n\t\t\\w+: )`, "gs"))].map(([, value]) => value);
    const words = all("Command Line")[0].match(/"(\\.|[^"\\])*"|[^ ]+/gs).map(unquoted);
    return {
      argv: [words[0], ...words.slice(1).map(expanded)],
      env: Object.fromEntries(all("Environment").map((entry) => /^(\w+)=(.*)/s.exec(entry).slice(1))),
      cwd: all("WorkingDirectory")[0],
      setting: (name) => all(name)[0],
    };
  });
}

function unquoted(word) {
  if (!word.startsWith('"')) return word;
  return word.slice(1, -1).replace(
    /\\([0-7]{3}|.)/gs,
    (_, code) => code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : ESCAPES[code] ?? code,
  );
}

/** systemd expands `$` only when it starts the program, so the dump does not show that. This imitates it. */
function expanded(word) {
  return word.replace(/\$\$?/g, (signs) => signs === "$$" ? "$" : "(a variable)");
}

export function readPlists(texts) {
  const script = "import json, plistlib, sys\n" +
    "print(json.dumps([plistlib.loads(text.encode()) for text in json.load(sys.stdin.buffer)]))";
  const { stdout, stderr, status } = spawnSync(PYTHON, ["-c", script], { input: JSON.stringify(texts) });
  assert.equal(status, 0, String(stderr));
  return JSON.parse(stdout).map((job) => ({
    argv: job.ProgramArguments,
    env: job.EnvironmentVariables,
    cwd: job.WorkingDirectory,
    job,
  }));
}
