// Deliverables and the changes of turns, on a fake DSH and real files.
import assert from "node:assert/strict";
import { join } from "node:path";
import { fileClient, startFileLab, writeTree } from "../../testkit/bridge/file_lab.ts";
import { hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { reply, toolCall, toolResult, turnEnd, user } from "../../testkit/dsh/log_events.ts";

const start = (turn) => ({ type: "turn/start", data: { turn } });
const changes = (turn) => ({ type: "workspace/changes", data: { turn } });
const presented = (turn, ...paths) => ({
  type: "deliverables/presented",
  data: { turn, files: paths.map((path) => typeof path === "string" ? { path } : path) },
});
const changed = (path, more) => ({ path, display: path, added: 1, deleted: 0, ...more });
const summaryOf = (...files) => ({ files, total: files.length, added: files.length, deleted: 0 });
const deliverable = (sourceSeq, fileIndex = 0) => ({ ref: { kind: "deliverable", sourceSeq, fileIndex } });

Deno.test("resources come after the last row of their turn, and only a turn's newest changes count", async () => {
  await using it = await startFileLab();
  const { dsh } = it.lab;
  const summaries = {
    13: summaryOf(),
    9: summaryOf(changed("a.ts"), changed("/b.png", { display: "~/b.png", binary: true })),
  };
  dsh.faults["turnChanges.summary"] = (_, seq) => seq === 10 ? Promise.reject(new Error("Fails")) : summaries[seq];
  dsh.log("s1", start(1), user("Go"), presented(1, { path: "out/报告.md", description: "The report" }), changes(1));
  dsh.stream("s1");
  dsh.log("s1", { type: "assistant/chunk" }, { ...reply("Done"), startedAfterSeq: 3 }, turnEnd());
  // The first turn's changes are logged again when the second has begun.
  dsh.log("s1", start(2), user("More"), changes(1), changes(2), turnEnd({ kind: "error" }));
  dsh.log("s1", start(3), changes(3), { type: "workspace/changes", data: {} });
  const files = [{ index: 0, name: "报告.md", description: "The report" }];
  assert.deepEqual(await it.send("session.resources.list"), {
    sessionId: "s1",
    hasMore: false,
    items: [
      { kind: "deliverables", sourceSeq: 2, turn: 1, anchorSeq: 4, files, truncated: false },
      {
        ...{ kind: "changes", sourceSeq: 9, turn: 1, anchorSeq: 4, available: true, truncated: false },
        ...{ total: 2, added: 2, deleted: 0 },
        changes: [
          { index: 0, path: "a.ts", added: 1, deleted: 0 },
          { index: 1, path: "~/b.png", added: 1, deleted: 0, binary: true },
        ],
      },
      { kind: "changes", sourceSeq: 10, turn: 2, anchorSeq: 11, available: false },
    ],
  });
  assert.equal((await it.send("session.resources.list", { sessionId: "unknown" })).code, "E_NOT_FOUND");
});

Deno.test("paging gives each resource once, whatever the limit, and within 512 KiB a page", async () => {
  await using it = await startFileLab();
  const long = Array.from({ length: 600 }, (_, i) => changed(`${"名".repeat(120)}${i}`));
  it.lab.dsh.faults["turnChanges.summary"] = () => summaryOf(...long);
  const many = Array(40).fill({ path: "a", description: "x".repeat(2000) });
  for (let turn = 1; turn <= 6; turn++) {
    const call = [toolCall(`c${turn}`, "ls"), presented(turn, ...many), toolResult(`c${turn}`, "ok")];
    it.lab.dsh.log("s1", start(turn), user("Go"), ...call, reply("Done"), changes(turn), turnEnd());
  }
  const expected = it.lab.dsh.logOf("s1").filter(({ type }) => /presented|changes/.test(type)).map(({ seq }) => seq);
  for (const limit of [1, 2, 7, 120]) {
    const items = [];
    for (let page = { hasMore: true }; page.hasMore;) {
      page = await it.send("session.resources.list", { limit, beforeSeq: page.nextBeforeSeq });
      assert(new Blob([JSON.stringify(page.items)]).size <= 512 * 1024);
      items.unshift(...page.items);
    }
    assert.deepEqual(items.map(({ sourceSeq }) => sourceSeq), expected, `limit ${limit}`);
    const [{ files, truncated }, changed] = items;
    assert.deepEqual([files.length, files[0].description.length, truncated], [32, 1024, true]);
    assert.deepEqual([changed.changes.length, changed.total, changed.truncated], [500, 600, true]);
  }
});

Deno.test("a new resource is announced to those who watch its session, and replayed", async () => {
  await using it = await startFileLab();
  const other = await it.lab.connect();
  await it.socket.open("s1");
  const resumeCursor = it.socket.cursor;
  it.lab.dsh.log("s1", presented(1, "a"), changes(1));
  for (const socket of [it.socket, await it.phone.connect({ resumeCursor }), other]) {
    await socket.sync();
    const expected = socket === other ? [] : [0, 1].map((sourceSeq) => ({ sessionId: "s1", sourceSeq }));
    assert.deepEqual(socket.got("s2c.session.resources.changed"), expected);
  }
});

Deno.test("a deliverable is read by its event, in the project or outside it, and by no other path", async () => {
  await using it = await startFileLab({ "out/a.txt": "inside\n" });
  writeTree(it.parent, { "elsewhere/b.txt": "outside\n" });
  it.lab.dsh.log("s1", user("Go"), presented(1, "out/a.txt", join(it.parent, "elsewhere/b.txt"), "gone.txt", "out"));
  assert.partialDeepStrictEqual(await it.send("file.stat", deliverable(1)), { name: "a.txt", bytes: 7 });
  assert.match((await it.send("file.text", deliverable(1, 1))).text, /^outside/);
  assert.equal((await it.send("file.open", { ...deliverable(1, 1), transferId: "t" })).bytes, 8);
  assert.equal((await it.read(0)).eof, true);
  const refusals = [deliverable(1, 2), deliverable(1, 3), deliverable(1, 4), deliverable(0), deliverable(99)];
  const codes = await Promise.all(
    [...refusals, { ...deliverable(1), sessionId: "s2" }].map(async (fields) =>
      (await it.send("file.stat", fields)).code
    ),
  );
  assert.deepEqual(codes, ["E_NOT_FOUND", "E_UNSUPPORTED", ...Array(4).fill("E_NOT_FOUND")]);
});

Deno.test("a link that has replaced a deliverable does not lead out of the project, or of its own folder", async () => {
  await using it = await startFileLab({ "a.md": { link: "../private/key" } });
  writeTree(it.parent, { "private/key": "secret", "out/b.md": { link: "../private/key" } });
  it.lab.dsh.log("s1", presented(1, "a.md", "../out/b.md", "../gone/c.md"));
  const answers = await Promise.all([0, 1, 2].map((index) => it.send("file.text", deliverable(0, index))));
  assert.deepEqual(answers.map(({ code }) => code), ["E_FORBIDDEN", "E_FORBIDDEN", "E_NOT_FOUND"]);
  assert.equal(answers[2].message, "There is no such file.");
});

Deno.test("the data directory's changes stay closed if DSH knows the project by a link", async () => {
  await using it = await startFileLab({}, { dataDir: "data" });
  writeTree(it.parent, { alias: { link: "project" } });
  it.lab.dsh.add(hostSession("s3", { cwd: join(it.parent, "alias") }));
  it.lab.dsh.faults["turnChanges.diff"] = () => ({ kind: "text", ...changed("data/witness"), hunks: [] });
  const request = { sessionId: "s3", sourceSeq: 0, fileIndex: 0 };
  assert.equal((await it.send("session.changes.diff", request)).code, "E_NOT_FOUND");
});

Deno.test("the bridge's own data is shown neither as a deliverable nor as a change", async () => {
  await using it = await startFileLab({ "link": { link: "../data/witness" }, ".git/config": "" });
  const secret = join(it.lab.dataDir, "witness");
  it.lab.dsh.log("s1", presented(1, secret, "../data/witness", "link", ".git/config"), changes(1));
  for (const index of [0, 1, 2, 3]) {
    assert.equal((await it.send("file.text", deliverable(0, index))).code, "E_FORBIDDEN");
  }
  it.lab.dsh.faults["turnChanges.summary"] = () => summaryOf(changed(secret), changed("a.ts"));
  it.lab.dsh.faults["turnChanges.diff"] = () => ({ kind: "text", ...changed(secret), hunks: [] });
  const { items } = await it.send("session.resources.list");
  assert.partialDeepStrictEqual(items[1], { truncated: true, changes: [{ index: 1, path: "a.ts" }] });
  assert.equal(items[1].changes.length, 1);
  assert.equal((await it.send("session.changes.diff", { sourceSeq: 1, fileIndex: 0 })).code, "E_NOT_FOUND");
});

Deno.test("a device that may not read files is told of none", async () => {
  await using it = await startFileLab({ a: "" });
  it.lab.dsh.log("s1", presented(1, "a"));
  const reader = await fileClient(await it.lab.connect(["sessions.read"]));
  assert.equal((await it.send("session.resources.list")).items.length, 1);
  assert.deepEqual((await reader.send("session.resources.list")).items, []);
});

Deno.test("a turn's diff comes in numbered pages, and says when it has expired", async () => {
  await using it = await startFileLab();
  it.lab.dsh.log("s1", user("Go"), changes(1));
  const added = Array.from({ length: 400 }, (_, i) => `+${i}`);
  const hunks = [
    { oldStart: 3, oldLines: 2, newStart: 3, newLines: 2, lines: [" same", "-- old", "+@@ -1 +1 @@"] },
    { oldStart: 9, oldLines: 0, newStart: 10, newLines: 400, lines: added },
  ];
  const diffs = [{ kind: "text", ...changed("a.ts"), hunks, coarse: true }, { kind: "binary", ...changed("b.png") }];
  it.lab.dsh.faults["turnChanges.diff"] = (_, seq, index) => seq === 1 ? diffs[index] : undefined;
  const diff = (fileIndex, more) => it.send("session.changes.diff", { sourceSeq: 1, fileIndex, ...more });
  const first = await diff(0);
  const about = { sessionId: "s1", sourceSeq: 1, fileIndex: 0, path: "a.ts", kind: "text", coarse: true };
  assert.partialDeepStrictEqual(first, { ...about, nextOffset: 300 });
  assert.deepEqual(first.lines.slice(0, 6), [
    { kind: "header", text: "@@ -3,2 +3,2 @@" },
    { kind: "context", text: "same", old: 3, new: 3 },
    { kind: "removed", text: "- old", old: 4 },
    { kind: "added", text: "@@ -1 +1 @@", new: 4 },
    { kind: "header", text: "@@ -9,0 +10,400 @@" },
    { kind: "added", text: "0", new: 10 },
  ]);
  const last = await diff(0, { offset: 300 });
  assert.deepEqual([last.lines.length, last.lines.at(-1).new, last.nextOffset], [105, 409, undefined]);
  assert.partialDeepStrictEqual(await diff(1), { kind: "binary", path: "b.png" });
  assert.equal((await diff(0, { sourceSeq: 0 })).code, "E_NOT_FOUND");
  diffs.length = 0;
  assert.partialDeepStrictEqual(await diff(0, { offset: 300 }), { kind: "expired", path: "", totalLines: 0 });
});
