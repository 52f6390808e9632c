// The flags of `serve`, which `service install` takes too.
import type { Command } from "commander";
import { TUNNEL_PROGRAMS, type TunnelProgram } from "../../net/tunnel/programs.ts";
import { acmeUrlFlag, DEFAULT_PUSH_RELAY_URL, flag, parseHost, parseList, parsePort } from "../flags.ts";
import type { ConnectorFlags } from "./connector.ts";
import type { PushFlags } from "./push.ts";

export interface ServeFlags extends PushFlags, ConnectorFlags {
  dataDir: string;
  name?: string;
  host?: string;
  port: number;
  localPort: number;
  publicUrl?: string;
  tunnel?: TunnelProgram;
  acmeUrl: string;
  keepAwake: boolean;
  files: boolean;
  dshUrl?: string;
  dshCommand?: string;
}

export function addServeFlags(command: Command): Command {
  return addPortFlags(command)
    .addOption(flag("--name <name>", "what the web app calls this computer (default: its host name)"))
    .addOption(flag("--dsh-url <url>", "attach to the URL that `dsh web` prints, and never start DSH"))
    .addOption(flag("--dsh-command <command>", "start DSH with this shell command (default: dsh)"))
    .addOption(flag("--public-url <url>", "the https address that pairing advertises instead of the LAN one"))
    .addOption(flag("--tunnel <program>", "get a public address from your own copy of it").choices(TUNNEL_PROGRAMS))
    .addOption(acmeUrlFlag())
    .addOption(flag("--no-keep-awake", "on macOS, let the computer sleep while a turn runs or an ask is open"))
    .addOption(flag("--no-files", "do not let phones see the files and git changes of a session's folder"))
    .optionsGroup("Offline push:")
    .addOption(flag("--no-push", "send no offline notifications"))
    .addOption(flag("--no-push-preview", "leave titles, commands and replies out of them"))
    .addOption(flag("--push-relay-url <url>", "the relay to use without an APNs key").default(DEFAULT_PUSH_RELAY_URL))
    .addOption(flag("--apns-key <file>", "send straight to Apple with this .p8 key, for your own build of the app"))
    .addOption(flag("--apns-key-id <id>", "the key's id (default: from the name AuthKey_<id>.p8)"))
    .addOption(flag("--apns-team-id <id>", "the id of the team that owns the key"))
    .addOption(flag("--apns-topic <bundle id>", "the app's bundle id (default: DeepPilot's)"))
    .addOption(flag("--apns-url <url>", "use this address instead of both of Apple's"))
    .addOption(flag("--web-push-url <url>", "also allow this Web Push service, for tests"))
    .optionsGroup("Relay, for the DSH Remote app:")
    .addOption(flag("--relay-url <url>", "also dial out to this relay, with the token in BRIDGE_RELAY_TOKEN"))
    .addOption(flag("--relay-token-file <file>", "read the token from this file instead"))
    .addOption(flag("--relay-device-id <id>", "this computer's id there (default: its host name)"))
    .addOption(flag("--relay-device-name <name>", "its name in the app (default: its id)"))
    .addOption(flag("--relay-ca <file>", "trust this CA for the relay"))
    .addOption(flag("--relay-reconnect-on-replaced", "dial again even if another connection takes the id"))
    .addOption(flag("--allowed-session <id>", "show the relay only this session (repeatable)").argParser(parseList));
}

export function addPortFlags(command: Command): Command {
  return command
    .addOption(
      flag("--host <address>", "listen for TLS on this address only (default: all interfaces)").argParser(parseHost),
    )
    .addOption(flag("--port <port>", "the TLS port").default(3098).argParser(parsePort))
    .addOption(flag("--local-port <port>", "the plain HTTP port on 127.0.0.1").default(3099).argParser(parsePort));
}
