// The commands that show what the running bridge is doing.
import type { Command } from "commander";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { NotRunningError } from "../../daemon/admin/socket.ts";
import { dataDirFlag, flag } from "../flags.ts";
import { statusReport } from "../reports.ts";

export function addRunningCommands(bridge: Command): void {
  bridge.command("status").description("show the state of the bridge and of its link to DSH")
    .addOption(dataDirFlag())
    .addOption(flag("--json", "print one JSON value"))
    .action(async ({ dataDir, json }: { dataDir: string; json?: boolean }) => {
      try {
        const status = await runningAdmin(dataDir).status();
        console.log(json ? JSON.stringify(status) : statusReport(status));
      } catch (error) {
        if (json && error instanceof NotRunningError) console.log(JSON.stringify({ running: false, dataDir }));
        throw error;
      }
    });
}
