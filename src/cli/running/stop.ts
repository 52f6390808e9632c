// `bridge stop`: ends the bridge on a data directory, however it was started, and waits until it has gone.
import type { Status } from "../../daemon/admin/api.ts";
import { runningAdmin } from "../../daemon/admin/client.ts";
import { UnknownMethodError } from "../../daemon/admin/socket.ts";
import { SECOND } from "../../runtime/clock.ts";
import { isLocked } from "../../store/data_dir.ts";
import { poll } from "../poll.ts";
import { serviceOn } from "../service/installed.ts";
import { statusOf } from "../service/started.ts";
import { mentionOwnDsh } from "./own_dsh.ts";

const WAIT_MS = 30 * SECOND;

export async function stop({ dataDir }: { dataDir: string }): Promise<void> {
  // The service goes first, even if no bridge answers: its manager may be about to start one.
  const service = serviceOn(dataDir);
  const stopsService = (await service?.state())?.isActive;
  if (stopsService) {
    await service?.stop();
    console.log("Stopped the service, until the next login or boot. `bridge service restart` starts it sooner.");
  }
  const status = await statusOnceStarted(dataDir);
  if (status) {
    await stopProcess(dataDir, status);
    console.log(`Stopped the bridge (pid ${status.pid}).`);
  } else if (!stopsService) console.log(`No bridge is running on ${dataDir}.`);
  await mentionOwnDsh(dataDir);
}

/** Undefined if no bridge runs. One that is still starting holds the lock, but does not answer yet. */
async function statusOnceStarted(dataDir: string): Promise<Status | undefined> {
  const outcome = await poll(WAIT_MS, async () => await statusOf(dataDir) ?? !await isLocked(dataDir));
  if (outcome) return outcome === true ? undefined : outcome;
  throw new Error(`A process is using ${dataDir}, but does not answer as a bridge. \`bridge logs\` has its pid.`);
}

async function stopProcess(dataDir: string, { pid, startedAt }: Status): Promise<void> {
  await runningAdmin(dataDir).stop().catch((error) => {
    // Any other error can be the bridge going before it has answered, so the wait below decides.
    if (error instanceof UnknownMethodError) Deno.kill(pid, "SIGTERM");
  });
  // The lock is the last thing that a bridge gives up, after its ports.
  const outcome = await poll(WAIT_MS, async () => {
    if (!await isLocked(dataDir)) return true;
    const status = await statusOf(dataDir);
    return status?.startedAt !== startedAt && status;
  });
  if (outcome === true) return;
  throw new Error(
    outcome
      ? `The bridge stopped, but something has started it again (pid ${outcome.pid}). Stop it there.`
      : `The bridge has not stopped. \`kill -9 ${pid}\` ends it.`,
  );
}
