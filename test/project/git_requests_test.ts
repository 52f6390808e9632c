import assert from "node:assert/strict";
import { PROJECT_REFUSALS } from "../../src/protocol/project.ts";
import { startLab } from "../../testkit/bridge/lab.ts";
import { FakeDsh, hostSession } from "../../testkit/dsh/fake_dsh.ts";
import { gitLab, numbered } from "./git_lab.ts";

const labOn = (folders) =>
  startLab({ dsh: new FakeDsh(Object.entries(folders).map(([id, { path }]) => hostSession(id, { cwd: path }))) });

Deno.test("a phone gets the list, and pages through one version of a diff until it starts again", async () => {
  using repos = gitLab();
  const repo = repos.repo({ a: "" });
  repo.write({ a: numbered(700) });
  await using lab = await labOn({ s1: repo, gone: repos.at("gone") });
  const socket = await lab.connect();
  assert.deepEqual(await socket.ask("c2s.git.status", { sessionId: "s1" }, "s2c.git.status"), {
    branch: "main",
    files: [{ path: "a", status: "modified", added: 700, deleted: 0 }],
  });
  const page = (offset) => socket.ask("c2s.git.diff", { sessionId: "s1", path: "a", offset }, "s2c.git.diff");
  const pages = [await page(0)];
  repo.write({ a: "short\n" });
  while (pages.at(-1).nextOffset) pages.push(await page(pages.at(-1).nextOffset));
  assert.deepEqual(pages.map(({ version }) => version), Array(3).fill(pages[0].version));
  assert.equal(pages.flatMap(({ lines }) => lines).slice(1).map(({ text }) => `${text}\n`).join(""), numbered(700));
  assert.equal((await page(0)).totalLines, 2);

  const refusal = (type, payload) => socket.ask(type, { sessionId: "s1", ...payload }, "s2c.error");
  assert.equal((await refusal("c2s.git.diff", { path: "../a" })).code, "E_PROTOCOL");
  assert.equal((await refusal("c2s.git.status", { against: "base" })).message, PROJECT_REFUSALS.noBase);
  assert.equal((await refusal("c2s.git.status", { sessionId: "gone" })).message, PROJECT_REFUSALS.noFolder);
});

Deno.test("a list of very long paths is cut to fit a frame", async () => {
  using repos = gitLab();
  const repo = repos.repo({});
  // JSON writes each of these characters as six.
  const folder = `${"\x01".repeat(250)}/`.repeat(3);
  repo.write(Object.fromEntries(Array.from({ length: 300 }, (_, at) => [folder + at, ""])));
  await using lab = await labOn({ s1: repo });
  const { files, omitted } = await (await lab.connect()).ask("c2s.git.status", { sessionId: "s1" }, "s2c.git.status");
  assert(files.length > 100 && omitted > 0);
  assert.equal(files.length + omitted, 300);
});
