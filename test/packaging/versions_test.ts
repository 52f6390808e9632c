import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import project from "../../deno.json" with { type: "json" };
import npmPackage from "../../package.json" with { type: "json" };
import { ROOT } from "../../testkit/bridge/cli.ts";
import { DENO_VERSION } from "./release_lab.ts";

Deno.test("package.json has the version of deno.json", () => {
  assert.equal(npmPackage.version, project.version);
});

Deno.test("whatever builds, tests or ships the bridge pins the same Deno", () => {
  const workflows = readdirSync(join(ROOT, ".github/workflows")).map((name) => `.github/workflows/${name}`);
  const pin = /(?:deno@|DENO_VERSION=|deno-version: |"@deno\/\S+": ")(\d[\d.]*)/g;
  const pins = ["package.json", "compile.sh", ".ci/run", ...workflows]
    .flatMap((file) => Array.from(readFileSync(join(ROOT, file), "utf8").matchAll(pin), ([, it]) => it));
  assert.deepEqual([...new Set(pins)], [DENO_VERSION]);
});
