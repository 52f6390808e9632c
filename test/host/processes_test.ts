import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { dshHomeOf, fromPs, isDsh } from "../../src/host/launch/processes.ts";
import { start } from "../rig/process.ts";

const isDshLine = (line) => isDsh({ args: line.split(" ") });

Deno.test("DSH is recognised however it was installed", () => {
  const lines = [
    "node /opt/homebrew/bin/dsh web",
    "/usr/bin/node /home/a/.npm/_npx/1f/node_modules/.bin/dsh web --port 4000",
    "node --import x /a/node_modules/@deepseek-ai/dsh/lib/bin.js web",
    "node apps/cli/lib/bin.js web",
    "dsh web",
    "/Users/a/Library/Application Support/fnm/bin/node /Users/a/Library/Application Support/fnm/bin/dsh web",
  ];
  for (const line of lines) assert(isDshLine(line), line);
});

Deno.test("a program that only names DSH is not one", () => {
  const lines = [
    "vim /a/dsh",
    "node /usr/bin/npm i @deepseek-ai/dsh",
    "node /usr/bin/npx bridge serve --dsh-command /a/dsh",
    "",
  ];
  for (const line of lines) assert(!isDshLine(line), line);
});

Deno.test("a home is the same however it is spelled", async () => {
  const homeOf = (env) => dshHomeOf(new Map(Object.entries({ HOME: "/none", ...env })));
  for (const env of [{}, { DSH_HOME: "" }, { DSH_HOME: "~/.dsh/" }]) assert.equal(await homeOf(env), "/none/.dsh");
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
  assert.equal(await dshHomeOf(await found.env()), "/a b/c");
});
