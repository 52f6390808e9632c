// `bridge service install`: writes the service's files, starts the service, and waits for the bridge to answer.
import type { Command } from "commander";
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import type { Status } from "../../daemon/admin/api.ts";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { SECOND, systemClock, within } from "../../runtime/clock.ts";
import { writePrivately } from "../../runtime/files.ts";
import { messageOf } from "../../runtime/text.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import type { ServiceManager } from "./manager.ts";
import { type Plan, planService } from "./plan.ts";
import { serviceManager } from "./platform.ts";
import { poll } from "../poll.ts";
import { shellWord } from "./quoting.ts";

/** Long, since a start may wait for DSH and for a tunnel. A bridge that exits is noticed at once. */
const START_WAIT_MS = 60 * SECOND;
/** A service that has hung must not hold up its replacement. */
const ANSWER_WAIT_MS = 5 * SECOND;

export async function install(command: Command): Promise<void> {
  const { dataDir, print } = command.opts<{ dataDir: string; print?: boolean }>();
  const manager = serviceManager();
  const plan = await planService(command);
  const text = manager.render(plan.service);
  const note = (line: string) => console.error(`note: ${line}`);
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
  const { url, pid, devices, dsh } = await waitUntilStarted(manager, dataDir);
  console.log(`The bridge is running (pid ${pid}), and serves phones at ${url}.\nIts log: ${manager.logCommand}`);
  const dataDirArgument = command.getOptionValueSource("dataDir") === "default"
    ? ""
    : ` --data-dir ${shellWord(dataDir)}`;
  if (plan.login) {
    await runningAdmin(dataDir).attach(plan.login).catch((error) => {
      // The token stops working when DSH restarts. That is no error if the login from an earlier install still works.
      if (dsh.connected && dsh.url === plan.login?.origin) return;
      throw new Error(
        `The service runs, but needs \`bridge attach 'URL'${dataDirArgument}\` to log in: ${messageOf(error)}`,
      );
    });
  }
  console.log(`Next: bridge ${devices.paired === 0 ? "pair --qr" : "status"}${dataDirArgument}`);
}

/** Stops the service and writes its files. If writing fails, a service that was running is started again. */
async function replace(manager: ServiceManager, { dataDir, files }: { dataDir: string; files: Plan["privateFiles"] }) {
  const running = await statusOf(dataDir);
  const { pid } = await manager.state();
  if (running && running.pid !== pid) {
    throw new Error(`A bridge that is not the service is running on ${dataDir} (pid ${running.pid}). Stop it first.`);
  }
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

async function waitUntilStarted(manager: ServiceManager, dataDir: string): Promise<Status> {
  const outcome = await poll(START_WAIT_MS, async () => await statusOf(dataDir) ?? (await manager.state()).hasExited);
  if (typeof outcome === "object") return outcome;
  throw new Error(
    `The service is installed, but the bridge ${outcome ? "exited" : "has not answered"}. ` +
      `\`${manager.logCommand}\` shows why. Install it again with other flags, or run \`bridge service uninstall\`.`,
  );
}

function statusOf(dataDir: string): Promise<Status | undefined> {
  return within(systemClock, ANSWER_WAIT_MS, runningAdmin(dataDir).status().catch(() => undefined));
}
