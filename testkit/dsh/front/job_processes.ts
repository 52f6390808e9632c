// Finds the real processes behind a session's jobs, which the host does not name.
import { execFile } from "node:child_process";
import { promisify } from "node:util";

/** `ps` fails if the process that it is asked about has just ended. */
const ps = (...args) =>
  promisify(execFile)("ps", args).then(({ stdout }) => stdout, (error) => {
    if (error.code !== 1) throw error;
    return "";
  });

/**
 * The pids of the commands that the host is running for a session, oldest first. Each leads a process group. Only
 * grandchildren of this process are looked at, so the host has to be one that the test itself started.
 */
export async function commandsOf(sessionId) {
  const lines = (await ps("-A", "-o", "pid=", "-o", "ppid=", "-o", "lstart=")).matchAll(/^ *(\d+) +(\d+) +(.*)$/gm);
  const all = [...lines].map(([, pid, parent, start]) => ({ pid: +pid, parent: +parent, start: Date.parse(start) }));
  const childrenOf = ({ pid }) => all.filter(({ parent }) => parent === pid);
  const commands = childrenOf(Deno).flatMap(childrenOf).sort((a, b) => a.start - b.start || a.pid - b.pid);
  const pids = [];
  for (const { pid } of commands) {
    // Tests that run side by side share this process, and only the environment tells whose command it is.
    const words = (await ps("eww", "-o", "command=", "-p", String(pid))).split(/\s/);
    if (words.includes(`DSH_SESSION_ID=${sessionId}`)) pids.push(pid);
  }
  return pids;
}
