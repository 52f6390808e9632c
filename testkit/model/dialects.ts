// The two wire formats in which DSH talks to a model, as the scripted model serves them. `read` turns one message of a
// request into the script's messages, and `write` turns a reply into server-sent events. Both formats report the reply's
// `inputTokens`, three fifths of them as cached, and 20 tokens out.

const data = (value) => `data: ${JSON.stringify(value)}`;
const cachedOf = (inputTokens) => Math.floor(inputTokens * 3 / 5);
const blocksOf = (content) => typeof content === "string" ? [{ type: "text", text: content }] : content ?? [];

const chatCompletions = {
  path: "/chat/completions",
  read: ({ role, content }) => [{ role, text: blocksOf(content).map(({ text }) => text ?? "").join("\n") }],
  async *write(pieces, { inputTokens }) {
    const chunk = (delta) => data({ choices: [{ index: 0, delta }] });
    for await (const { type, text, id, name, json, reason } of pieces) {
      if (type === "text") yield chunk({ content: text });
      else if (type === "thinking") yield chunk({ reasoning_content: text });
      else if (type === "call") {
        yield chunk({ tool_calls: [{ index: 0, id, type: "function", function: { name, arguments: json } }] });
      } else {
        const usage = {
          prompt_tokens: inputTokens,
          prompt_cache_hit_tokens: cachedOf(inputTokens),
          completion_tokens: 20,
        };
        const finish_reason = reason === "call" ? "tool_calls" : reason;
        yield data({ choices: [{ index: 0, delta: {}, finish_reason }], usage });
        yield "data: [DONE]";
      }
    }
  },
};

const STOP_REASONS = { stop: "end_turn", length: "max_tokens", call: "tool_use" };
/** For each piece, the empty block that it opens and the delta that fills it. */
const BLOCKS = {
  text: ({ text }) => [{ type: "text", text: "" }, { type: "text_delta", text }],
  thinking: ({ text }) => [{ type: "thinking", thinking: "" }, { type: "thinking_delta", thinking: text }],
  call: ({ id, name, json }) => [
    { type: "tool_use", id, name, input: {} },
    { type: "input_json_delta", partial_json: json },
  ],
};

/** From DSH 0.1.7. */
const messages = {
  path: "/v1/messages",
  // DSH joins tool results, prompts and its own context into one user message, so each block is read by itself.
  read: ({ role, content }) =>
    role === "user"
      ? blocksOf(content).map(({ type, text = "" }) => ({ role: type === "tool_result" ? "tool" : role, text }))
      : [{ role, text: "" }],
  async *write(pieces, { model, inputTokens }) {
    const event = (type, fields) => `event: ${type}\n${data({ type, ...fields })}`;
    const cached = cachedOf(inputTokens);
    const usage = { input_tokens: inputTokens - cached, cache_read_input_tokens: cached, output_tokens: 0 };
    const id = `msg_${crypto.randomUUID()}`;
    yield event("message_start", { message: { id, type: "message", role: "assistant", model, content: [], usage } });
    let [index, open] = [-1, undefined];
    for await (const piece of pieces) {
      if (open && open !== piece.type) yield event("content_block_stop", { index });
      if (piece.type === "finish") {
        const delta = { stop_reason: STOP_REASONS[piece.reason] };
        yield event("message_delta", { delta, usage: { output_tokens: 20 } });
        yield event("message_stop");
        return;
      }
      const [content_block, delta] = BLOCKS[piece.type](piece);
      if (open !== piece.type) yield event("content_block_start", { index: ++index, content_block });
      open = piece.type;
      yield event("content_block_delta", { index, delta });
    }
  },
};

export const DIALECTS = [chatCompletions, messages];
