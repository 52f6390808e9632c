// Runs a tunnel program as a child process that cannot outlive the bridge, and passes on its output line by line.
import { stripVTControlCharacters } from "node:util";
import { type Clock, SECOND, within } from "../../runtime/clock.ts";
import { oneLine } from "../../runtime/text.ts";
import type { Env } from "./programs.ts";

const IS_WINDOWS = Deno.build.os === "windows";
const GRACE_SECONDS = 3;
const MAX_LINE = 1000;

/**
 * If the bridge is killed, it cannot stop its child. So this script leaves a watchdog shell behind before it execs the
 * program. The watchdog waits for the end of stdin, which comes however the bridge ends, and then signals the whole
 * process group, since the program may be a wrapper script. It tries SIGINT first, the only signal that Tailscale
 * handles.
 */
const WATCHDOG_SCRIPT = `exec 3<&0 </dev/null
(
  trap '' INT; PATH=/bin:/usr/bin:$PATH
  read _ <&3; kill -s INT -- -$$; sleep ${GRACE_SECONDS}; kill -s KILL -- -$$
) >/dev/null 2>&1 &
exec "$@" 3<&-`;

export interface Child {
  /** Resolves, after the last line, to the exit code or signal. */
  ended: Promise<number | string>;
  /** Asks it to stop, and kills it if it does not. */
  stop(): Promise<void>;
}

interface ChildOptions {
  env: Env;
  clock: Clock;
  /** Gets each line of either stream that is not empty, bounded and safe to show. */
  onLine(line: string): void;
}

export function startChild(path: string, args: string[], { env, clock, onLine }: ChildOptions): Child {
  const child = new Deno.Command(IS_WINDOWS ? path : "/bin/sh", {
    args: IS_WINDOWS ? args : ["-c", WATCHDOG_SCRIPT, "bridge-tunnel", path, ...args],
    env,
    clearEnv: true,
    detached: !IS_WINDOWS,
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const release = () => child.stdin.close().catch(() => {});
  function kill() {
    try {
      if (IS_WINDOWS) child.kill();
      else Deno.kill(-child.pid, "SIGKILL");
    } catch { /* Nothing of it is left. */ }
  }
  const ended = Promise.all([child.status.finally(release), readLines(child.stdout), readLines(child.stderr)])
    .then(([{ code, signal }]) => signal ?? code).finally(kill);

  async function readLines(stream: ReadableStream<BufferSource>) {
    let rest = "";
    for await (const text of stream.pipeThrough(new TextDecoderStream())) {
      const lines = (rest + text).split("\n").map((line) => line.slice(0, MAX_LINE));
      rest = lines.pop() ?? "";
      lines.forEach(emit);
    }
    emit(rest);
  }
  function emit(raw: string) {
    const line = oneLine(stripVTControlCharacters(raw));
    if (line) onLine(line);
  }

  return {
    ended,
    async stop() {
      release();
      if (IS_WINDOWS || await within(clock, GRACE_SECONDS * SECOND, ended) === undefined) kill();
      await child.status;
    },
  };
}
