import assert from "node:assert/strict";
import { join } from "node:path";
import * as fc from "fast-check";
import { compareNames, Shortlist } from "../../src/project/files/entries.ts";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { fileClient, pathsOf, startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";

Deno.test("a listing has folders first, in natural order, and dot names only on request", async () => {
  await using it = await startFileLab({
    "file10.txt": "",
    "File2.txt": "ab",
    "说明 书.md": "你好",
    "zoo/a.ts": "a",
    "Bin": null,
    "link": { link: "zoo" },
    "self": { link: "." },
    ".env": "",
    "back\\slash": "",
  });
  const { rootRef, ...listing } = await it.list();
  assert.match(rootRef, /^.{1,128}$/);
  const folder = (name) => ({ name, path: name, kind: "directory" });
  const file = (name, bytes) => ({ name, path: name, kind: "file", bytes });
  assert.deepEqual(listing, {
    sessionId: "s1",
    rootLabel: it.folder,
    path: "",
    entries: [
      ...["Bin", "link", "self", "zoo"].map(folder),
      file("File2.txt", 2),
      file("file10.txt", 0),
      file("说明 书.md", 6),
    ],
    truncated: false,
  });
  assert.equal(pathsOf(await it.list("", { hidden: true }))[4], ".env");
  assert.deepEqual((await it.list("link")).entries, [{ name: "a.ts", path: "link/a.ts", kind: "file", bytes: 1 }]);
  assert.deepEqual((await it.list("Bin")).entries, []);
  assert.equal((await it.list("File2.txt")).code, "E_UNSUPPORTED");
  assert.deepEqual(await it.list("gone/x"), { code: "E_NOT_FOUND", message: PROJECT_REFUSALS.noFile });
});

Deno.test("a large folder gives its first 500 entries, and says that there are more", async () => {
  const names = Array.from({ length: 1300 }, (_, i) => `f${i}`);
  const filesOf = (names) => Object.fromEntries(names.map((name) => [name, ""]));
  await using it = await startFileLab(filesOf(names.slice(0, 500)));
  assert.equal((await it.list()).truncated, false);
  writeTree(it.folder, { ...filesOf(names.slice(500)), z: null });
  const listing = await it.list();
  assert.deepEqual([pathsOf(listing), listing.truncated], [["z", ...names.slice(0, 499)], true]);
  const found = await it.search("f");
  assert.deepEqual([pathsOf(found), found.truncated, found.incomplete], [names.slice(0, 500), true, false]);
});

Deno.test("a shortlist is the start of the sorted whole", () => {
  const names = fc.uniqueArray(fc.string({ maxLength: 4 }), { maxLength: 2500, size: "max" });
  const property = fc.property(names, (names) => {
    const list = new Shortlist(compareNames);
    for (const name of names) list.add(name);
    assert.deepEqual([list.sorted(), list.isTruncated], [
      names.toSorted(compareNames).slice(0, 500),
      names.length > 500,
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 15 });
});

Deno.test("a rootRef holds for one device, session, folder and run of the bridge", async () => {
  await using it = await startFileLab({ "a": "", "sub/a": "" });
  const { rootRef } = it.ref("a");
  const stale = { code: "E_BUSY", message: PROJECT_REFUSALS.changed };
  const other = await fileClient(await it.lab.connect());
  assert.deepEqual(await other.list("", { rootRef }), stale);
  assert.deepEqual(await it.search("a", { sessionId: "s2" }), stale);
  assert.equal((await it.list("", { sessionId: "unknown" })).code, "E_NOT_FOUND");
  const reconnected = await fileClient(await it.phone.connect());
  assert.equal((await reconnected.text("a", { ref: it.ref("a") })).eof, true);

  const sub = await fileClient(it.socket, "s2");
  Deno.renameSync(join(it.folder, "sub"), join(it.folder, "moved"));
  assert.deepEqual(await sub.list(), { code: "E_NOT_FOUND", message: PROJECT_REFUSALS.noFolder });
  Deno.symlinkSync("moved", join(it.folder, "sub"));
  assert.deepEqual(await sub.stat("a"), stale);

  await it.lab.restart();
  const restarted = await fileClient(await it.phone.connect());
  assert.deepEqual(await restarted.text("a", { ref: it.ref("a") }), stale);
});
