// Starts child processes for tests, collects their output, and waits for them to print a pattern or to exit.
import { eventually } from "../inbox.ts";

const running = new Set();

/** Kills every child, for a caller that has to exit at once. SIGKILL also ends a child that is suspended. */
export function killAll() {
  return Promise.all([...running].map((stop) => stop("SIGKILL")));
}

/** Starts a program and collects what it prints. */
export function start(program, args, options = {}) {
  const child = new Deno.Command(program, { ...options, args, stdin: "null", stdout: "piped", stderr: "piped" })
    .spawn();
  const output = { stdout: "", stderr: "" };
  let result;
  const drained = Object.keys(output).map(async (name) => {
    for await (const text of child[name].pipeThrough(new TextDecoderStream())) output[name] += text;
  });
  /** Resolves to the exit code and the output. */
  const exited = Promise.all([child.status, ...drained]).then(([{ code }]) => result = { code, ...output });
  running.add(stop);
  child.status.then(() => running.delete(stop));

  async function stop(signal = "SIGTERM") {
    try {
      child.kill(signal);
    } catch { /* It has already exited. */ }
    return await exited;
  }

  /** Waits until stdout or stderr matches `pattern`, and returns the match. */
  function printed(pattern) {
    return eventually(() => {
      const text = `${output.stdout}\n${output.stderr}`;
      if (result && !pattern.test(text)) throw new Error(`It exited (${result.code}) before ${pattern}:\n${text}`);
      return pattern.exec(text);
    }).catch((error) => stop("SIGKILL").then(() => Promise.reject(error)));
  }

  return { pid: child.pid, output, exited, printed, stop, [Symbol.asyncDispose]: () => stop() };
}
