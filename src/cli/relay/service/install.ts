// `bridge relay service install`: makes the service's user and files, starts it, and waits for the relay to answer.
import type { Command } from "commander";
import { chmodSync, copyFileSync, existsSync, mkdirSync, renameSync } from "node:fs";
import { dirname } from "node:path";
import process from "node:process";
import { writePrivately } from "../../../runtime/files.ts";
import { administer } from "../admin.ts";
import { givenFolder, type StoreFlags } from "../storage.ts";
import { LOG_COMMAND, NAME, PATHS } from "./layout.ts";
import { type Plan, planRelayService } from "./plan.ts";
import { assertReachable, findEarlierStores, giveStore, moveStore } from "./records.ts";
import { startAndWait } from "./started.ts";
import { assertLinux, bridgeAsRoot, relayUnit, serviceUser, serviceUserCan } from "./system.ts";

export async function install(command: Command): Promise<void> {
  const { dataDir, print } = command.opts<StoreFlags & { print?: boolean }>();
  assertLinux();
  if (print) {
    const { unit, notes } = await planRelayService(command);
    console.log(unit.trimEnd());
    return [`Without --print this goes to ${PATHS.unit}.`, ...notes].forEach(note);
  }

  const unit = await relayUnit();
  const plan = await planRelayService(command);
  const dir = "dir" in plan.storage ? plan.storage.dir : undefined;
  const earlier = await findEarlierStores(dir, { rootsDataDir: dataDir, isChosen: givenFolder(command) !== undefined });
  // The service's user has to get through the folders that are made here, however strict root's umask is.
  process.umask(0o022);
  const user = await serviceUser();
  await assertUsable(plan);

  const replaces = existsSync(PATHS.unit);
  const { pid: earlierPid } = await unit.state();
  await unit.stop();
  try {
    if (dir && earlier.toMove) {
      await moveStore(earlier.toMove, dir);
      console.log(`Moved the relay's records from ${earlier.toMove} to ${dir}.`);
    }
    if (dir) await giveStore(dir, user);
    writeFiles(plan);
  } catch (error) {
    if (earlierPid) await unit.start().catch(() => {}); // the first fault is the one to tell
    throw error;
  }
  console.log(replaces ? `Replaced ${PATHS.unit}, flags and all.` : `Wrote ${PATHS.unit}.`);
  [...plan.notes, ...earlier.notes].forEach(note);

  const pid = await startAndWait(unit, plan);
  console.log(
    `The relay is running (pid ${pid}) as the user ${NAME}, with its records in ${dir ?? "Redis"}.\n` +
      `It runs a copy of this program, so install it again after an upgrade.\nIts log: ${LOG_COMMAND}\n` +
      `Next: ${await bridgeAsRoot()} relay issue-connector --name "My computer"`,
  );
}

function note(line: string): void {
  console.error(`note: ${line}`);
}

/** Comes before the stop, so that a service which works is not replaced by one which cannot. */
async function assertUsable({ reads, storage }: Plan): Promise<void> {
  for (const [path, advice] of reads) {
    if (await serviceUserCan("read", path)) continue;
    throw new Error(`The service's user, ${NAME}, cannot read ${path}. ${advice}`);
  }
  if ("dir" in storage) await assertReachable(storage.dir);
  else await administer(storage, "pending");
}

function writeFiles({ copies, envFile, unit }: Plan): void {
  for (const dir of [PATHS.programDir, dirname(PATHS.unit)]) mkdirSync(dir, { recursive: true });
  for (const [from, to] of copies) {
    // By way of another name, since a program that is running cannot be written to, and `from` may be `to`.
    copyFileSync(from, `${to}.new`);
    chmodSync(`${to}.new`, 0o755);
    renameSync(`${to}.new`, to);
  }
  writePrivately(PATHS.envFile, envFile);
  writePrivately(PATHS.unit, unit);
  // systemd shows a unit to every user anyway, and warns of a file that suggests otherwise.
  chmodSync(PATHS.unit, 0o644);
}
