// What the DeepPilot apps get from the real DSH, as a model of the Android app shows it.
import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { startStack, testEachHost } from "../../testkit/bridge/stack.ts";
import { eventually } from "../../testkit/inbox.ts";
import { ANDROID_HEADERS, AndroidConversation } from "../../testkit/v2/android.ts";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

testEachHost("the Android app", async (host, t) => {
  await using stack = await startStack({ host, bridgeEnv: { TZ: "Asia/Shanghai" } });
  const { model, desktop, dsh: { project } } = stack;
  const connect = () => stack.phone.connect({ watchSessions: [] }, { headers: ANDROID_HEADERS });
  const socket = stack.socket = await connect();
  function screenOf(sessionId, { frames } = socket) {
    const screen = new AndroidConversation(sessionId);
    screen.setOpen(true);
    for (const frame of frames) {
      screen.accept(frame);
      assert.deepEqual(screen.listKeys, [...new Set(screen.listKeys)]);
    }
    const replies = screen.rows.filter(({ role }) => role === "assistant").map((
      { text, thinking },
    ) => [thinking, text]);
    return { rows: screen.rows, replies, streams: [...screen.streams.values()] };
  }

  await t.step("a reply that switches back and forth streams, also to a phone that comes in the middle", async () => {
    const id = await stack.session();
    await stack.prompt(id, "!think a\n!say 1\n!think b\n!say 2\n!wait middle\n!say 3");
    await socket.next("s2c.session.delta", ({ text }) => text === "2");
    const late = await connect();
    await late.open(id);
    await late.next("s2c.session.delta", ({ text }) => text === "12");
    for (const it of [socket, late]) assert.deepEqual(screenOf(id, it).streams, [{ text: "12", thinking: "ab" }]);
    model.release("middle");
    for (const it of [socket, late]) {
      await it.event(id, "turn.end");
      assert.partialDeepStrictEqual(screenOf(id, it), { replies: [["ab", "123"]] });
      assert.deepEqual(screenOf(id, it).streams, []);
    }
  });

  await t.step("an attempt that DSH repeats is abandoned, and only the answer stays", async () => {
    const id = await stack.session();
    await stack.turn(id, "!think a\n!say 1\n!break 1\n!say 2");
    const ends = socket.got("s2c.session.delta").filter(({ sessionId, outcome }) => sessionId === id && outcome);
    assert.deepEqual(ends.map(({ outcome }) => outcome.kind), ["abandoned", "committed"]);
    assert.deepEqual([screenOf(id).replies, screenOf(id).streams], [[["a", "12"]], []]);
  });

  await t.step("a reply that is cancelled keeps its text, as a row", async () => {
    const sessionId = await stack.session();
    await stack.prompt(sessionId, "!think a\n!say So far\n!hang");
    await socket.next("s2c.session.delta", ({ text }) => text === "So far");
    await socket.ask("c2s.session.cancel", { sessionId });
    await socket.event(sessionId, "turn.end");
    assert.deepEqual([screenOf(sessionId).replies, screenOf(sessionId).streams], [[["a", "So far"]], []]);
  });

  await t.step("a plan review shows the plan, and can be approved", async () => {
    const sessionId = await stack.session();
    const line = `/plan !tool exit_plan_mode ${JSON.stringify({ plan: "# 计划\nDo it." })}`;
    await socket.ask("c2s.session.command", { sessionId, line }, "s2c.session.commandResult");
    const { requestId, questions: [{ id, question }] } = await socket.next("s2c.pending.question");
    assert.match(question, /\S\n\n# 计划\nDo it\.$/);
    await socket.ask("c2s.question.respond", { requestId, answers: [{ id, selected: ["Approve"] }] });
    assert.equal((await socket.event(sessionId, "tool.end")).data.ok, true);
  });

  await t.step("a prompt has the computer's time zone or the phone's, and none that DSH would refuse", async () => {
    const id = await stack.session();
    for (const timeZone of [undefined, "Europe/Paris", "Mars/Olympus"]) await stack.turn(id, "Hi", { timeZone });
    const zones = (await desktop.prompts(id)).map(({ source }) => source.clientTimeZone);
    assert.deepEqual(zones, ["Asia/Shanghai", "Europe/Paris", undefined]);
  });

  await t.step("an image that a tool returns is on its row, live and in a tail, and can be fetched", async () => {
    const sessionId = await stack.session();
    writeFileSync(join(project, "dot.png"), Buffer.from(PNG, "base64"));
    await stack.turn(sessionId, '!tool read_image {"file_path":"dot.png"}');
    const { attachments } = screenOf(sessionId).rows.find(({ tool }) => tool);
    assert.partialDeepStrictEqual(attachments, [{ kind: "image", mediaType: "image/png", width: 1, height: 1 }]);
    assert.deepEqual((await socket.open(sessionId)).messages.find(({ tool }) => tool).attachments, attachments);
    const { attachmentId } = attachments[0];
    assert.equal((await socket.ask("c2s.session.attachment", { sessionId, attachmentId })).data, PNG);
  });

  await t.step("a skill that has been added is announced after a turn", async () => {
    const sessionId = await stack.session();
    const list = async () => (await socket.ask("c2s.session.skills", { sessionId }, "s2c.session.skills")).skills;
    assert.deepEqual(await list(), []);
    mkdirSync(join(project, ".dsh/skills/tidy"), { recursive: true });
    writeFileSync(join(project, ".dsh/skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies\n---\nTidy.");
    // DSH itself takes a moment to see the file.
    await eventually(async () => (await stack.turn(sessionId, "Hi"), socket.got("s2c.skills.changed").length > 0));
    assert.equal((await list())[0].name, "tidy");
  });
});

Deno.test("a computer whose time zone has no name does not pass for one in UTC", async () => {
  await using stack = await startStack({ bridgeEnv: { TZ: "CST-8" } });
  const sessionId = await stack.session();
  await stack.turn(sessionId, "Hi");
  assert.deepEqual((await stack.desktop.prompts(sessionId)).map(({ source }) => source.clientTimeZone), [undefined]);
});
