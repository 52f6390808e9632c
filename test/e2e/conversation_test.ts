import assert from "node:assert/strict";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { SAMPLE_TODOS } from "../../testkit/model/server.ts";
import { sendId } from "../../testkit/v2/phone.ts";
import { screenOf } from "../../testkit/v2/screen.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const KIB = 1024;
const bytes = (value) => new TextEncoder().encode(JSON.stringify(value)).length;

testEachHost("a conversation", async (host, t) => {
  await using stack = await startStack({ host });
  const { socket, desktop, model } = stack;
  const other = await (await stack.pairPhone("Second phone")).connect();

  /** The rows of a session, which must be the same on the screen that watched and in a new tail. */
  async function rows(sessionId, watcher = socket) {
    await watcher.sync();
    const watched = screenOf(watcher.frames, sessionId);
    const { messages } = await socket.open(sessionId, 10_000);
    assert.deepEqual(watched, messages);
    return messages;
  }
  const said = (messages) => messages.filter(({ role }) => role !== "system");

  await t.step("the prompt is echoed, and the reply streams under the seq of its final row", async () => {
    const id = await stack.session();
    const { userSeq } = await stack.prompt(id, "!think hm\n!say Hello\n!wait stream\n!say , 世界");
    assert(Number.isSafeInteger(userSeq));
    await socket.event(id, "turn.start");
    await socket.event(id, "message.final", ({ role }) => role === "user");
    const thinking = await socket.event(id, "thinking.delta");
    const delta = await socket.event(id, "message.delta");
    assert.deepEqual([thinking.data.text, delta.data.text], ["hm", "Hello"]);
    assert.equal((await socket.summary(id, ({ status }) => status === "running")).id, id);
    model.release("stream");
    const final = await socket.event(id, "message.final", ({ role }) => role === "assistant");
    assert.deepEqual([thinking.seq, delta.seq, final.data.seq], [final.seq, final.seq, final.seq]);
    assert.equal((await socket.event(id, "turn.end")).data.ok, true);

    const messages = await rows(id);
    assert.partialDeepStrictEqual(said(messages), [
      { role: "user" },
      { role: "assistant", text: "Hello, 世界", thinking: "hm", streaming: false },
    ]);
    assert.partialDeepStrictEqual(messages.find(({ role }) => role === "system").context, { form: "snapshot" });
  });

  await t.step("a call and its result are one row, and a failing command is an error", async () => {
    const id = await stack.session();
    await stack.turn(id, "!say First\n!bash echo hello\n!bash exit 3\n!bash kill -9 $$\n!say Done");
    assert.partialDeepStrictEqual((await socket.event(id, "tool.start")).data.tool, {
      name: "bash",
      state: "running",
      summary: "echo hello",
    });
    const [, ...replies] = said(await rows(id));
    assert.deepEqual(replies.map(({ text, tool }) => text ?? tool.state), ["First", "ok", "error", "error", "Done"]);
    assert.equal(replies[1].tool.summary, "hello");
  });

  await t.step("the list carries the title, todos and usage", async () => {
    const id = await stack.session();
    await stack.turn(id, "!todos\n!say Done");
    const summary = await socket.summary(id, (s) => s.status === "idle" && s.stats?.turns === 1 && s.title);
    assert.partialDeepStrictEqual(summary, {
      todos: { done: 1, total: 3 },
      todoItems: SAMPLE_TODOS,
      stats: { steps: 2, inputTokens: 80, outputTokens: 40, cacheReadTokens: 120 },
      workspaceLabel: "project",
      pendingApproval: false,
    });
    assert.equal((await socket.list())[0].id, id);
  });

  await t.step("a phone that opens in mid-reply gets the reply from its start, once", async () => {
    const id = await stack.session();
    await stack.prompt(id, "!say one \n!say two \n!wait middle\n!say three\n!wait end");
    await socket.event(id, "message.delta", ({ text }) => text === "two ");
    await other.open(id);
    model.release("middle");
    await other.event(id, "message.delta", ({ text }) => text === "three");
    assert.partialDeepStrictEqual(screenOf(other.frames, id).at(-1), { text: "one two three", streaming: true });
    model.release("end");
    await other.event(id, "turn.end");
    await rows(id, other);
  });

  await t.step("a phone whose link drops in mid-reply resumes with nothing lost or doubled", async () => {
    const id = await stack.session();
    const phone = await stack.pairPhone("Phone on a train");
    const frames = [];
    let link = await phone.connect();
    await link.open(id);
    await stack.prompt(id, "!stream 200 200");
    await link.event(id, "message.delta");
    for (let cuts = 0; cuts < 5; cuts++) {
      await link.drop();
      frames.push(...link.frames);
      link = await phone.connect({ resumeCursor: Math.max(...frames.map(({ seq }) => seq ?? 0)) });
      assert.equal(link.welcome.resumed, true);
      await link.next("s2c.resume.done");
    }
    await socket.event(id, "turn.end");
    await link.sync();
    const deltas = [...frames, ...link.frames].filter(({ payload }) => payload.kind === "message.delta");
    assert.equal(deltas.map(({ payload }) => payload.data.text).join(""), (await rows(id)).at(-1).text);
  });

  await t.step("a busy session refuses a prompt, and cancel ends the turn without an error", async () => {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, "!say So far\n!hang");
    assert.equal(await other.refusal("c2s.session.sendPrompt", { sessionId, text: "more" }), "E_BUSY");
    await socket.event(sessionId, "message.delta");
    assert.deepEqual(await socket.ask("c2s.session.cancel", { sessionId }), { sessionId });
    const { data } = await socket.event(sessionId, "turn.end");
    assert.deepEqual([data.ok, data.text, data.reason], [false, undefined, "interrupted"]);
    assert.deepEqual(said(await rows(sessionId)).map(({ role }) => role), ["user", "assistant"]);
    await other.sync();
    assert(!other.got("s2c.notify").some((notice) => notice.sessionId === sessionId));
    assert.deepEqual(await socket.ask("c2s.session.cancel", { sessionId }), { sessionId });
    assert.equal((await stack.turn(sessionId, "again")).ok, true);
  });

  await t.step("a cancel that arrives together with its prompt stops that turn, and the prompt is kept", async () => {
    for (const clientSendId of [sendId(), undefined]) {
      const sessionId = await stack.session();
      await Promise.all([
        stack.prompt(sessionId, "!hang", { clientSendId }),
        socket.ask("c2s.session.cancel", { sessionId }),
      ]);
      assert.equal((await socket.event(sessionId, "turn.end")).data.reason, "interrupted");
      assert.deepEqual(said(await rows(sessionId)).map(({ text }) => text), ["!hang"]);
    }
  });

  await t.step("a failed turn leaves an error row, an error status and a notice", async () => {
    for (const script of ["!fail 401", "!say half\n!cut", "!say long\n!length"]) {
      const id = await stack.session();
      const { ok, text } = await stack.turn(id, script);
      assert.equal(ok, false);
      assert.partialDeepStrictEqual((await rows(id)).at(-1), { role: "error", text });
      await socket.summary(id, ({ status }) => status === "error");
      assert.equal((await other.next("s2c.notify", (notice) => notice.sessionId === id)).category, "session.error");
    }
  });

  await t.step("a reply that DSH had to retry shows once", async () => {
    const id = await stack.session();
    assert.equal((await stack.turn(id, "!fail 500 2\n!say Third time")).ok, true);
    const delta = await socket.event(id, "message.delta");
    assert.partialDeepStrictEqual(said(await rows(id)).slice(1), [{ seq: delta.seq, text: "Third time" }]);
  });

  await t.step("only phones that do not have the session open are told that it finished", async () => {
    const id = await stack.session();
    await stack.turn(id, "!say All **12** tests pass, see `npm test`.");
    assert.partialDeepStrictEqual(await other.next("s2c.notify", (notice) => notice.sessionId === id), {
      category: "turn.completed",
      body: "All 12 tests pass, see npm test.",
      hostAudience: socket.challenge.audience,
    });
    await socket.sync();
    assert(!socket.got("s2c.notify").some((notice) => notice.sessionId === id));

    socket.send("c2s.session.close", { sessionId: id });
    const before = socket.frames.length;
    await stack.prompt(id, "again");
    await socket.next("s2c.notify", (notice) => notice.sessionId === id);
    assert(!socket.frames.slice(before).some(({ type }) => type === "s2c.session.event"));
  });

  await t.step("a subagent is neither listed nor announced, and a fork is listed", async () => {
    const id = await stack.session();
    const listed = (await socket.list()).length;
    await other.sync();
    const told = other.got("s2c.notify").length;
    await stack.turn(id, "!subagent !say child\n!say parent");
    await other.next("s2c.notify", (notice) => notice.sessionId === id);
    assert.deepEqual(other.got("s2c.notify").slice(told).map(({ body }) => body), ["parent"]);
    assert.equal((await socket.list()).length, listed);
    await socket.summary(await desktop.fork(id), ({ title }) => title && title !== "Untitled session");
  });

  await t.step("images and documents reach DSH, and an image can be read back", async () => {
    const sessionId = await stack.session();
    await stack.turn(sessionId, "Look", {
      images: [{ mediaType: "image/png", data: PNG, name: "dot.png" }],
      documents: [{ mediaType: "text/markdown", name: "笔记.md", text: "# Notes", truncated: true }],
    });
    const [{ text, attachments }] = said(await rows(sessionId));
    assert.equal(text, "Look");
    assert.partialDeepStrictEqual(attachments, [
      { kind: "image", mediaType: "image/png", name: "dot.png", width: 1, height: 1 },
      { kind: "document", mediaType: "text/markdown", name: "笔记.md", truncated: true },
    ]);
    assert.match((await desktop.prompts(sessionId))[0].content[2].text, /笔记\.md\n\n# Notes$/);
    const { attachmentId } = attachments[0];
    assert.deepEqual(await socket.ask("c2s.session.attachment", { sessionId, attachmentId }), {
      mediaType: "image/png",
      data: PNG,
    });
    const elsewhere = { sessionId: await stack.session(), attachmentId };
    assert.equal(await socket.refusal("c2s.session.attachment", elsewhere), "E_NOT_FOUND");
    const notAnImage = { sessionId, images: [{ mediaType: "image/png", data: "AAAA" }] };
    assert.equal(await socket.refusal("c2s.session.sendPrompt", notAnImage), "E_PROTOCOL");
    assert.equal((await stack.turn(sessionId, "still usable")).ok, true);
  });

  await t.step("a clientSendId runs once, however often it is sent", async () => {
    const sessionId = await stack.session();
    const clientSendId = sendId();
    const send = () => stack.prompt(sessionId, "once", { clientSendId });
    const receipts = await Promise.all([send(), send(), send()]);
    await socket.event(sessionId, "turn.end");
    receipts.push(await send(), await socket.ask("c2s.session.delivery", { sessionId, clientSendId }));
    for (const receipt of receipts) assert.deepEqual(receipt, { ...receipts[0], clientSendId, status: "accepted" });
    assert.deepEqual((await desktop.prompts(sessionId)).map(({ source }) => source.rpcId), [clientSendId]);
  });

  await t.step("history pages back to the start, from any boundary", async () => {
    const sessionId = await stack.session();
    for (let i = 0; i < 3; i++) await stack.turn(sessionId, `!say a${i}\n!bash echo b${i}\n!stream 5 0`);
    const all = await rows(sessionId);
    let { messages, hasMore, oldestSeq } = await socket.open(sessionId, 2);
    assert.deepEqual([messages.length, oldestSeq], [2, messages[0].seq]);
    const page = (beforeSeq, limit) =>
      socket.ask("c2s.session.history", { sessionId, beforeSeq, limit }, "s2c.history.page");
    while (hasMore) {
      const older = await page(messages[0].seq, 3);
      [messages, hasMore] = [[...older.messages, ...messages], older.hasMore];
    }
    assert.deepEqual(messages, all);
    for (let beforeSeq = 0; beforeSeq < all[6].seq; beforeSeq++) {
      assert.deepEqual((await page(beforeSeq, 2)).messages, all.filter(({ seq }) => seq < beforeSeq).slice(-2));
    }
  });

  await t.step("huge replies stay within the row and page budgets, and all can be paged to", async () => {
    const sessionId = await stack.session();
    for (let i = 0; i < 4; i++) await stack.turn(sessionId, "!big 300000");
    const { data } = await socket.event(sessionId, "message.delta");
    assert(data.truncated && bytes(data) <= 256 * KIB);
    const { messages, hasMore, oldestSeq } = await socket.open(sessionId);
    assert(hasMore && bytes(messages) <= 900 * KIB);
    const older = await socket.ask("c2s.session.history", { sessionId, beforeSeq: oldestSeq }, "s2c.history.page");
    const replies = [...older.messages, ...messages].filter(({ role }) => role === "assistant");
    assert.deepEqual(replies.map((row) => [row.truncated, bytes(row)]), Array(4).fill([true, 256 * KIB]));
  });

  await t.step("the log holds no prompt, output, code or login", () => {
    assert.doesNotMatch(stack.bridge.output.stderr, /Hello|hello|tests pass|Notes|warn|token=|dsh-auth/);
  });
});
