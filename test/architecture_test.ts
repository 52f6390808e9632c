import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { ROOT } from "../testkit/bridge/cli.ts";

const SRC = join(ROOT, "src");
const folderOf = (path) => relative(SRC, path).split("/")[0];

Deno.test("each folder of src imports just what its row in docs/architecture.md says", () => {
  const imports = Object.fromEntries(readdirSync(SRC).map((folder) => [folder, new Set()]));
  for (const file of readdirSync(SRC, { recursive: true }).filter((file) => /\.tsx?$/.test(file))) {
    const path = join(SRC, file);
    for (const [, target] of readFileSync(path, "utf8").matchAll(/(?:from |import ?\(?)"(\.[^"]+\.tsx?)"/g)) {
      imports[folderOf(path)].add(folderOf(join(dirname(path), target)));
    }
  }
  const rows = readFileSync(join(ROOT, "docs/architecture.md"), "utf8").matchAll(/^\| `(\w+)\/` +\|.*\|(.*)\|$/gm);
  const table = Object.fromEntries(rows.map(([, folder, cell]) => [folder, cell]));
  assert.deepEqual(Object.keys(table).sort(), Object.keys(imports).sort());
  for (const [folder, cell] of Object.entries(table).filter(([, cell]) => cell.trim() !== "all")) {
    const listed = new Set(cell.match(/(?<=`)\w+(?=`)/g));
    assert.deepEqual([folder, imports[folder].difference(new Set([folder, "runtime"]))], [folder, listed]);
  }
});
