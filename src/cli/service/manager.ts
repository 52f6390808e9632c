// What the commands need from launchd and from systemd.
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
}

export interface Manager {
  /** The service's file. */
  path: string;
  /** A command that shows its log. */
  showLog: string;
  render(service: Service): string;
  /** What to do, if the manager cannot be reached. */
  obstacle(): Promise<string | undefined>;
  state(): Promise<State>;
  /** Starts what the file says, now and at each login. */
  start(): Promise<void>;
  /** Returns once the process is gone. It need not be running. */
  stop(): Promise<void>;
  /** Stops the service and removes its file. */
  remove(): Promise<void>;
  /** What may keep this service from working as its owner expects. */
  cautions(service: Service): Promise<string[]>;
}

interface Answer {
  ok: boolean;
  stdout: string;
  /** For a message. */
  cause: string;
}

/** Undefined if there is no such program on the PATH. */
export async function ask(program: string, ...args: string[]): Promise<Answer | undefined> {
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

export async function tell(program: string, ...args: string[]): Promise<void> {
  const answer = await ask(program, ...args);
  if (!answer?.ok) throw new Error(`\`${program} ${args.join(" ")}\` failed: ${answer?.cause ?? "not found"}`);
}
