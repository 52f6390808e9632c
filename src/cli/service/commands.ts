// Defines the commands under `bridge service`, which keep the bridge running in the background.
import type { Command } from "commander";
import { dataDirFlag, flag, jsonFlag } from "../flags.ts";
import { addServeFlags } from "../serve/flags.ts";

export function addServiceCommands(bridge: Command): void {
  const service = bridge.command("service").description("keep the bridge running in the background, from login on");
  const command = (name: string, description: string) =>
    service.command(name).description(description).addOption(dataDirFlag());

  addServeFlags(
    command("install", "run `serve` with these flags as a launchd agent or a systemd user unit")
      .addOption(flag("--print", "show the service's file, and change nothing")),
  ).action(async (_, self) => (await import("./install.ts")).install(self));
  command("status", "show whether the service is installed and running")
    .addOption(jsonFlag())
    .action(async (flags) => (await import("./status.ts")).status(flags));
  command("restart", "stop the service if it runs, and start it")
    .action(async (flags) => (await import("./restart.ts")).restart(flags));
  command("uninstall", "stop the service and remove it, but keep the data")
    .action(async (flags) => (await import("./uninstall.ts")).uninstall(flags));
}
