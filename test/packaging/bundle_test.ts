import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { BUNDLE, ROOT } from "../../testkit/bridge/cli.ts";

// The minifier inlines a `using` variable that is used once, in the next statement. What it holds is then never closed.
Deno.test("the bundle has every `using` of the source", { ignore: !BUNDLE }, () => {
  const countIn = (path) => readFileSync(path, "utf8").match(/\busing [\w$]+ ?=/g)?.length ?? 0;
  const source = readdirSync(join(ROOT, "src"), { recursive: true }).filter((path) => path.endsWith(".ts"));
  assert.equal(countIn(BUNDLE), source.reduce((sum, path) => sum + countIn(join(ROOT, "src", path)), 0));
});
