// Keeps a Mac from idle sleep, by running `caffeinate`, while the agent is working or waiting for a person's answer.
import { type ChildProcess, spawn } from "node:child_process";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Sessions } from "../sessions/sessions.ts";

/**
 * How long to stay awake after the work ends. A Mac that has long been idle sleeps as soon as it may, which would be
 * before the notice that the turn has ended is sent.
 */
const LINGER_MS = 30 * SECOND;

interface KeepAwakeOptions {
  /** The path of macOS's `caffeinate`. */
  caffeinate: string;
  sessions: Sessions;
  clock: Clock;
  log: Log;
}

export function keepAwake({ caffeinate, sessions, clock, log }: KeepAwakeOptions): Disposable {
  let child: ChildProcess | undefined;
  let cancelCheck: Cancel | undefined;
  let isStopped = false;

  function hold(): void {
    // With -w, caffeinate exits when this process does, even after `kill -9`.
    child ??= spawn(caffeinate, ["-i", "-w", String(Deno.pid)], { stdio: "ignore" })
      .on("error", (error) => log.warn(`Cannot keep this computer awake: ${error.message}`));
    cancelCheck?.();
    cancelCheck = clock.after(LINGER_MS, () => sessions.isWorking ? hold() : release());
  }

  function release(): void {
    cancelCheck?.();
    child?.kill();
    child = undefined;
  }

  sessions.subscribe(({ type }) => type !== "event" && !isStopped && (child || sessions.isWorking) && hold());
  return {
    [Symbol.dispose]() {
      isStopped = true;
      release();
    },
  };
}
