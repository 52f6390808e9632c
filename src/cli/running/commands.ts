// The commands that show what the running bridge is doing, and the one that stops it.
import type { Command } from "commander";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { NotRunningError } from "../../daemon/admin/socket.ts";
import { dataDirFlag, flag, jsonFlag } from "../flags.ts";
import { statusReport } from "../reports.ts";
import { jsonForTerminal } from "../terminal_json.ts";
import { sessionsReport } from "./session_reports.ts";

interface Flags {
  dataDir: string;
  json?: boolean;
}

export function addRunningCommands(bridge: Command): void {
  const command = (name: string, description: string) =>
    bridge.command(name).description(description).addOption(dataDirFlag());

  command("status", "show the state of the bridge, what runs and what waits for an answer").addOption(jsonFlag())
    .action(async ({ dataDir, json }: Flags) => {
      try {
        const status = await runningAdmin(dataDir).status();
        console.log(json ? jsonForTerminal(status) : statusReport(status));
      } catch (error) {
        if (json && error instanceof NotRunningError) console.log(JSON.stringify({ running: false, dataDir }));
        throw error;
      }
    });
  command("sessions", "list DSH's sessions, newest first").addOption(jsonFlag())
    .action(async ({ dataDir, json }: Flags) => {
      const sessions = await runningAdmin(dataDir).sessions();
      console.log(json ? jsonForTerminal(sessions) : sessionsReport(sessions));
    });
  command("logs", "print the bridge's log, also after it has stopped")
    .addOption(flag("-f, --follow", "go on to print each new line"))
    .action(async (flags) => (await import("./logs.ts")).logs(flags));
  command("stop", "stop the bridge, and wait until its ports are closed")
    .action(async (flags) => (await import("./stop.ts")).stop(flags));
}
