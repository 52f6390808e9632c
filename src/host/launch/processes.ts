// Lists this computer's processes and recognises DSH among them. DSH leaves no lock or pid file, so its process is the
// only sign that it is running.
import { isAbsolute, join, resolve } from "node:path";
import { systemPath } from "../../runtime/programs.ts";
import { readProcFiles } from "../../runtime/workarounds/system_files.ts";

interface Process {
  pid: number;
  args: string[];
  /** Undefined where it cannot be read, as for another user's process. */
  env(): Promise<Map<string, string> | undefined>;
}

const RUNTIME = /(^|\/)(node|nodejs|bun)$/;
const DSH_SCRIPT = /(^|\/)(\.?bin\/dsh$|@deepseek-ai\/dsh\/lib\/|apps\/cli\/(lib|src)\/bin\.[jt]s$)/;
/** DSH Desktop runs this on its own Electron, on the usual home. */
const DESKTOP_HOST = /\/@deepseek-ai\/dsh-desktop-host\//;
/** The app's own entry. The `dsh` command that comes with it runs cli.js, and its `dsh web` is an ordinary one. */
const DESKTOP_APP = /\/@deepseek-ai\/dsh-desktop-host\/lib\/index\.js$/;

export function listProcesses(): Promise<Process[]> {
  return Deno.build.os === "linux" ? fromProc() : fromPs();
}

export function isDsh({ args }: Pick<Process, "args">): boolean {
  // A process that starts the bridge, such as npx, may name DSH in the bridge's flags without being DSH.
  if (args.some((arg) => arg.startsWith("--dsh-command"))) return false;
  if (args.some((arg) => DESKTOP_HOST.test(arg))) return true;
  const runtime = args.findIndex((arg) => RUNTIME.test(arg));
  if (runtime < 0) return /(^|\/)dsh$/.test(args[0] ?? "");
  return args.some((arg, i) => i > runtime && (DSH_SCRIPT.test(arg) || (/\/dsh$/.test(arg) && args[i + 1] === "web")));
}

export function isDesktop({ args }: Pick<Process, "args">): boolean {
  return args.some((arg) => DESKTOP_APP.test(arg));
}

/** The first process that passes `test`, and may have the DSH home of `env`. */
export async function findOnHome(
  env: Record<string, string>,
  test: (process: Process) => boolean,
): Promise<Process | undefined> {
  const ours = new Map(Object.entries(env));
  for (const process of (await listProcesses()).filter(test)) {
    const theirs = await process.env();
    if (theirs && await mayShareHome(ours, theirs)) return process;
  }
}

type Environment = Pick<Map<string, string>, "get">;

/** Whether two DSHs with these environments could keep their data in one place. */
export async function mayShareHome(...envs: [Environment, Environment]): Promise<boolean> {
  const homes = envs.map((env) => {
    const home = env.get("HOME") ?? "";
    return env.get("DSH_HOME")?.trim().replace(/^~(?=$|\/)/, () => home) || join(home, ".dsh");
  });
  // A relative path depends on a working directory that is not known here.
  if (!homes.every((path) => isAbsolute(path))) return true;
  const [a, b] = await Promise.all(homes.map((path) => Deno.realPath(path).catch(() => resolve(path))));
  return a === b;
}

/** A small Linux system may have no `ps`. */
async function fromProc(): Promise<Process[]> {
  return [...await readProcFiles("[0-9]*/cmdline")].map(([path, args]) => {
    const pid = Number(path.split("/")[2]);
    const env = () => readProcFiles(`${pid}/environ`).then(([found]) => found && variables(found[1]));
    return { pid, args, env };
  });
}

/** `ps` joins arguments with spaces, so a path that has one arrives in pieces. Its last piece is still recognised. */
export async function fromPs(): Promise<Process[]> {
  const lines = (await ps("xww", "-o", "pid=,command=")).split("\n").map((line) => line.trim().split(/ +/));
  return lines.map(([pid = "", ...args]) => ({
    pid: Number(pid),
    args,
    env: async () => variables((await ps("eww", "-o", "command=", "-p", pid)).split(/ (?=\w+=)/).slice(1)),
  }));
}

async function ps(...args: string[]): Promise<string> {
  const { stdout } = await new Deno.Command("ps", { args, env: { PATH: systemPath() }, stderr: "null" }).output();
  return new TextDecoder().decode(stdout).trim();
}

function variables(entries: string[]): Map<string, string> {
  return new Map(entries.map((entry) => [entry.slice(0, entry.indexOf("=")), entry.slice(entry.indexOf("=") + 1)]));
}
