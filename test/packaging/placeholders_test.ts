import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../testkit/bridge/cli.ts";

// The project's own address is known only to a release, and it has no name on a registry.
const GUESSED_ADDRESS = /OWNER\/REPO|<(owner|repo)>|(npm (i|install)|npx)( -\S+)* (dsh-)?bridge(?![\w./-])/i;

Deno.test("nothing that is shipped has a placeholder for the project's address, or installs it by name", () => {
  const files = ["src", "packaging", ".github"]
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  files.push(join(ROOT, "package.json"), join(ROOT, "compile.sh"));
  assert.deepEqual(files.filter((file) => GUESSED_ADDRESS.test(readFileSync(file, "utf8"))), []);
});
