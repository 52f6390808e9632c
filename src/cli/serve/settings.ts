// Checks the flags of `serve` and reads the files that they name. It starts nothing and changes nothing, so `service
// install` uses it too.
import { MAX_NAME_LENGTH } from "../../protocol/constants.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { proxySettingError } from "../../runtime/proxy/settings.ts";
import { oneLine } from "../../runtime/text.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { childEnv, parseDshUrl, parseProviderUrl, parsePublicUrl } from "../flags.ts";
import { connectorSettings } from "./connector.ts";
import { hasWebSubcommand } from "./dsh.ts";
import type { ServeFlags } from "./flags.ts";
import { pushSetup } from "./push.ts";

export async function serveSettings(flags: ServeFlags, clock: Clock, log: Log) {
  const { dshUrl, dshCommand: command } = flags;
  if (dshUrl !== undefined && command !== undefined) throw new UsageError("Give --dsh-url or --dsh-command, not both");
  if (command?.trim() === "") throw new UsageError("--dsh-command is empty");
  if (command && /\s--(port|host)\b/.test(command) && !hasWebSubcommand(command)) {
    throw new UsageError(
      "The flags of `dsh web` come after `web`, as in --dsh-command 'dsh web --no-open --port 4000'",
    );
  }
  if (flags.tunnel && flags.publicUrl !== undefined) {
    throw new UsageError("Give --tunnel or --public-url, not both: a tunnel finds its own address");
  }
  const name = flags.name === undefined ? undefined : oneLine(flags.name);
  if (name === "") throw new UsageError("--name is empty");
  if (name && name.length > MAX_NAME_LENGTH) throw new UsageError(`--name can have ${MAX_NAME_LENGTH} characters`);
  const address = dshUrl === undefined ? undefined : parseDshUrl(dshUrl);
  const publicUrl = flags.publicUrl === undefined ? undefined : parsePublicUrl(flags.publicUrl);
  const acmeUrl = parseProviderUrl(flags.acmeUrl, "--acme-url");
  const proxyError = proxySettingError();
  if (proxyError) log.warn(`${proxyError}. The LAN is served, but relays and notifications need that mended.`);
  const push = await pushSetup(flags, clock, log);
  const relay = await connectorSettings(flags);
  const tunnel = flags.tunnel &&
    new (await import("../../net/tunnel/tunnel.ts")).Tunnel({ program: flags.tunnel, env: childEnv(), clock, log });
  const caffeinate = flags.keepAwake && Deno.build.os === "darwin" ? "/usr/bin/caffeinate" : undefined;
  return { name, address, command: command?.trim(), publicUrl, acmeUrl, tunnel, caffeinate, push, relay };
}
