import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { fromPs, isDsh, mayShareHome } from "../../src/host/launch/processes.ts";
import { start } from "../../testkit/system/process.ts";

const isDshLine = (line) => isDsh({ args: line.split(" ") });

Deno.test("DSH is recognised however it was installed", () => {
  const lines = [
    "node /opt/homebrew/bin/dsh web",
    "/usr/bin/node /home/a/.npm/_npx/1f/node_modules/.bin/dsh web --port 4000",
    "node --import x /a/node_modules/@deepseek-ai/dsh/lib/bin.js web",
    "node apps/cli/lib/bin.js web",
    "dsh web",
    "node /home/a/tools/dsh web",
    "/Applications/DSH.app/MacOS/DSH --expose-internals /a/@deepseek-ai/dsh-desktop-host/lib/index.js",
    "/Users/a/Library/Application Support/fnm/bin/node /Users/a/Library/Application Support/fnm/bin/dsh web",
  ];
  for (const line of lines) assert(isDshLine(line), line);
});

Deno.test("a program that only names DSH is not one", () => {
  const lines = [
    "vim /a/bin/dsh",
    "node server.js /home/a/code/dsh",
    "node /usr/bin/npm i @deepseek-ai/dsh",
    "node /usr/bin/npx bridge serve --dsh-command /a/dsh",
    "",
  ];
  for (const line of lines) assert(!isDshLine(line), line);
});

Deno.test("a home is the same however it is spelled, and a relative one may be any", async () => {
  const envOf = (DSH_HOME) => new Map(Object.entries({ HOME: "/none", DSH_HOME }));
  const shares = (home) => mayShareHome(envOf("/none/.dsh"), envOf(home));
  for (const home of [undefined, "", "~/.dsh/", "../dsh"]) assert(await shares(home), home);
  assert(!await shares("/none/other"));
});

const hasPs = spawnSync("ps").status === 0;

Deno.test("`ps`, which macOS has instead of /proc, gives arguments and environment", { ignore: !hasPs }, async () => {
  const env = { DSH_HOME: "/a b/c", HOME: "/h" };
  await using child = start(Deno.execPath(), ["eval", "console.log('up'); setTimeout(() => {}, 1e6)", "marker"], {
    env,
  });
  await child.printed(/up/);
  const found = (await fromPs()).find(({ pid }) => pid === child.pid);
  assert.equal(found.args.at(-1), "marker");
  assert.equal((await found.env()).get("DSH_HOME"), "/a b/c");
});
