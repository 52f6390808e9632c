// Starts, stops and removes one systemd unit, a user's or the system's, by way of `systemctl`.
import { existsSync, rmSync } from "node:fs";
import { basename } from "node:path";
import { runOrThrow, type ServiceManager, tryRun } from "./manager.ts";

export interface UnitControl extends Pick<ServiceManager, "state" | "start" | "stop" | "remove"> {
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
      const pid = /^MainPID=(\d+)$/m.exec((await show())?.stdout ?? "")?.[1];
      return { pid: Number(pid) || undefined, hasExited: pid === "0" };
    },
    async start() {
      // Enabling by path also links the file into systemd's folder, in case its XDG_CONFIG_HOME is not this shell's.
      await systemctl("enable", path);
      await systemctl("daemon-reload");
      await systemctl("start", unit);
    },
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
