// A command can print any path in the form of DSH's notices. Only the file that DSH wrote for that call may be read.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { outputOf } from "../../src/sessions/tool_results/output.ts";
import { pageOf } from "../../src/sessions/tool_results/output_pages.ts";
import { SpillFiles } from "../../src/sessions/tool_results/spill_files.ts";
import { ToolCall } from "../../src/sessions/tool_table.ts";
import { tempDir } from "../../testkit/bridge/cli.ts";

const [HEAD, TAIL] = ["head 头\n".repeat(1000), "tail 尾\n".repeat(1000)];
const WHOLE = `${HEAD}middle\n${TAIL}`;
const sessionFolder = (id) => `session-${hash("sha256", id).slice(0, 12)}`;
const resultNotice = (path, omitted = 7) =>
  `\n\n(Omitted ${omitted} bytes. Full formatted result stored at: ${path}. Use read.)`;

const KINDS = {
  result: {
    name: `dsh-spill-Ab12Cd/${sessionFolder("s1")}/0123456789ab-bash.txt`,
    logged: (path) => HEAD + TAIL + resultNotice(path),
  },
  stream: {
    name: "dsh-subprocess-Ab12Cd/dsh-subprocess-1-1-0123456789ab-stdout.log",
    logged: (path) => `${TAIL}\n[output truncated; full output: ${path}]`,
  },
};

function write(path, text = WHOLE) {
  fs.mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  fs.writeFileSync(path, text, { mode: 0o600 });
  return path;
}

async function served(text, owner, name = "bash") {
  const now = Date.now();
  const times = { startedAt: now - 600_000, endedAt: now + 1000 };
  await using files = new SpillFiles({ sessionIds: ["s1"], ...times, ...owner });
  const { total: _, ...page } = await pageOf(await outputOf(new ToolCall(name, "{}"), { text }, files), 0, 1e7);
  return page;
}

function replaceByLink(path, root) {
  fs.renameSync(path, join(root, "moved"));
  fs.symlinkSync(join(root, "moved"), path);
}

/** Each spoils a file that would be served, and can return another `path` to name or another `owner`. */
const FORGERIES = {
  "a link as the file": (path, root) => replaceByLink(path, root),
  "a link as its folder": (path, root) => replaceByLink(dirname(path), root),
  "a link as DSH's folder": (_, root) => replaceByLink(join(root, "tmp", fs.readdirSync(join(root, "tmp"))[0]), root),
  "a link as the temporary folder": (_, root) => replaceByLink(join(root, "tmp"), root),
  "a hard link": (path, root) => fs.linkSync(path, join(root, "other")),
  "a FIFO": (path) => void (fs.rmSync(path), execFileSync("mkfifo", ["-m", "600", path])),
  "a path with ..": (path) => ({ path: path.replace("/tmp/dsh-", "/tmp/../tmp/dsh-") }),
  "a file that others can read": (path) => fs.chmodSync(path, 0o644),
  "a folder that others can enter": (path) => fs.chmodSync(dirname(path), 0o755),
  "a look-alike folder in the project": (_, root) => ({ owner: { folder: root } }),
  "a file from before the call": () => ({ owner: { startedAt: Date.now() + 500 } }),
  "a file that changed after the call, with its time set back": (path) => {
    const endedAt = Date.now() - 60_000;
    fs.utimesSync(path, endedAt / 1000, endedAt / 1000);
    return { owner: { endedAt } };
  },
  "a file with another end": (path) => void write(path, `${WHOLE.slice(0, -1)}!`),
};

for (const [kind, { name, logged }] of Object.entries(KINDS)) {
  Deno.test(`a ${kind}'s spill file is served, and a forgery is shown as the text that it is`, async () => {
    for (const [forgery, spoil] of Object.entries(FORGERIES)) {
      using dir = tempDir();
      const root = fs.realpathSync(dir.path);
      const real = write(join(root, "tmp", name));
      assert.deepEqual(await served(logged(real)), { text: WHOLE });
      const { path = real, owner } = spoil(real, root) ?? {};
      assert.deepEqual(await served(logged(path), owner), { text: logged(path), incomplete: "expired" }, forgery);
    }
  });
}

Deno.test("a result's file must be the session's own, in DSH's folder, with the logged start and size", async () => {
  using dir = tempDir();
  const path = write(join(fs.realpathSync(dir.path), KINDS.result.name));
  const refused = [
    KINDS.result.logged(write(path.replace(sessionFolder("s1"), sessionFolder("s2")))),
    KINDS.result.logged(write(path.replace("dsh-spill-", "my-dsh-spill-"))),
    `H${HEAD.slice(1)}${TAIL}${resultNotice(path)}`,
    HEAD + TAIL + resultNotice(path, 8),
  ];
  for (const text of refused) assert.deepEqual(await served(text), { text, incomplete: "expired" });
  const tooShort = `head${resultNotice(path, Buffer.byteLength(WHOLE) - 4)}`;
  assert.deepEqual(await served(tooShort), { text: tooShort });
  assert.deepEqual(await served(`${HEAD}\n\n[...]\n\n${TAIL}${resultNotice(path)}`), { text: WHOLE }, "newer DSH");
});

Deno.test("a result of megabytes is served from its file, without the exit code", async () => {
  using dir = tempDir();
  const middle = "x\n".repeat(500_000);
  const path = write(join(fs.realpathSync(dir.path), KINDS.result.name), `${HEAD}${middle}${TAIL}[exit code: 2]`);
  const { text } = await served(`${HEAD}${TAIL}[exit code: 2]${resultNotice(path, middle.length)}`);
  assert.ok(text === HEAD + middle + TAIL);
});

Deno.test("output of which DSH kept no whole copy says so", async () => {
  const cases = [
    ["bash", `${TAIL}\n[output truncated; full output: (unavailable)]\n[exit code: 1]`, TAIL],
    ["bash", "a<response clipped><NOTE>To save on context</NOTE>", "a…"],
    ["glob", "a\n\n(Showing 1 of 200 paths. Full sorted result stored at: /x. Use read.)", "a"],
    [
      "job_output",
      "a\n[some output was dropped from memory; full output: /x]\n[status: running]",
      "a\n[status: running]",
    ],
  ];
  for (const [name, logged, text] of cases) {
    assert.deepEqual(await served(logged, {}, name), { text, incomplete: "tooLarge" });
  }
});
