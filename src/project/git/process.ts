// Finds the user's git, runs it with a safe environment, and reads what it prints without holding up the event loop.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { delimiter, isAbsolute, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import { PROJECT_REFUSALS } from "../../protocol/project.ts";
import { isWithin, selfAndParents } from "../../runtime/paths.ts";
import { findProgram } from "../../runtime/programs.ts";
import { ProjectError } from "../errors.ts";

const MAX_STDERR_LENGTH = 4096;

/** Most of git's variables would point it at another repository. These only hold the user's own settings. */
const KEPT_VARIABLE =
  /^(?!GIT_)|^GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|CEILING_DIRECTORIES|DISCOVERY_ACROSS_FILESYSTEM)$/i;

const FIXED_VARIABLES = {
  // Some of git's messages are matched, so they must be in English.
  LC_ALL: "C",
  GIT_LITERAL_PATHSPECS: "1",
  GIT_OPTIONAL_LOCKS: "0",
  // A partial clone fetches a missing object with a program that its config names. Older versions lack the first
  // variable. The second allows no transport, whatever the config says.
  GIT_NO_LAZY_FETCH: "1",
  GIT_ALLOW_PROTOCOL: "",
  GIT_TRACE2: "0",
  GIT_TRACE2_EVENT: "0",
  GIT_TRACE2_PERF: "0",
};

/** How git is started. `signal` kills it. */
export interface GitContext {
  program: string;
  cwd: string;
  env: Record<string, string>;
  signal: AbortSignal;
}

/** git exited with an error. `stderr` can quote files that the phone may not see, so it is never sent. */
export class GitFailure extends ProjectError {
  constructor(readonly exitCode: number, readonly stderr: string) {
    super("E_UNSUPPORTED", PROJECT_REFUSALS.badRepository);
  }
}

/** For `catch`: gives `value` if git exited with an error. A timeout or a fault of the bridge still rejects. */
export function onGitFailure<T>(value: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof GitFailure) return value;
    throw error;
  };
}

export async function gitContext(
  folder: string,
  userEnv: Record<string, string>,
  signal: AbortSignal,
): Promise<GitContext> {
  const PATH = await pathOutsideProject(folder, userEnv.PATH ?? userEnv.Path ?? "");
  const program = findProgram("git", { PATH });
  if (!program) throw new ProjectError("E_UNSUPPORTED", PROJECT_REFUSALS.noGit);
  const kept = Object.entries(userEnv).filter(([name]) => KEPT_VARIABLE.test(name) && name !== "Path");
  return { program, cwd: folder, env: { ...Object.fromEntries(kept), ...FIXED_VARIABLES, PATH }, signal };
}

/**
 * An agent can put a `git` in the project, which `npm run` or a Python environment may have added to the PATH. So
 * entries that pass through the project are left out, however they are spelled. The project is the whole repository,
 * because another session may work above this one's folder.
 */
async function pathOutsideProject(folder: string, PATH: string): Promise<string> {
  const project = selfAndParents(folder).find((at) => existsSync(join(at, ".git"))) ?? folder;
  const entries = PATH.split(delimiter).filter(isAbsolute);
  const routes = await Promise.all(
    entries.map((entry) => Promise.all(selfAndParents(entry).map((at) => realpath(at).catch(() => at)))),
  );
  return entries.filter((_, at) => !routes[at]?.some((real) => isWithin(project, real))).join(delimiter);
}

interface RecordOptions {
  input?: string;
  separator?: string;
}

/** Yields git's output in batches of records, each of which ends at `separator`. Leaving the loop early kills git. */
export async function* gitRecords(
  { program, cwd, env, signal }: GitContext,
  args: string[],
  { input, separator = "\0" }: RecordOptions = {},
): AsyncGenerator<string[]> {
  signal.throwIfAborted();
  const child = new Deno.Command(program, {
    args: ["--no-pager", ...args],
    cwd,
    env,
    clearEnv: true,
    stdin: input === undefined ? "null" : "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  function kill() {
    try {
      child.kill("SIGKILL");
    } catch { /* It has already exited. */ }
  }
  signal.addEventListener("abort", kill);
  const stderr = endOf(child.stderr, signal).catch(() => "");
  // If git exits before it has read everything, its exit code says why.
  if (input !== undefined) new Blob([input]).stream().pipeTo(child.stdin).catch(() => {});
  try {
    let rest = "";
    // If `git` is a launcher, as on Windows, the pipe can outlive it. So the signal also ends the reading.
    const decoder = new TextDecoderStream("utf-8", { ignoreBOM: true });
    for await (const text of child.stdout.pipeThrough(decoder, { signal })) {
      const records = text.split(separator);
      records[0] = rest + records[0];
      rest = records.pop() ?? "";
      yield records;
      // While git keeps the pipe full, each read is ready at once and nothing else would get a turn.
      await setImmediate();
    }
    const { success, code } = await child.status;
    signal.throwIfAborted();
    if (!success) throw new GitFailure(code, await stderr);
    if (rest) yield [rest];
  } finally {
    signal.removeEventListener("abort", kill);
    kill();
    await child.status;
  }
}

/** All the lines of a command whose output is short. */
export async function gitLines(context: GitContext, args: string[], options?: RecordOptions): Promise<string[]> {
  return (await Array.fromAsync(gitRecords(context, args, { separator: "\n", ...options }))).flat();
}

async function endOf(stream: ReadableStream<BufferSource>, signal: AbortSignal): Promise<string> {
  let end = "";
  for await (const text of stream.pipeThrough(new TextDecoderStream(), { signal })) {
    end = (end + text).slice(-MAX_STDERR_LENGTH);
  }
  return end;
}
