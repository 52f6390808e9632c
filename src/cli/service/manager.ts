// The interface that `bridge service` needs from a service manager (launchd or systemd), and helpers that run the
// manager's command-line tools.
import { MINUTE } from "../../runtime/clock.ts";
import { oneLine } from "../../runtime/text.ts";

export const NAME = "dsh-bridge";
/** Long enough that a start which keeps failing costs little, and short enough for a phone to wait out. */
export const RESTART_DELAY_SECONDS = 10;
/** After this the manager kills a bridge that it has asked to stop. */
export const STOP_SECONDS = 20;

/** A process to keep running. Nothing in it is secret. */
export interface Service {
  argv: string[];
  env: Record<string, string>;
  cwd: string;
}

interface State {
  pid?: number | undefined;
  /** The latest start has already ended. */
  hasExited: boolean;
  /** It ended with an error or of a signal. */
  hasFailed: boolean;
  /** It runs, or the manager is about to start it again. */
  isActive: boolean;
}

export interface ServiceManager {
  /** The service's file. */
  path: string;
  /** A command that shows what it has written to stderr, which includes faults from before the bridge could log. */
  logCommand: string;
  render(service: Service): string;
  /** The command line in a file that `render` made. */
  argvIn(text: string): string[];
  /** Why the manager cannot be reached and what to do about it, or undefined if it can be. */
  unavailableReason(): Promise<string | undefined>;
  state(): Promise<State>;
  /** Starts what the file says, now and at each login. */
  start(): Promise<void>;
  /** Starts it afresh, whether or not it was running. */
  restart(): Promise<void>;
  /** Returns once the process is gone. It is no error if the service was not running. */
  stop(): Promise<void>;
  /** Stops the service and removes its file. */
  remove(): Promise<void>;
  /** What may keep this service from working as its owner expects. */
  warnings(service: Service): Promise<string[]>;
}

interface RunResult {
  ok: boolean;
  stdout: string;
  /** Why the program failed, for an error message. */
  cause: string;
}

/** Runs a program, and does not throw if it fails. Undefined if there is no such program on the PATH. */
export async function tryRun(program: string, ...args: string[]): Promise<RunResult | undefined> {
  try {
    const signal = AbortSignal.timeout(MINUTE);
    const { success, code, ...output } = await new Deno.Command(program, { args, stdin: "null", signal }).output();
    const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes);
    const cause = signal.aborted ? "no answer" : oneLine(text(output.stderr), 300) || `exit code ${code}`;
    return { ok: success, stdout: text(output.stdout), cause };
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

export async function runOrThrow(program: string, ...args: string[]): Promise<void> {
  const result = await tryRun(program, ...args);
  if (!result?.ok) throw new Error(`\`${program} ${args.join(" ")}\` failed: ${result?.cause ?? "not found"}`);
}
