// Waits for the relay's service to answer after a start, and finds out from the journal why it did not.
import { once } from "node:events";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { callAdmin } from "../../../daemon/admin/socket.ts";
import { SECOND, systemClock, within } from "../../../runtime/clock.ts";
import { tryRun } from "../../service/manager.ts";
import { poll } from "../../poll.ts";
import type { UnitControl } from "../../service/systemctl.ts";
import { LOG_COMMAND, NAME } from "./layout.ts";
import type { Plan } from "./plan.ts";

const START_WAIT_MS = 60 * SECOND;
const ANSWER_WAIT_MS = 5 * SECOND;
/** A relay opens its ports one after another, and exits if a later one is taken. */
const LATER_PORTS_MS = SECOND;

/** Starts the service, which must be stopped, and returns its pid once the relay answers. */
export async function startAndWait(unit: UnitControl, { storage, address }: Plan): Promise<number> {
  // A node of a cluster has no admin socket, so its port is tried. If that is open already, it is another program's.
  const isPortTaken = "redis" in storage && await isListening(address);
  const answers = async () =>
    "dir" in storage
      ? await succeeds(callAdmin(storage.dir, "pending", undefined))
      : !isPortTaken && await isListening(address) && await sleep(LATER_PORTS_MS, true);

  const since = Math.floor(Date.now() / SECOND);
  await unit.start();
  const outcome = await poll(START_WAIT_MS, async () => {
    const hasAnswered = await answers();
    const state = await unit.state();
    return (hasAnswered || state.hasExited) && state;
  });
  if (outcome && outcome.pid) return outcome.pid;
  const cause = outcome ? `exited${await loggedCause(since)}` : "has not answered";
  throw new Error(
    `The service is installed, but the relay ${cause}. \`${LOG_COMMAND}\` shows its log. ` +
      "Install it again with other flags, or run `bridge relay service uninstall`.",
  );
}

async function isListening({ host, port }: Plan["address"]): Promise<boolean> {
  const socket = connect(port, host ?? "127.0.0.1");
  return await succeeds(once(socket, "connect")).finally(() => socket.destroy());
}

async function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return await within(systemClock, ANSWER_WAIT_MS, attempt.then(() => true, () => false)) ?? false;
}

/** The relay's own error, or systemd's if it could not start the program. The journal may lag a little. */
async function loggedCause(since: number): Promise<string> {
  const cause = await poll(2 * SECOND, async () => {
    const log = await tryRun("journalctl", `--unit=${NAME}`, `--since=@${since}`, "--output=cat", "--no-pager");
    return log?.stdout.match(/(?<=^error: ).*|Failed at step .*/gm)?.at(-1);
  });
  return cause ? `: ${cause.replace(/\.$/, "")}` : "";
}
