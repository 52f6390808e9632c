import assert from "node:assert/strict";
import { isAscii } from "node:buffer";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import config from "../../deno.json" with { type: "json" };
import { HEAP_FLAGS, selfCommand } from "../../src/cli/service/self.ts";
import { BUNDLE, ROOT } from "../../testkit/bridge/cli.ts";

// The minifier inlines a `using` variable that is used once, in the next statement. What it holds is then never closed.
Deno.test("the bundle has every `using` of the source", { ignore: !BUNDLE }, () => {
  const countIn = (path) => readFileSync(path, "utf8").match(/\busing [\w$]+ ?=/g)?.length ?? 0;
  const source = readdirSync(join(ROOT, "src"), { recursive: true }).filter((path) => path.endsWith(".ts"));
  assert.equal(countIn(BUNDLE), source.reduce((sum, path) => sum + countIn(join(ROOT, "src", path)), 0));
});

Deno.test("the bundle is ASCII, which V8 holds at one byte a character", { ignore: !BUNDLE }, () => {
  assert(isAscii(readFileSync(BUNDLE)));
});

Deno.test("the source is started with the heap flags of the bundle, by its task and as a service", () => {
  assert.equal(HEAP_FLAGS.length, 1);
  for (const words of [config.tasks.bridge.split(" "), selfCommand()]) assert(words.includes(HEAP_FLAGS[0]));
});
