import type { WebAppSource } from "../net/web_app.ts";
import { systemClock as clock } from "../runtime/clock.ts";
import { createLog } from "../runtime/log.ts";
import { returnMemoryWhen } from "../runtime/memory.ts";
import { startBridge } from "./bridge.ts";
import { type ConnectorFlags, connectorSettings } from "./connector.ts";
import { hasWeb, openDshSource } from "./dsh.ts";
import { DEFAULT_DSH_URL, parseDshUrl, parsePublicUrl, UsageError } from "./flags.ts";
import { untilStopped } from "./lifetime.ts";
import { type PushFlags, pushSetup } from "./push.ts";

export interface ServeFlags extends PushFlags, ConnectorFlags {
  dataDir: string;
  host?: string;
  port: number;
  localPort: number;
  publicUrl?: string;
  dshUrl?: string;
  dshCommand?: string;
}

/** Runs the bridge until the process is asked to stop. */
export async function serve(flags: ServeFlags, webApp: WebAppSource): Promise<void> {
  const { dataDir, dshUrl, dshCommand: command } = flags;
  if (dshUrl !== undefined && command !== undefined) throw new UsageError("Give --dsh-url or --dsh-command, not both");
  if (command?.trim() === "") throw new UsageError("--dsh-command is empty");
  if (command && /\s--(port|host)\b/.test(command) && !hasWeb(command)) {
    throw new UsageError(
      "The flags of `dsh web` come after `web`, as in --dsh-command 'dsh web --no-open --port 4000'",
    );
  }
  const address = dshUrl === undefined ? undefined : parseDshUrl(dshUrl);
  const publicUrl = flags.publicUrl === undefined ? undefined : parsePublicUrl(flags.publicUrl);
  const log = createLog((line) => console.error(line));
  const push = await pushSetup(flags, clock, log);
  const relay = await connectorSettings(flags);
  const stopped = untilStopped(log);

  const dshOptions = {
    address,
    command: command?.trim(),
    usualOrigin: DEFAULT_DSH_URL,
    env: Deno.env.toObject(),
    dataDir,
    clock,
    log,
  };
  await using bridge = await startBridge({
    ...flags,
    publicUrl,
    push,
    relay,
    webApp,
    source: (store) => openDshSource(store, dshOptions),
    clock,
    log,
  });
  const { url, localPort, dsh, devices, paused } = await bridge.admin.status();
  log.info(`Serving phones at ${url}, and in plain HTTP at http://127.0.0.1:${localPort}`);
  if (address && !dsh.connected) log.info("Waiting for DSH. Start it with `dsh web`; `bridge attach` takes a new URL.");
  if (paused) log.warn("Connections are paused. Run `bridge resume` to allow them.");
  else if (devices.paired === 0) {
    log.info("No phone is paired yet. Run `bridge pair --qr`, with `--web` for a browser.");
  }
  await stopped.finally(returnMemoryWhen(bridge.isIdle, clock));
  log.info("Stopping");
}
