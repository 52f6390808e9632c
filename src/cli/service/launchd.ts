// Runs the bridge as a launchd agent on macOS, by way of `launchctl`. It has been run only against a stand-in. The
// calls here, and the stand-in's answers, follow other projects' reports of how launchd behaves.
import { appendFileSync, chmodSync, mkdirSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { SECOND } from "../../runtime/clock.ts";
import { agentLogPath } from "./agent_log.ts";
import { NAME, runOrThrow, type ServiceManager, STOP_SECONDS, tryRun } from "./manager.ts";
import { argvInPlist, renderPlist } from "./plist.ts";
import { poll } from "../poll.ts";
import { shellWord } from "./quoting.ts";

const LABEL = `local.${NAME}`;
const UNLOAD_WAIT_MS = (STOP_SECONDS + 10) * SECOND;
/** A label can stay taken for some five seconds after its job has gone. */
const RELEASE_WAIT_MS = 10 * SECOND;
/** macOS grants access to these folders per program, and the terminal's access does not pass to a launchd agent. */
const PROTECTED_FOLDERS = ["Desktop", "Documents", "Downloads"];

export function launchd(): ServiceManager {
  const path = join(homedir(), "Library/LaunchAgents", `${LABEL}.plist`);
  const logPath = agentLogPath();
  const domain = `gui/${Deno.uid()}`;
  const target = `${domain}/${LABEL}`;
  const print = () => tryRun("launchctl", "print", target);

  async function stop() {
    if (!(await print())?.ok) return;
    // `bootout` returns, with or without an error, while the job is still exiting.
    await tryRun("launchctl", "bootout", target);
    if (await poll(UNLOAD_WAIT_MS, async () => !(await print())?.ok)) return;
    throw new Error(`launchd has not stopped the service. \`launchctl print ${target}\` shows its state.`);
  }

  const manager: ServiceManager = {
    path,
    logCommand: `tail ${shellWord(logPath)}`,
    render: (service) => renderPlist(service, { label: LABEL, logPath }),
    argvIn: argvInPlist,
    stop,
    async unavailableReason() {
      const result = await tryRun("launchctl", "print", domain);
      if (result?.ok) return undefined;
      if (!result) return "There is no `launchctl` on the PATH. Add /bin to it.";
      return "launchd has no desktop session for this user. Log in at the Mac's screen or by Screen Sharing, " +
        `and run this again without sudo. (${result.cause})`;
    },
    async state() {
      const text = (await print())?.stdout ?? "";
      const pid = Number(/^\s*pid = (\d+)$/m.exec(text)?.[1]) || undefined;
      const hasFailed = !pid && /^\s*last (exit code = [1-9]|terminating signal)/m.test(text);
      const hasExited = hasFailed || (!pid && /^\s*last exit code = 0/m.test(text));
      return { pid, hasExited, hasFailed, isActive: pid !== undefined || hasFailed };
    },
    async start() {
      // Create the log here, since launchd would make it readable by all. A Umask in the job would prevent that too,
      // but would also apply to the files that DSH writes.
      mkdirSync(dirname(logPath), { recursive: true });
      appendFileSync(logPath, "", { mode: 0o600 });
      chmodSync(logPath, 0o600);
      // A label that was once disabled stays disabled, even if its file is replaced.
      await tryRun("launchctl", "enable", target);
      // Retry on any error: a label that is still taken gives "5: Input/output error", as nearly every other fault
      // does.
      let cause;
      const isLoaded = await poll(
        RELEASE_WAIT_MS,
        () =>
          runOrThrow("launchctl", "bootstrap", domain, path).then(() => true, (error) => void (cause = error.message)),
      );
      if (!isLoaded) throw new Error(`Check that System Settings > General > Login Items allows the bridge. ${cause}`);
    },
    // `kickstart -k` would not do for a job that `stop` has unloaded.
    restart: () => stop().then(manager.start),
    async remove() {
      await stop();
      rmSync(path, { force: true });
    },
    warnings({ argv, cwd }) {
      const used = PROTECTED_FOLDERS.filter((name) =>
        [...argv, cwd].some((text) => `${text}/`.includes(`${homedir()}/${name}/`))
      );
      return Promise.resolve(
        used.map((name) =>
          `macOS may keep the service out of ~/${name}. Move what it uses from there, and install it again.`
        ),
      );
    },
  };
  return manager;
}
