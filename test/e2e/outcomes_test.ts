// How turns, replies, writes and approvals end, as a phone is told it on each of DSH's APIs.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";

testEachHost("what became of it", async (host, t) => {
  await using stack = await startStack({ host });
  const { socket } = stack;
  const rowsOf = async (sessionId, role) => (await socket.open(sessionId)).messages.filter((row) => row.role === role);

  await t.step("a bad key, a rate limit and a server error each have their name", async () => {
    for (const [status, cause] of [[401, /API key/], [429, /rate limit/], [500, /server error/]]) {
      const { text } = await stack.turn(await stack.session(), `!fail ${status}`);
      assert.match(text, cause);
      assert.match(text, /\nscripted failure$/);
    }
  });

  await t.step("a reply that breaks off keeps its text, live and in every page", async () => {
    const sessionId = await stack.session();
    await stack.turn(sessionId, "!think Hm\n!say partial\n!sleep 200\n!cut");
    const { data: live } = await socket.event(sessionId, "message.final", ({ text }) => text === "partial");
    assert.partialDeepStrictEqual(live, { role: "assistant", thinking: "Hm", streaming: false, interrupted: true });
    await stack.turn(sessionId, "!say later");
    assert.deepEqual((await rowsOf(sessionId, "assistant"))[0], live);
    const [error] = await rowsOf(sessionId, "error");
    for (let beforeSeq = live.seq + 1; beforeSeq <= error.seq; beforeSeq++) {
      const page = await socket.ask("c2s.session.history", { sessionId, beforeSeq, limit: 1 }, "s2c.history.page");
      assert.deepEqual(page.messages.at(-1), live, `before ${beforeSeq}`);
    }
  });

  await t.step("a write over a file shows what it replaces, on its card and in its row", async () => {
    const [sessionId, file_path] = [await stack.session(), join(stack.dsh.project, "old.txt")];
    writeFileSync(file_path, "kept\nold\n");
    const write = {
      file_path,
      content: "kept\nnew\n",
      sandbox_permissions: "danger-full-access",
      justification: "Why",
    };
    await stack.prompt(sessionId, `!tool read ${JSON.stringify({ file_path })}\n!tool write ${JSON.stringify(write)}`);
    const { requestId, details } = await socket.next("s2c.pending.approval");
    assert.partialDeepStrictEqual(details, { currentText: "kept\nold\n", folder: stack.dsh.project });
    await socket.ask("c2s.approval.respond", { requestId, decision: "allow" });
    const edit = { path: file_path, operation: "replace", oldText: "kept\nold\n", newText: "kept\nnew\n" };
    assert.deepEqual((await socket.event(sessionId, "tool.end", (data) => data.edit)).data.edit, edit);
    assert.deepEqual((await rowsOf(sessionId, "tool")).at(-1).tool.edit, edit);
  });

  await t.step("an approval's outcome can be asked for, and a late answer is told it", async () => {
    const ends = {
      allowed: ({ requestId }) => socket.ask("c2s.approval.respond", { requestId, decision: "allow" }),
      denied: ({ requestId }) => socket.ask("c2s.approval.respond", { requestId, decision: "deny" }),
      cancelled: ({ sessionId }) => socket.ask("c2s.session.cancel", { sessionId }),
    };
    const outcomeOf = async (requestId) =>
      (await socket.ask("c2s.approval.outcome", { requestId }, "s2c.approval.outcome")).outcome;
    for (const [outcome, end] of Object.entries(ends)) {
      const sessionId = await stack.session();
      await stack.prompt(sessionId, "!approve true");
      const card = await socket.next("s2c.pending.approval", (card) => card.sessionId === sessionId);
      const { requestId } = card;
      assert.equal(await outcomeOf(requestId), "pending");
      await end(card);
      await socket.event(sessionId, "turn.end");
      for (const text of ["one", "two", "three"]) await stack.turn(sessionId, text);
      assert.equal(await outcomeOf(requestId), outcome);
      const late = await socket.ask("c2s.approval.respond", { requestId, decision: "deny" }, "s2c.error");
      assert.equal(late.code, "E_NOT_FOUND");
      assert.match(late.message, new RegExp(outcome));
    }
    assert.equal(await outcomeOf("never-asked"), "unknown");
  });
});
