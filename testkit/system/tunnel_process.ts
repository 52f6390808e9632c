// The process of a stand-in in tunnels.ts. It tells the test how it was started, and does as it is told.
const [port, ...args] = Deno.args;
const test = await Deno.connect({ hostname: "127.0.0.1", port: Number(port) });
const writer = test.writable.getWriter();
const encode = (text) => new TextEncoder().encode(text);
const tell = (message) => writer.write(encode(`${JSON.stringify(message)}\n`)).catch(() => {});

Deno.addSignalListener("SIGINT", () => tell({ signal: "SIGINT" }));
tell({ args, env: Deno.env.toObject() });

const streams = { stdout: Deno.stdout.writable.getWriter(), stderr: Deno.stderr.writable.getWriter() };
let rest = "";
for await (const text of test.readable.pipeThrough(new TextDecoderStream())) {
  const lines = (rest + text).split("\n");
  rest = lines.pop();
  for (const { stream, text, times = 1, exit } of lines.map((line) => JSON.parse(line))) {
    if (exit !== undefined) Deno.exit(exit);
    await streams[stream].write(encode(text.repeat(times)));
    await tell({ printed: true });
  }
}
Deno.exit(1);
