import assert from "node:assert/strict";
import { chmodSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tempDir } from "../../testkit/bridge/cli.ts";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { SCRIPTED_MODELS } from "../../testkit/dsh/real_dsh.ts";

const list = (socket, path) => socket.ask("c2s.directory.list", { path }, "s2c.directory.listing");

/** The listing must be the same whether DSH or the bridge makes it. */
async function checkListing({ socket, dsh: { home } }) {
  for (const name of ["b 项目", ".hidden"]) mkdirSync(join(home, "tree", name), { recursive: true });
  writeFileSync(join(home, "tree/file"), "");
  symlinkSync(home, join(home, "tree/link"));
  assert.equal((await list(socket)).path, home);
  const path = join(home, "tree");
  const { entries, crumbs, ...listing } = await list(socket, path);
  assert.deepEqual(listing, { path, home, truncated: false });
  assert.deepEqual(
    entries,
    [".hidden", "b 项目", "link"].map((name) => ({
      name,
      path: join(path, name),
      hidden: name === ".hidden",
    })),
  );
  assert.deepEqual([crumbs[0].name, crumbs.at(-1).path], ["/", path]);
  assert.equal(await socket.refusal("c2s.directory.list", { path: join(path, "missing") }), "E_NOT_FOUND");
}

testEachHost("managing DSH", async (host, t) => {
  await using stack = await startStack({
    host,
    patch: join(import.meta.dirname, "../../testkit/dsh/browse-picker.yml"),
  });
  const { socket, desktop, dsh } = stack;
  const workspaces = async () => (await socket.ask("c2s.workspaces.list", {}, "s2c.workspaces.snapshot")).workspaces;
  const adopt = (path) => socket.ask("c2s.workspace.create", { path }, "s2c.workspace.created");

  await t.step("DSH lists directories, and has no dialog then", async () => {
    await checkListing(stack);
    assert.equal(await socket.refusal("c2s.directory.pick", {}), "E_UNSUPPORTED");
  });

  await t.step("a folder becomes a workspace once, and holds the sessions made in it", async () => {
    const { workspace, created } = await adopt(dsh.project);
    assert.deepEqual([created, workspace.title, workspace.path], [true, "project", dsh.project]);
    assert.deepEqual(await adopt(dsh.project), { workspace, created: false });
    assert.equal(await socket.refusal("c2s.workspace.create", { path: join(dsh.home, "missing") }), "E_PROTOCOL");

    const { sessionId } = await socket.ask("c2s.session.create", { workspaceId: workspace.id });
    assert.partialDeepStrictEqual(await socket.summary(sessionId, ({ workspaceId }) => workspaceId), {
      status: "idle",
      todos: null,
      workspaceId: workspace.id,
      workspaceLabel: "project",
      workspacePath: dsh.project,
    });
    assert.deepEqual(await workspaces(), [{ ...workspace, sessionIds: [sessionId] }]);
    assert.deepEqual(await socket.open(sessionId), { sessionId, messages: [], oldestSeq: 0, hasMore: false });
    assert.equal(await socket.refusal("c2s.session.create", { workspaceId: "missing" }), "E_NOT_FOUND");

    await desktop.renameWorkspace(workspace.id, "Renamed");
    await socket.summary(sessionId, ({ workspaceLabel }) => workspaceLabel === "Renamed");
  });

  await t.step("rename answers with DSH's own spelling", async () => {
    const sessionId = await stack.session();
    const renamed = await socket.ask("c2s.session.rename", { sessionId, title: " 新的  名称 " }, "s2c.session.renamed");
    assert.deepEqual(renamed, { sessionId, title: "新的 名称" });
    await socket.summary(sessionId, ({ title }) => title === "新的 名称");
  });

  await t.step("an archived session leaves the list, wherever it was archived", async () => {
    const [sessionId, onDesktop] = [await stack.session(), await stack.session()];
    await socket.list();
    assert.deepEqual(await socket.ask("c2s.session.archive", { sessionId }, "s2c.session.archived"), { sessionId });
    await socket.next("s2c.sessions.delta", ({ removedIds }) => removedIds.includes(sessionId));
    await desktop.archive(onDesktop);
    const removed = () => socket.got("s2c.sessions.delta").flatMap(({ removedIds }) => removedIds);
    await socket.next("s2c.sessions.delta", ({ removedIds }) => removedIds.includes(onDesktop));
    assert.deepEqual(removed(), [sessionId, onDesktop]);
    assert(!(await socket.list()).some(({ id }) => removed().includes(id)));
  });

  await t.step("the models are DSH's, and only a selection that it takes is confirmed", async () => {
    const sessionId = await stack.session();
    const models = () => socket.ask("c2s.session.models", { sessionId }, "s2c.session.models");
    const { groups: [group], ...rest } = await models();
    assert.partialDeepStrictEqual(rest, { sessionId, routable: true, failures: [] });
    assert.deepEqual(group.models.map(({ name }) => name), SCRIPTED_MODELS.map(({ name }) => name));
    const { id: model, reasoning } = group.models[1];
    const selected = { provider: group.id, model, reasoningEffort: reasoning.efforts.at(-1).id };
    const reply = await socket.ask("c2s.session.selectModel", { sessionId, ...selected }, "s2c.session.modelSelected");
    assert.deepEqual(reply, { sessionId, selected });
    assert.equal(await socket.refusal("c2s.session.selectModel", { sessionId, provider: "none", model }), "E_PROTOCOL");
    assert.deepEqual((await models()).current, selected);
  });

  await t.step("a session that does not exist is E_NOT_FOUND in every request", async () => {
    const payload = {
      sessionId: "missing",
      beforeSeq: 5,
      title: "t",
      provider: "p",
      model: "m",
      text: "t",
      attachmentId: "a",
    };
    for (
      const name of [
        "open",
        "history",
        "models",
        "selectModel",
        "rename",
        "archive",
        "cancel",
        "sendPrompt",
        "attachment",
      ]
    ) {
      assert.deepEqual([name, await socket.refusal(`c2s.session.${name}`, payload)], [name, "E_NOT_FOUND"]);
    }
  });
});

testEachHost("on a desktop DSH picks a folder with a dialog, and the bridge lists directories itself", async (host) => {
  // Stand-ins for the programs that draw the dialog on Linux and macOS.
  using bin = tempDir();
  const dialog = (script) => {
    for (const name of ["zenity", "osascript"]) {
      writeFileSync(join(bin.path, name), `#!/bin/sh\n${script}\n`);
      chmodSync(join(bin.path, name), 0o755);
    }
  };
  dialog(`echo "${bin.path}"`);
  await using stack = await startStack({ host, env: { DISPLAY: ":0", PATH: `${bin.path}:${Deno.env.get("PATH")}` } });
  const pick = () => stack.socket.ask("c2s.directory.pick", {}, "s2c.directory.picked");
  assert.deepEqual(await pick(), { path: bin.path });
  dialog('echo "User canceled. (-128)" >&2; exit 1');
  assert.deepEqual(await pick(), { path: null });
  await checkListing(stack);
});
