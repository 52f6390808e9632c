// Runs the bridge as a systemd user unit on Linux.
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { NAME, type ServiceManager, tryRun } from "./manager.ts";
import { unitControl } from "./systemctl.ts";
import { argvInUnit, renderUnit } from "./unit.ts";

export function systemd(): ServiceManager {
  const config = Deno.env.get("XDG_CONFIG_HOME") ?? "";
  const path = join(isAbsolute(config) ? config : join(homedir(), ".config"), "systemd/user", `${NAME}.service`);
  const { show, ...control } = unitControl("--user", path);

  return {
    ...control,
    path,
    logCommand: `journalctl --user-unit ${NAME} -e`,
    render: renderUnit,
    argvIn: argvInUnit,
    async unavailableReason() {
      const result = await show();
      if (result?.ok) return undefined;
      if (!result) return "There is no `systemctl` here. Have this system's own service manager run `bridge serve`.";
      return "systemd has no session for this user. Log in as the user directly, without su or sudo, " +
        `or where systemd does not run, use \`bridge serve\`. (${result.cause})`;
    },
    async warnings() {
      const result = await tryRun("loginctl", "show-user", String(Deno.uid()), "--property=Linger");
      if (result?.stdout.includes("Linger=yes")) return [];
      return ["The service and its DSH stop when you log out. `loginctl enable-linger` runs them from boot on."];
    },
  };
}
