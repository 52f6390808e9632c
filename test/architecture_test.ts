// Holds the source to the rules in docs/architecture.md.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "../testkit/bridge/cli.ts";

const read = (path) => readFileSync(join(ROOT, path), "utf8");
const folderOf = (path) => path.split("/")[1];

function filesIn(folder) {
  return readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : filesIn(path);
    return /\.tsx?$/.test(path) ? [path] : [];
  });
}

/** Static, dynamic and type-only ones alike. */
function importsOf(path) {
  const found = read(path).matchAll(/(?:from |import ?\(?)"(\.[^"]+\.tsx?)"/g);
  return Array.from(found, ([, target]) => join(dirname(path), target));
}

function codeOf(path) {
  return read(path).replace(/\/\*\*.*?\*\/|^\s*\/\/[^\n]*/gms, "");
}

/** Each is a path that leads back to its first file. */
function cyclesIn(graph) {
  const [done, cycles] = [new Set(), []];
  function visit(file, path) {
    if (path.includes(file)) return cycles.push([...path.slice(path.indexOf(file)), file].join(" → "));
    if (done.has(file)) return;
    for (const target of graph.get(file) ?? []) visit(target, [...path, file]);
    done.add(file);
  }
  for (const file of graph.keys()) visit(file, []);
  return cycles;
}

const SOURCE = filesIn("src");
const IMPORTS = new Map(SOURCE.map((file) => [file, importsOf(file)]));

Deno.test("each folder of src imports just what its row in docs/architecture.md says", () => {
  const folders = Map.groupBy(SOURCE, folderOf);
  const rows = read("docs/architecture.md").matchAll(/^\| `(\w+)\/` +\|.*\|(.*)\|$/gm);
  const table = new Map(rows.map(([, folder, cell]) => [folder, cell.trim()]));
  assert.deepEqual([...table.keys()].sort(), [...folders.keys()].sort());
  for (const [folder, cell] of table) {
    const imported = new Set(folders.get(folder).flatMap((file) => IMPORTS.get(file)).map(folderOf));
    const listed = new Set(cell.match(/(?<=`)\w+(?=`)/g));
    if (cell.startsWith("all")) assert.deepEqual([folder, imported.intersection(listed)], [folder, new Set()]);
    else assert.deepEqual([folder, imported.difference(new Set([folder, "runtime"]))], [folder, listed]);
  }
});

Deno.test("the paths that the docs name exist, and the worked example is the code as it is", () => {
  for (const page of readdirSync(join(ROOT, "docs"), { recursive: true }).filter((name) => name.endsWith(".md"))) {
    const paths = read(`docs/${page}`).match(/(?<=`)\w+\/[\w/]*(\.tsx?|\/)(?=`)/g) ?? [];
    const missing = paths.filter((path) =>
      !["", "src", "src/phone"].some((base) => existsSync(join(ROOT, base, path)))
    );
    assert.deepEqual([page, missing], [page, []]);
  }
  const source = SOURCE.map(read).join("");
  const examples = Array.from(read("docs/architecture.md").matchAll(/```ts\n(.*?)```/gs), ([, code]) => code);
  const lines = examples.flatMap((code) => code.trim().split(/\n */)).map((line) => line.replace(/;$/, ""));
  assert(lines.length > 0);
  assert.deepEqual(lines.filter((line) => !source.includes(line)), []);
});

Deno.test("no file of src imports itself by way of others, not even for a type", () => {
  assert.deepEqual(cyclesIn(new Map([["a", ["b"]], ["b", ["c"]], ["c", ["b"]]])), ["b → c → b"]);
  assert.deepEqual(cyclesIn(IMPORTS), []);
});

Deno.test("every export of src is named in a file that imports it", () => {
  const users = Map.groupBy(
    ["main.ts", ...SOURCE, ...["test", "testkit", "bench", "soak"].flatMap(filesIn)]
      .flatMap((file) => importsOf(file).map((target) => ({ target, code: codeOf(file) }))),
    ({ target }) => target,
  );
  // The web app fetches the files in lazy/ by their URLs.
  const unused = SOURCE.filter((file) => !file.startsWith("src/web/lazy/")).flatMap((file) =>
    Array.from(codeOf(file).matchAll(/^export (?:abstract |async )?\w+\*? (\w+)/gm), ([, name]) => name)
      .filter((name) => !users.get(file)?.some(({ code }) => new RegExp(`\\b${name}\\b`).test(code)))
      .map((name) => `${file}: ${name}`)
  );
  assert.deepEqual(unused, []);
});

Deno.test("every file of src and testkit opens with a comment on what it is for", () => {
  const bare = [...SOURCE, ...filesIn("testkit")].filter((file) => !/^(\/\/\/ .*\n)*\/\/ \S/.test(read(file)));
  assert.deepEqual(bare, []);
});

Deno.test("the client uses nothing of a page, and keeps no state outside its objects", () => {
  const page = /\b(document|window|location|navigator|history|localStorage|indexedDB|matchMedia|globalThis|Deno)[.(]/;
  const state = /^(export )?(let|var|const \w+ = new) /m;
  const files = SOURCE.filter((file) => folderOf(file) === "client");
  assert.deepEqual(files.filter((file) => page.test(codeOf(file)) || state.test(codeOf(file))), []);
});

Deno.test("the web app, and all that it imports, calls none of the common functions that Safari 16.4 lacks", () => {
  const newer =
    /\b(Map|Object)\.groupBy|withResolvers|Promise\.try|getOrInsert|(from|to)Base64\(|URL\.(parse|canParse)\(/;
  const files = new Set(SOURCE.filter((file) => folderOf(file) === "web"));
  for (const file of files) {
    const found = read(file).matchAll(/^import (?!type )[^;]*?"(\.[^"]+)";/gm);
    for (const [, target] of found) files.add(join(dirname(file), target));
  }
  assert(files.has("src/runtime/clock.ts"));
  assert.deepEqual([...files].filter((file) => newer.test(codeOf(file))), []);
});

Deno.test("private fields of the runtime are used only in its workarounds, and each of those has a test", () => {
  const [workarounds, others] = [true, false].map((is) =>
    SOURCE.filter((file) => file.includes("/workarounds/") === is)
  );
  assert.deepEqual(
    others.filter((file) => /[\w)?]\._[a-z]|socket\.parser|Deno\[Deno\.internal/.test(codeOf(file))),
    [],
  );
  // Some are imported by a script that a test runs in another process.
  const tested = filesIn("test/runtime/workarounds").map(read).join("");
  assert.deepEqual(workarounds.filter((file) => !tested.includes(file)), []);
});
