import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { sendId } from "../../testkit/v2/phone.ts";

const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
const said = ({ messages }, role = "user") => messages.filter((row) => row.role === role).map(({ text }) => text);

testEachHost("the optional capabilities", async (host, t) => {
  await using stack = await startStack({ host });
  const { phone, model, dsh } = stack;
  const plain = stack.socket;
  const socket = stack.socket = await phone.connect({ watchSessions: [], acceptEncoding: ["deflate-raw"] });
  const isCurrent = socket.welcome.capabilities.sessionRestore;
  const sessionId = await stack.session();
  await plain.open(sessionId);

  await t.step("a turn brings a client that asks for none of them no frame of theirs", async () => {
    await stack.turn(sessionId, "!bash echo hello\n!big 20000");
    await plain.event(sessionId, "turn.end");
    const usual = ["auth.challenge", "welcome", "sessions.delta", "session.tail", "session.event"];
    assert.deepEqual(plain.frames.filter(({ type }) => !usual.includes(type.slice(4))), []);
    if (!host.command) assert.equal(isCurrent, host.front === "current");
  });

  await t.step("reopening takes at most 300 bytes, and later only what is new", async () => {
    const { messages } = await socket.open(sessionId, 60);
    assert.deepEqual(messages.find(({ tool }) => tool).tool.target, {
      kind: "command",
      value: "echo hello",
      label: "Run a command",
    });
    await socket.sync();
    const from = socket.frames.length;
    const tail = await socket.open(sessionId, 60, messages.at(-1).seq);
    await socket.sync();
    const frames = socket.frames.slice(from).filter(({ type }) => type.startsWith("s2c.session."));
    assert.deepEqual([frames.length, tail.incremental, tail.messages], [1, true, []]);
    assert(frames[0].bytes <= 300);

    await stack.turn(sessionId, "!say Second");
    const increment = await socket.open(sessionId, 60, messages.at(-1).seq);
    assert.deepEqual([...messages, ...increment.messages], (await socket.open(sessionId, 60)).messages);
  });

  await t.step("a prompt with a mode waits in the queue, where it can be removed or made to steer", async () => {
    const sessionId = await stack.session();
    const queue = async (...texts) =>
      (await socket.next("s2c.session.queue", ({ items }) => String(items.map(({ text }) => text)) === String(texts)))
        .items;
    const update = (itemId, action) => socket.request("c2s.session.queue.update", { sessionId, itemId, action });
    await stack.prompt(sessionId, "!say Working\n!wait queue");
    await socket.event(sessionId, "message.delta");
    assert.equal(await socket.refusal("c2s.session.sendPrompt", { sessionId, text: "No mode" }), "E_BUSY");

    const clientSendId = sendId();
    const files = {
      images: [{ mediaType: "image/png", data: PIXEL }],
      documents: [{ mediaType: "text/plain", name: "a.txt", text: "Private" }],
    };
    const send = (mode) => stack.prompt(sessionId, "Later", { mode, clientSendId, ...files });
    for (const _ of "twice") assert.equal((await send("queue")).status, "accepted");
    assert.equal((await send("steer")).code, "E_PROTOCOL");
    for (const text of ["Never", "Sooner"]) await stack.prompt(sessionId, text, { mode: "queue" });
    await stack.prompt(sessionId, "Now", { mode: "steer" });
    const [later, never, sooner, now] = await queue("Later", "Never", "Sooner", "Now");
    assert.partialDeepStrictEqual(later, { placement: "queued", imageCount: 1, documentCount: 1, clientSendId });
    assert.deepEqual([now.placement, now.clientSendId], ["steering", undefined]);

    assert.deepEqual((await update(never.itemId, "remove")).payload, { sessionId, itemId: never.itemId });
    await update(sooner.itemId, "steer");
    const refused = [
      await update(never.itemId, "remove"),
      await update(now.itemId, "steer"),
      await update("x", "edit"),
    ];
    assert.deepEqual(refused.map(({ payload }) => payload.code), [
      "E_NOT_FOUND",
      "E_STEER_UNAVAILABLE",
      "E_UNSUPPORTED",
    ]);
    const items = await queue("Later", "Now", "Sooner");

    await stack.bridge.stop();
    await stack.startBridge();
    const again = stack.socket = await phone.connect();
    await again.open(sessionId);
    assert.deepEqual(await again.next("s2c.session.queue"), { sessionId, items });
    model.release("queue");
    await again.next("s2c.session.queue", ({ items }) => items.length === 0);
    for (const _ of [1, 2]) await again.event(sessionId, "turn.end");
    assert.deepEqual(said(await again.open(sessionId)).slice(1), ["Now", "Sooner", "Later"]);
  });

  await t.step("a queue that a killed DSH has kept is shown, and can be emptied", async () => {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, "!say Working\n!hang");
    await stack.socket.event(sessionId, "message.delta");
    await stack.prompt(sessionId, "Kept", { mode: "queue" });
    const { items } = await stack.socket.next("s2c.session.queue", ({ items }) => items[0]?.text === "Kept");
    // An export makes DSH write its log out.
    await stack.socket.download("c2s.session.export", { sessionId });
    await stack.dsh.stop("SIGKILL");
    await stack.stopDsh();
    await stack.linked(false);
    await stack.startDsh();
    await stack.linked(true);
    const socket = stack.socket = await phone.connect();
    await socket.open(sessionId);
    assert.deepEqual(await socket.next("s2c.session.queue"), { sessionId, items });
    await socket.ask("c2s.session.queue.update", { sessionId, itemId: items[0].itemId, action: "remove" });
    await socket.next("s2c.session.queue", (queue) => queue.sessionId === sessionId && queue.items.length === 0);
  });

  await t.step("a fork is made once, also across a restart, and leaves its source as it was", async () => {
    const source = await stack.socket.open(sessionId);
    const atSeq = source.messages.find(({ role, text }) => role === "assistant" && text).seq;
    const request = { sessionId, atSeq, clientRequestId: sendId() };
    const fork = (request) => stack.socket.ask("c2s.session.fork", request, "s2c.session.forked");
    const forked = await fork(request);
    assert.deepEqual(forked, { ...request, sourceSessionId: sessionId, sessionId: forked.sessionId });
    await stack.socket.summary(forked.sessionId, ({ workspacePath }) => workspacePath === dsh.project);
    assert.deepEqual(said(await stack.socket.open(forked.sessionId)), said(source).slice(0, 1));
    await stack.socket.sync();
    if (!isCurrent) {
      assert(!stack.socket.got("s2c.session.queue").some((queue) => queue.sessionId === forked.sessionId));
    }
    const whole = await fork({ sessionId, clientRequestId: sendId() });
    assert.deepEqual(said(await stack.socket.open(whole.sessionId)), said(source));

    await Promise.all([stack.bridge.stop("SIGKILL"), stack.stopDsh()]);
    await stack.startDsh();
    await stack.startBridge();
    const socket = stack.socket = await phone.connect();
    const { length } = await socket.list();
    assert.deepEqual(await fork(request), { ...forked, replayed: true });
    const refusal = (fields) => socket.refusal("c2s.session.fork", { sessionId, clientRequestId: sendId(), ...fields });
    assert.equal(await refusal({ ...request, atSeq: 1 }), "E_PROTOCOL");
    assert.deepEqual([await refusal({ atSeq: 99999 }), await refusal({ sessionId: "x" })], [
      "E_NOT_FOUND",
      "E_NOT_FOUND",
    ]);
    assert.deepEqual([(await socket.list()).length, await socket.open(sessionId)], [length, source]);
  });

  const read = (what) => stack.socket.ask(`c2s.session.${what}`, { sessionId }, `s2c.session.${what}`);
  const command = async (line, more, socket = stack.socket) =>
    (await socket.request("c2s.session.command", { sessionId, line, ...more })).payload;

  await t.step("skills are listed without their files, also for a session that DSH has not loaded", async () => {
    const folder = join(dsh.project, ".dsh/skills/review");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "SKILL.md"), "---\nname: review\ndescription: Checks code\n---\nRead it all.");
    const { skills } = await read("skills");
    assert.deepEqual(skills, [{ name: "review", description: "Checks code", modelInvocable: true }]);
    assert.equal(await stack.socket.refusal("c2s.session.skills", { sessionId: "x" }), "E_NOT_FOUND");
  });

  await t.step("a command runs, and one that is unknown or has changed does not", async () => {
    const { commands, ...flags } = await read("commands");
    assert.deepEqual(flags, { sessionId, permissions: true, export: true });
    assert.equal(commands.find(({ name }) => name === "goal").input.attachments, true);
    assert.equal((await command("/goal")).result.kind, "success");
    const image = { type: "image", name: "a.png", mediaType: "image/png", data: PIXEL };
    const refused = [
      await command("/nothing"),
      await command("/goal", { expectedDefinitionId: "other" }),
      await command("/compact", { attachments: [image] }),
      await command("goal"),
    ];
    assert.deepEqual(refused.map(({ code }) => code), ["E_NOT_FOUND", "E_NOT_FOUND", "E_PROTOCOL", "E_PROTOCOL"]);
    assert.deepEqual(await stack.socket.ask("c2s.session.feedback", { sessionId, text: "", category: "other" }), {
      sessionId,
    });
  });

  await t.step("only a device that may approve can change the permissions, and the others are told", async () => {
    const { currentValue, options } = await read("permissions");
    assert.equal(currentValue, "workspace-write");
    assert.deepEqual(options.filter(({ confirmation }) => !confirmation).map(({ value }) => value), [
      "read-only",
      "workspace-write",
    ]);
    const guest = await (await stack.pairPhone("Guest", "--scopes", "sessions.read,prompt.send")).connect();
    assert.equal((await command("/permission danger-full-access", {}, guest)).code, "E_FORBIDDEN");
    await guest.ask("c2s.session.commands", { sessionId }, "s2c.session.commands");
    assert.equal((await command("/permission read-only")).result.kind, "success");
    await guest.next("s2c.commands.changed", (change) => change.sessionId === sessionId);
    assert.equal((await read("permissions")).currentValue, "read-only");
  });

  await t.step("the log is exported as a ZIP, in text or binary chunks", async () => {
    for (const binary of [false, true]) {
      const { data, fileName } = await stack.socket.download("c2s.session.export", { sessionId, binary });
      assert.deepEqual([fileName, data.toString("latin1", 0, 4)], ["dsh-session-log.zip", "PK\x03\x04"]);
      assert.equal(data.toString("latin1", data.length - 22, data.length - 18), "PK\x05\x06");
    }
    assert.equal(await stack.socket.refusal("c2s.session.export", { sessionId: "x" }), "E_NOT_FOUND");
  });

  await t.step("a command takes an image, and a document where DSH can store one", async () => {
    const image = { type: "image", name: "a.png", mediaType: "image/png", data: PIXEL };
    assert.equal((await command("/plan See this", { attachments: [image] })).result.kind, "success");
    await stack.socket.event(sessionId, "message.final", ({ attachments }) => attachments);
    await stack.socket.event(sessionId, "turn.end");
    const document = { type: "document", name: "a.md", mediaType: "text/plain", data: btoa("Text") };
    const { result, code } = await command("/plan Read this", { attachments: [document] });
    assert.equal(result?.kind ?? code, isCurrent ? "success" : "E_UNSUPPORTED");
    if (result) await stack.socket.event(sessionId, "turn.end");
  });

  await t.step("an archived session is listed apart, and restored where DSH can", async () => {
    const { socket } = stack;
    const archived = async () =>
      (await socket.ask("c2s.sessions.archived", {}, "s2c.sessions.archived.snapshot")).sessions;
    const id = await stack.session({ open: false });
    await socket.ask("c2s.session.archive", { sessionId: id }, "s2c.session.archived");
    assert.partialDeepStrictEqual(await archived(), [{ id, archived: true }]);
    assert.equal(await socket.refusal("c2s.session.fork", { sessionId: id, clientRequestId: sendId() }), "E_NOT_FOUND");
    if (!isCurrent) {
      return assert.equal(await socket.refusal("c2s.session.unarchive", { sessionId: id }), "E_UNSUPPORTED");
    }
    await socket.ask("c2s.session.unarchive", { sessionId: id }, "s2c.session.unarchived");
    assert.deepEqual([await archived(), (await socket.list()).some((session) => session.id === id)], [[], true]);
  });
});
