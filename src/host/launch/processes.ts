// The processes of this computer. DSH leaves no lock or pid file, so they are the only sign that it is running.
import { join, resolve } from "node:path";

export interface Process {
  pid: number;
  args: string[];
  /** Undefined where it cannot be read, as for another user's process. */
  env(): Promise<Map<string, string> | undefined>;
}

const RUNTIME = /(^|\/)(node|nodejs|bun)$/;
const DSH_PROGRAM = /^(dsh|[^@].*\/dsh)$|\/@deepseek-ai\/dsh\/lib\/|(^|\/)apps\/cli\/(lib|src)\/bin\.[jt]s$/;

export function listProcesses(): Promise<Process[]> {
  return Deno.build.os === "linux" ? fromProc() : fromPs();
}

export function isDsh({ args }: Pick<Process, "args">): boolean {
  // A launcher of the bridge itself names DSH in its flags.
  if (args.some((arg) => arg.startsWith("--dsh-command"))) return false;
  const runtime = args.findIndex((arg) => RUNTIME.test(arg));
  return (runtime < 0 ? args.slice(0, 1) : args.slice(runtime + 1)).some((arg) => DSH_PROGRAM.test(arg));
}

/** Where a DSH with this environment keeps its data. */
export async function dshHomeOf(env: Pick<Map<string, string>, "get">): Promise<string> {
  const home = env.get("HOME") ?? "";
  const path = resolve(env.get("DSH_HOME")?.trim().replace(/^~(?=$|\/)/, () => home) || join(home, ".dsh"));
  return await Deno.realPath(path).catch(() => path);
}

async function fromProc(): Promise<Process[]> {
  const read = (pid: string, file: string) =>
    Deno.readTextFile(`/proc/${pid}/${file}`).then((text) => text.split("\0"), () => undefined);
  const pids = (await Array.fromAsync(Deno.readDir("/proc"))).map(({ name }) => name).filter((name) =>
    /^\d+$/.test(name)
  );
  const processes: Process[] = [];
  for (const pid of pids) {
    const env = () => read(pid, "environ").then((entries) => entries && variables(entries));
    processes.push({ pid: Number(pid), args: await read(pid, "cmdline") ?? [], env });
  }
  return processes;
}

/** `ps` joins arguments with spaces, so a path that has one arrives in pieces. Its last piece is still recognised. */
export async function fromPs(): Promise<Process[]> {
  const ps = async (...args: string[]) =>
    new TextDecoder().decode((await new Deno.Command("ps", { args, stderr: "null" }).output()).stdout).trim();
  const lines = (await ps("xww", "-o", "pid=,command=")).split("\n").map((line) => line.trim().split(/ +/));
  return lines.map(([pid = "", ...args]) => ({
    pid: Number(pid),
    args,
    env: async () => variables((await ps("eww", "-o", "command=", "-p", pid)).split(/ (?=\w+=)/).slice(1)),
  }));
}

function variables(entries: string[]): Map<string, string> {
  return new Map(entries.map((entry) => [entry.slice(0, entry.indexOf("=")), entry.slice(entry.indexOf("=") + 1)]));
}
