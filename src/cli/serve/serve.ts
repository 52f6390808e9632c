// `bridge serve`: starts the bridge, logs where phones can reach it, and runs until the process is asked to stop.
import { startBridge } from "../../daemon/bridge.ts";
import type { WebAppSource } from "../../net/web_app.ts";
import { SECOND, systemClock as clock, within } from "../../runtime/clock.ts";
import { createLog, type Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";
import { DEFAULT_DSH_URL } from "../flags.ts";
import { appendToLog } from "../running/log_file.ts";
import { boundAgentLog } from "../service/agent_log.ts";
import { untilStopped } from "../signals.ts";
import { openDshSource } from "./dsh.ts";
import type { ServeFlags } from "./flags.ts";
import { serveSettings } from "./settings.ts";

/** How long the log line with the bridge's address waits for the tunnel. Phones are served meanwhile. */
const TUNNEL_WAIT_MS = 30 * SECOND;

export async function serve(flags: ServeFlags, webApp: WebAppSource, { offersPairing = false } = {}): Promise<void> {
  const toFile = (line: string) => appendToLog(flags.dataDir, line);
  const log = createLog(toFile, boundAgentLog, (line) => console.error(line));
  // For what stderr gets by other means, or has no need of.
  const fileLog = createLog(toFile, boundAgentLog);
  addEventListener("error", ({ error }) => fileLog.warn(`Crashed: ${error?.stack ?? error}`));
  try {
    await serveUntilStopped(flags, { webApp, offersPairing, log, fileLog });
  } catch (error) {
    fileLog.warn(`Exiting: ${messageOf(error)}`);
    throw error;
  }
}

async function serveUntilStopped(
  flags: ServeFlags,
  { webApp, offersPairing, log, fileLog }: { webApp: WebAppSource; offersPairing: boolean; log: Log; fileLog: Log },
): Promise<void> {
  const { address, command, ...settings } = await serveSettings(flags, clock, log);
  const stopped = untilStopped(log);

  const dshOptions = {
    address,
    command,
    usualOrigin: DEFAULT_DSH_URL,
    env: Deno.env.toObject(),
    dataDir: flags.dataDir,
    clock,
    log,
  };
  await using bridge = await startBridge({
    ...flags,
    ...settings,
    webApp,
    source(store) {
      // From here on the data directory exists, and is this process's.
      fileLog.info(`Starting bridge ${VERSION} (pid ${Deno.pid})`);
      return openDshSource(store, dshOptions);
    },
    clock,
    log,
  });
  if (settings.tunnel) {
    log.info(`Starting ${flags.tunnel}`);
    await within(clock, TUNNEL_WAIT_MS, Promise.race([settings.tunnel.settled(), stopped]));
  }
  const { url, localPort, dsh, devices, paused } = await bridge.admin.status();
  log.info(`Serving phones at ${url}, and in plain HTTP at http://127.0.0.1:${localPort}`);
  if (settings.relay) log.info("With --relay-url, the relay can read sessions and run commands on this computer.");
  if (address && !dsh.connected) log.info("Waiting for DSH. Start it with `dsh web`; `bridge attach` takes a new URL.");
  if (paused) log.warn("Connections are paused. Run `bridge resume` to allow them.");
  else if (devices.paired === 0 && offersPairing) (await import("./first_run.ts")).offerPairing(bridge.admin);
  else if (devices.paired === 0) {
    log.info("No phone is paired yet. Run `bridge pair --qr`, with `--web` for a browser.");
  }
  await stopped;
  log.info("Stopping");
}
