import assert from "node:assert/strict";
import { join } from "node:path";
import { Files } from "../../src/project/files/files.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { fileClient, pathsOf, startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";
import { git } from "../../testkit/system/git.ts";

const empty = (paths) => Object.fromEntries(paths.map((path) => [path, ""]));

Deno.test("a search matches names and paths, best first, whatever their case and Unicode form", async () => {
  const ranked = ["z/z/user", "user.ts", "a/User.css", "users", "users/my-user", "users/a"];
  const decomposed = "Café.md".normalize("NFD");
  const others = [decomposed, "über.md", "文档/需求（草稿）.md", "a+b[1].txt", ".cache/user"];
  await using it = await startFileLab(empty([...ranked.filter((path) => path !== "users"), ...others]));
  const { entries, rootRef: _, ...rest } = await it.search(" USER ", { path: "a" });
  assert.deepEqual(pathsOf({ entries }), ranked);
  assert.deepEqual(entries.slice(2, 4), [
    { name: "User.css", path: "a/User.css", kind: "file", bytes: 0 },
    { name: "users", path: "users", kind: "directory" },
  ]);
  const flags = { truncated: false, incomplete: false };
  assert.deepEqual(rest, { sessionId: "s1", rootLabel: it.folder, path: "", query: "USER", ...flags });
  const cases = [
    ["CAFÉ", decomposed],
    ["Über".normalize("NFD"), "über.md"],
    ["需求(草", others[2]],
    ["文档/需", others[2]],
    ["+b[1", others[3]],
    ["ａ／ｕｓｅｒ", "a/User.css"],
  ];
  for (const [query, path] of cases) assert.deepEqual(pathsOf(await it.search(query)), [path]);
  assert.equal(pathsOf(await it.search("user", { hidden: true }))[0], ".cache/user");
  assert.deepEqual(pathsOf(await it.search(" ", { path: "a" })), ["a/User.css"]);
});

Deno.test("a search leaves out what git ignores, from a subfolder of the repository too", async () => {
  const names = [
    "a.x",
    "a.log.x",
    "keep.log.x",
    "top.x",
    "build/a.x",
    "build/a.log.x",
    "b[1]/a.x",
    "文档/a.x",
    "d/e/gen.x",
  ];
  await using it = await startFileLab({
    ...empty(["", "sub/", "sub/deep/", "other/"].flatMap((folder) => names.map((name) => folder + name))),
    ".gitignore": "\ufeff*.log.x\r\n# comment\r\n\r\n/top.x\r\nbuild/\r\nb\\[1]\r\n**/d/**/gen.x\r\n文档  ",
    "sub/.gitignore": "!keep.log.x\n!/build/\n!b?1?\n/a.x\n",
    "sub/deep/.gitignore": "*\n!top.x",
    "other/.gitignore": { link: "../sub/deep/.gitignore" },
  });
  git(it.folder, "init");
  for (const [client, folder] of [[it, it.folder], [await fileClient(it.socket, "s2"), join(it.folder, "sub")]]) {
    const expected = git(folder, "ls-files", "-z", "--others", "--exclude-standard", "*.x").split("\0").slice(0, -1);
    assert(expected.some((path) => path.endsWith("build/a.x")));
    assert.deepEqual(pathsOf(await client.search(".x")).sort(), expected.sort());
  }
  assert(pathsOf(await it.list()).includes("build"));

  writeTree(it.folder, { ".gitignore": "*" });
  assert.deepEqual(pathsOf(await (await fileClient(it.socket, "s2")).search("top")), ["top.x", "deep/top.x"]);
});

Deno.test("patterns that would take minutes to match do not hold up a search", async () => {
  const deep = `${"a/".repeat(60)}found`;
  await using it = await startFileLab({
    ...empty([deep, `${deep}.log`]),
    ".gitignore": `*.log\n${"a/**/".repeat(12)}b\n${"*a".repeat(100)}b\n${"[".repeat(5000)}\n[z-a]\n\\`,
  });
  assert.deepEqual(pathsOf(await it.search("found")), [deep]);
  // Each of these is within the limits. Together they take so long that the search stops applying any.
  const slow = Array.from({ length: 1999 }, (_, i) => `a/**/*/**/*/**/*/*/*/*/*[b]${i}`);
  writeTree(it.folder, { ".gitignore": [...slow, "*.log"].join("\n") });
  assert.deepEqual(pathsOf(await it.search("found")), [deep, `${deep}.log`]);
});

Deno.test("a search that runs out of time or depth gives what it has, and says so", async () => {
  using dir = tempDir();
  writeTree(dir.path, { data: null, ...empty(["p/x", "p/a/x", `p/${"a/".repeat(64)}x`]) });
  const files = new Files(join(dir.path, "data"));
  async function search(checksLeft) {
    const found = await files.search(join(dir.path, "p"), { query: "x", isOverdue: () => checksLeft-- <= 0 });
    return [pathsOf(found), found.incomplete];
  }
  assert.deepEqual(await search(2), [["x"], true]);
  assert.deepEqual(await search(Infinity), [["x", "a/x"], true]);
});
