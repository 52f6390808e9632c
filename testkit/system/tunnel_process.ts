// The process behind a stand-in tunnel program of tunnels.ts. It reports its arguments, environment and signals to the
// test over TCP, and prints or exits when the test says so.
const [port, ...args] = Deno.args;
const test = await Deno.connect({ hostname: "127.0.0.1", port: Number(port) });
const writer = test.writable.getWriter();
const encode = (text) => new TextEncoder().encode(text);
const report = (message) => writer.write(encode(`${JSON.stringify(message)}\n`)).catch(() => {});

Deno.addSignalListener("SIGINT", () => report({ signal: "SIGINT" }));
report({ args, env: Deno.env.toObject() });

const streams = { stdout: Deno.stdout.writable.getWriter(), stderr: Deno.stderr.writable.getWriter() };
let rest = "";
for await (const text of test.readable.pipeThrough(new TextDecoderStream())) {
  const lines = (rest + text).split("\n");
  rest = lines.pop();
  for (const { stream, text, times = 1, exit } of lines.map((line) => JSON.parse(line))) {
    if (exit !== undefined) Deno.exit(exit);
    await streams[stream].write(encode(text.repeat(times)));
    await report({ printed: true });
  }
}
Deno.exit(1);
