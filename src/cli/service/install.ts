// `bridge service install`: writes the service's files, starts the service, and waits for the bridge to answer.
import type { Command } from "commander";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { writePrivately } from "../../runtime/files.ts";
import { messageOf } from "../../runtime/text.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import type { ServiceManager } from "./manager.ts";
import { type Plan, planService } from "./plan.ts";
import { serviceManager } from "./platform.ts";
import { commandOn, refuseOtherBridge, waitUntilStarted } from "./started.ts";

export async function install(command: Command): Promise<void> {
  const { dataDir, print } = command.opts<{ dataDir: string; print?: boolean }>();
  const manager = serviceManager();
  const plan = await planService(command);
  const text = manager.render(plan.service);
  const note = (line: string) => console.error(`note: ${line}`);
  // This writes none of the secrets' files, so a printed service that names one works only after a real install.
  if (print) {
    console.log(text.trimEnd());
    return [`Without --print this goes to ${manager.path}.`, ...plan.notes].forEach(note);
  }

  const unavailableReason = await manager.unavailableReason();
  if (unavailableReason) throw new Error(unavailableReason);
  const replaces = existsSync(manager.path);
  await replace(manager, { dataDir, files: new Map([...plan.privateFiles, [manager.path, text]]) });
  console.log(replaces ? `Replaced ${manager.path}, flags and all: a user has one service.` : `Wrote ${manager.path}.`);
  [...plan.notes, ...await manager.warnings(plan.service)].forEach(note);

  await manager.start();
  const { devices, dsh } = await waitUntilStarted(manager, dataDir);
  if (plan.login) {
    await runningAdmin(dataDir).attach(plan.login).catch((error) => {
      // The token stops working when DSH restarts. That is no error if the login from an earlier install still works.
      if (dsh.connected && dsh.url === plan.login?.origin) return;
      throw new Error(
        `The service runs, but needs \`${commandOn(dataDir, "attach 'URL'")}\` to log in: ${messageOf(error)}`,
      );
    });
  }
  console.log(`Next: ${commandOn(dataDir, devices.paired === 0 ? "pair --qr" : "status")}`);
}

/** Stops the service and writes its files. If writing fails, a service that was running is started again. */
async function replace(manager: ServiceManager, { dataDir, files }: { dataDir: string; files: Plan["privateFiles"] }) {
  const pid = await refuseOtherBridge(manager, dataDir);
  await manager.stop();
  try {
    using _lock = await ownDataDir(dataDir);
    for (const [path, text] of files) {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      if (text === undefined) rmSync(path, { force: true });
      else writePrivately(path, text);
    }
  } catch (error) {
    if (pid) await manager.start().catch(() => {}); // the first fault is the one to tell
    throw error;
  }
}
