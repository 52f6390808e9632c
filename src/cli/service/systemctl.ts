// Starts, stops and removes one systemd unit, a user's or the system's, by way of `systemctl`.
import { existsSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { runOrThrow, type ServiceManager, tryRun } from "./manager.ts";

export interface UnitControl extends Pick<ServiceManager, "state" | "start" | "restart" | "stop" | "remove"> {
  /** Asks for the unit's state, which fails if systemd cannot be reached. */
  show(): ReturnType<typeof tryRun>;
}

/** `path` is the unit's file. */
export function unitControl(scope: "--user" | "--system", path: string): UnitControl {
  const unit = basename(path);
  const systemctl = (...args: string[]) => runOrThrow("systemctl", scope, ...args);
  const show = () => tryRun("systemctl", scope, "show", "--property=MainPID,ActiveState", unit);

  async function stop() {
    // Stopping a unit that systemd does not know is an error.
    if (!/^ActiveState=(inactive|failed)$/m.test((await show())?.stdout ?? "")) await systemctl("stop", unit);
  }

  return {
    show,
    stop,
    async state() {
      const text = (await show())?.stdout ?? "";
      const [pid, active] = [/^MainPID=(\d+)$/m.exec(text)?.[1], /^ActiveState=(.+)$/m.exec(text)?.[1]];
      return {
        pid: Number(pid) || undefined,
        hasExited: pid === "0",
        // While systemd waits to start it again, a unit is "activating".
        hasFailed: pid === "0" && (active === "failed" || active === "activating"),
        isActive: active !== undefined && active !== "inactive" && active !== "failed",
      };
    },
    async start() {
      // Enabling by path also links the file into systemd's folder, in case its XDG_CONFIG_HOME is not this shell's.
      await systemctl("enable", path);
      await systemctl("daemon-reload");
      await systemctl("start", unit);
    },
    restart: () => systemctl("restart", unit),
    async remove() {
      await stop();
      if (existsSync(path)) await systemctl("disable", unit);
      rmSync(path, { force: true });
      await systemctl("daemon-reload");
      // A failed unit would stay listed. For a unit that has not failed this command gives an error, which is harmless.
      await tryRun("systemctl", scope, "reset-failed", unit);
    },
  };
}
