import assert from "node:assert/strict";
import { appendFileSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { git } from "../testkit/system/git.ts";
import { phoneAt, startBridge } from "./bridges.ts";
import { median, medianRatio, printTable, ratioCells } from "./figures.ts";
import { startRealDsh } from "./real_dsh.ts";
import { alternate, timed } from "./rounds.ts";

const [FOLDERS, FILES_IN_FOLDER] = [1000, 50];
const [EDITED, DELETED, UNTRACKED] = [80, 10, 10];
const WARM_UP_ROUNDS = 3;
const ROUNDS = 21;
const TARGET = 1.5;

/** The list comes through a real socket. Bare git does less, since it does not count the lines of untracked files. */
export async function gitChanges() {
  await using parts = new AsyncDisposableStack();
  const dsh = await startRealDsh(parts);
  await makeRepository(dsh.project);
  const sessionId = await dsh.newSession();
  const bridge = await startBridge(parts, dsh.url);
  const socket = await parts.use(phoneAt(bridge.server.localUrl, await bridge.pairPhone("Bench"))).connect();

  const msOf = (work) => async () => (await timed(work)).ms;
  const contenders = {
    bare: msOf(() => [git(dsh.project, "status"), git(dsh.project, "diff", "--numstat")]),
    list: msOf(async () => {
      const { files } = await socket.ask("c2s.git.status", { sessionId }, "s2c.git.status");
      assert.equal(files.filter(({ added, deleted }) => added + deleted > 0).length, EDITED + DELETED + UNTRACKED);
    }),
    diff: msOf(async () => {
      const { lines } = await socket.ask("c2s.git.diff", { sessionId, path: pathOf(0, 0) }, "s2c.git.diff");
      assert.equal(lines.at(-1).kind, "added");
    }),
  };
  await alternate(WARM_UP_ROUNDS, contenders);
  const { bare, list, diff } = await alternate(ROUNDS, contenders);

  const row = (name, times, target) => ({
    Call: name,
    ms: median(times).toFixed(0),
    ...ratioCells(medianRatio(times, bare), target),
  });
  const title = `${EDITED + DELETED + UNTRACKED} changes among ${FOLDERS * FILES_IN_FOLDER} files`;
  printTable(`${title}: medians of ${ROUNDS} rounds`, [
    row("git status, then git diff --numstat", bare),
    row("The Changes list", list, TARGET),
    row("The diff of one file", diff),
  ]);
}

const pathOf = (folder, file) => `package${folder % 25}/module${folder}/file${file}.ts`;
const textOf = (path) => `// ${path}\n${"export const value = 1;\n".repeat(20)}`;

async function makeRepository(top) {
  const write = (path) => writeFileSync(join(top, path), textOf(path));
  for (let folder = 0; folder < FOLDERS; folder++) {
    mkdirSync(join(top, pathOf(folder, 0), ".."), { recursive: true });
    for (let file = 0; file < FILES_IN_FOLDER; file++) write(pathOf(folder, file));
  }
  // git rereads every file that was written in the same second as the index, which a real checkout soon grows out of.
  await sleep(1100);
  git(top, "init");
  git(top, "-c", "core.bigFileThreshold=1", "add", ".");
  git(top, "commit", "--quiet", "-m", "Start");
  git(top, "switch", "-c", "feature");
  git(top, "commit", "--allow-empty", "-m", "Work");
  for (let at = 0; at < EDITED; at++) appendFileSync(join(top, pathOf(at * 7, 0)), "export const more = 2;\n");
  for (let at = 0; at < DELETED; at++) rmSync(join(top, pathOf(at, 1)));
  for (let at = 0; at < UNTRACKED; at++) write(pathOf(at, FILES_IN_FOLDER));
}
