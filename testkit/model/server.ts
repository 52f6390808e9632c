// A model server on loopback whose replies are scripted by the prompt, in each dialect that DSH speaks.
//
// The newest user message that has lines starting with "!" is the script:
//   !say TEXT            one text chunk
//   !text JSON           the same from a JSON string, which can have line breaks
//   !think TEXT          one reasoning chunk
//   !stream N RATE       N chunks at RATE per second (0: flat out), each "[index@epochMs]"
//   !big BYTES           one text chunk of that size
//   !sleep MS            pause
//   !wait NAME           pause until the test calls `release(NAME)`
//   !hang                stay silent until the host drops the request
//   !fail STATUS [TIMES] answer with an HTTP error, always or only the first TIMES requests
//   !cut                 end the stream without finishing the reply
//   !break TIMES         break the connection in the first TIMES requests, which makes DSH try again
//   !length              finish as if the token limit was hit
//   !usage N             report N input tokens for this reply, and not 100
//   !bash COMMAND        run a command in the sandbox
//   !approve COMMAND     run a command outside the sandbox, which raises an approval
//   !ask [JSON]          ask the user (JSON: array of questions; default: SAMPLE_QUESTIONS)
//   !todos [JSON]        write the todo list (default: SAMPLE_TODOS)
//   !subagent PROMPT     delegate and wait
//   !tool NAME JSON      any other tool call
//   !demo                edit the example project and fail its test (testkit/example_project.ts)
// A tool line ends one model reply; the script resumes when the tool result arrives.
// A prompt without a script is answered with "ok".

import { DIALECTS } from "./dialects.ts";
import { inputTokensOf, play, stepsFor } from "./script.ts";

export { SAMPLE_QUESTIONS, SAMPLE_TODOS } from "./script.ts";

export function startModel() {
  const failures = new Map<string, number>();
  const released = new Set<string>();
  let stopped = false;
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async (request) => {
    const dialect = DIALECTS.find(({ path }) => request.url.endsWith(path));
    // Uploads get this too, and DSH then sends its images inline.
    if (!dialect) return new Response(null, { status: 404 });
    const body = await request.json();
    const messages = body.messages.flatMap(dialect.read);
    if (body.tools?.length) model.onRequest(messages);
    /** Counts this request among those for the same reply. */
    function isAmongFirst(times: number) {
      const key = `${request.headers.get("x-deepseek-harness-session-id")}/${body.messages.length}`;
      failures.set(key, (failures.get(key) ?? 0) + 1);
      return Number(failures.get(key)) <= times;
    }
    const scripted = messages.map(({ role, text }) => ({ role, text: model.scripts.get(text) ?? text }));
    const steps = stepsFor(scripted, body.tools)
      .filter(({ verb, rest }) => verb !== "break" || isAmongFirst(Number(rest)));
    const [status, times = Infinity] = steps.find(({ verb }) => verb === "fail")?.rest.split(" ").map(Number) ?? [];
    if (status && isAmongFirst(times)) return Response.json({ error: { message: "scripted failure" } }, { status });
    let dropped = false;
    const pieces = play(steps, () => dropped || stopped, released);
    const events = dialect.write(pieces, { model: body.model, inputTokens: inputTokensOf(steps) });
    const encode = (text: string) => new TextEncoder().encode(text);
    const stream = new ReadableStream({
      start: (out) => out.enqueue(encode(": open\n\n")),
      async pull(out) {
        const { done, value } = await events.next();
        if (dropped) return;
        if (done) out.close();
        else out.enqueue(encode(`${value}\n\n`));
      },
      cancel: () => void (dropped = true),
    });
    // A body that ends short of its length is a broken connection to whoever reads it.
    const length = steps.some(({ verb }) => verb === "break") && { "content-length": String(2 ** 30) };
    return new Response(stream, { headers: { "content-type": "text/event-stream", ...length } });
  });
  const model = {
    url: `http://127.0.0.1:${server.addr.port}`,
    /** Gets the conversation of each request that is a step of a turn. */
    onRequest(_messages) {},
    /** The script to play for a prompt that has to read as a person's. */
    scripts: new Map<string, string>(),
    release: (name: string) => void released.add(name),
    /** Makes `!wait NAME` pause again. */
    hold: (name: string) => void released.delete(name),
    stop() {
      stopped = true;
      return server.shutdown();
    },
  };
  return model;
}
