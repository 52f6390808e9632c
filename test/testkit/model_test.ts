// The pinned DSH speaks only chat completions, so no other test reaches the Messages dialect.
import assert from "node:assert/strict";
import { request } from "../../testkit/dsh/desktop/wire.ts";
import { startModel } from "../../testkit/model/server.ts";

const text = (text) => ({ type: "text", text });
const user = (...content) => ({ role: "user", content });

Deno.test("the scripted model speaks the Messages dialect", async (t) => {
  await using parts = new AsyncDisposableStack();
  const { url } = parts.adopt(startModel(), (model) => model.stop());
  const post = (messages, tools = [{ name: "bash" }]) => request(`${url}/v1/messages`, { model: "m", messages, tools });

  async function events(messages, tools) {
    const { body } = await post(messages, tools);
    return [...body.matchAll(/^event: (.*)\ndata: (.*)\n\n/gm)].map(([, name, json]) => {
      const event = JSON.parse(json);
      assert.equal(event.type, name);
      return event;
    });
  }
  const said = async (...args) => (await events(...args)).map(({ delta }) => delta?.text ?? "").join("");

  await t.step("each run of thinking, text or a call is one block, closed before the next", async () => {
    const reply = await events([user(text("!think hm\n!say a\n!say b\n!bash ls\n!say later"))]);
    assert.equal(reply.length, 13);
    assert.partialDeepStrictEqual(reply, [
      { type: "message_start", message: { usage: { input_tokens: 40, cache_read_input_tokens: 60 } } },
      { type: "content_block_start", index: 0, content_block: { type: "thinking", thinking: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "thinking_delta", thinking: "hm" } },
      { type: "content_block_stop", index: 0 },
      { type: "content_block_start", index: 1, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 1, delta: { type: "text_delta", text: "a" } },
      { type: "content_block_delta", index: 1, delta: { type: "text_delta", text: "b" } },
      { type: "content_block_stop", index: 1 },
      { type: "content_block_start", index: 2, content_block: { type: "tool_use", name: "bash", input: {} } },
      { type: "content_block_delta", index: 2, delta: { type: "input_json_delta" } },
      { type: "content_block_stop", index: 2 },
      { type: "message_delta", delta: { stop_reason: "tool_use" }, usage: { output_tokens: 20 } },
      { type: "message_stop" },
    ]);
    assert.equal(JSON.parse(reply[9].delta.partial_json).command, "ls");
  });

  await t.step("a tool result resumes the script, unless the user has spoken since", async () => {
    const context = text("<system-reminder>Noon</system-reminder>");
    const called = [user(text("!bash ls\n!say later"), context), {
      role: "assistant",
      content: [{ type: "tool_use" }],
    }];
    const result = { type: "tool_result", content: [text("!say not a script")] };
    assert.equal(await said([...called, user(result, context), { role: "system", content: [text("New")] }]), "later");
    assert.equal(await said([...called, user(result, text("Background subagent 1"), text("Done"))]), "later");
    assert.equal(await said([...called, user(result, context, text("Never mind"))]), "ok");
    assert.equal(await said([...called, user(result, text("!say other"))]), "other");
    assert.equal(await said(called.slice(0, 1), []), "Scripted title");
  });

  await t.step("a reply can hit its limit, be cut or fail", async () => {
    assert.equal((await events([user(text("!say a\n!length"))])).at(-2).delta.stop_reason, "max_tokens");
    assert.equal((await events([user(text("!say a\n!cut"))])).at(-1).type, "content_block_delta");
    const failing = [user(text("!fail 500 1"))];
    assert.equal((await post(failing)).status, 500);
    assert.equal(await said(failing), "ok");
  });
});

Deno.test("!usage sets the input tokens of one reply, in both dialects", async () => {
  await using parts = new AsyncDisposableStack();
  const { url } = parts.adopt(startModel(), (model) => model.stop());
  async function reply(path, ...messages) {
    const { body } = await request(`${url}${path}`, { model: "m", messages, tools: [{ name: "bash" }] });
    return { body, usage: JSON.parse(/"usage":({.*?})/.exec(body)[1]) };
  }

  const chat = await reply("/chat/completions", user(text("!usage 5000")));
  assert.deepEqual(chat.usage, { prompt_tokens: 5000, prompt_cache_hit_tokens: 3000, completion_tokens: 20 });
  assert.match(chat.body, /"content":"ok"/);

  const script = user(text("!say a\n!usage 5000\n!bash ls\n!say b"));
  const first = await reply("/v1/messages", script);
  assert.partialDeepStrictEqual(first.usage, { input_tokens: 2000, cache_read_input_tokens: 3000 });
  const second = await reply("/v1/messages", script, { role: "assistant" }, user({ type: "tool_result" }));
  assert.partialDeepStrictEqual(second.usage, { input_tokens: 40, cache_read_input_tokens: 60 });
});
