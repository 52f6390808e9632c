// A model that says what the benchmark feeds it. The test kit's reads its script from the prompt, which would then be no
// realistic row, and it has neither parallel calls nor a clock finer than a millisecond.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const TITLE = { tokens: ["A session"] };

/** Each request takes the first of `replies`: `{tokens, calls?}`, of which `tokens` may be async. */
export async function startFedModel(parts) {
  const replies = [];
  const server = createServer({ noDelay: true }, async (request, response) => {
    if (!request.url.endsWith("/chat/completions")) return response.writeHead(404).end();
    // Only the request for a title has no tools.
    const { tokens, calls = [] } = (await buffer(request)).includes('"tools":[{') ? replies.shift() : TITLE;
    const write = (choice, usage) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }], usage })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    for await (const content of tokens) write({ delta: { content } });
    for (const [index, { id, name, args }] of calls.entries()) {
      const call = { index, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
      write({ delta: { tool_calls: [call] } });
    }
    const usage = { prompt_tokens: 100, completion_tokens: 20 };
    write({ delta: {}, finish_reason: calls.length > 0 ? "tool_calls" : "stop" }, usage);
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  parts.defer(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, replies };
}
