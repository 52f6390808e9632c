// Runs the bridge as a systemd user unit on Linux, by way of `systemctl`.
import { existsSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { NAME, runOrThrow, type ServiceManager, tryRun } from "./manager.ts";
import { renderUnit } from "./unit.ts";

const UNIT = `${NAME}.service`;

export function systemd(): ServiceManager {
  const config = Deno.env.get("XDG_CONFIG_HOME") ?? "";
  const path = join(isAbsolute(config) ? config : join(homedir(), ".config"), "systemd/user", UNIT);
  const systemctl = (...args: string[]) => runOrThrow("systemctl", "--user", ...args);
  const show = () => tryRun("systemctl", "--user", "show", "--property=MainPID,ActiveState", UNIT);

  async function stop() {
    // Stopping a unit that systemd does not know is an error.
    if (!/^ActiveState=(inactive|failed)$/m.test((await show())?.stdout ?? "")) await systemctl("stop", UNIT);
  }

  return {
    path,
    logCommand: `journalctl --user-unit ${NAME} -e`,
    render: renderUnit,
    stop,
    async unavailableReason() {
      const result = await show();
      if (result?.ok) return undefined;
      if (!result) return "There is no `systemctl` here. Have this system's own service manager run `bridge serve`.";
      return "systemd has no session for this user. Log in as the user directly, without su or sudo, " +
        `or where systemd does not run, use \`bridge serve\`. (${result.cause})`;
    },
    async state() {
      const pid = /^MainPID=(\d+)$/m.exec((await show())?.stdout ?? "")?.[1];
      return { pid: Number(pid) || undefined, hasExited: pid === "0" };
    },
    async start() {
      // Enabling by path also links the file into systemd's folder, in case its XDG_CONFIG_HOME is not this shell's.
      await systemctl("enable", path);
      await systemctl("daemon-reload");
      await systemctl("start", UNIT);
    },
    async remove() {
      await stop();
      if (existsSync(path)) await systemctl("disable", UNIT);
      rmSync(path, { force: true });
      await systemctl("daemon-reload");
      // A failed unit would stay listed. For a unit that has not failed this command gives an error, which is harmless.
      await tryRun("systemctl", "--user", "reset-failed", UNIT);
    },
    async warnings() {
      const result = await tryRun("loginctl", "show-user", String(Deno.uid()), "--property=Linger");
      if (result?.stdout.includes("Linger=yes")) return [];
      return ["The service and its DSH stop when you log out. `loginctl enable-linger` runs them from boot on."];
    },
  };
}
