// Turns the relay flags of `serve` into settings for the connector, the part of the bridge that dials out to a relay.
import * as z from "zod";
import { isLoopback } from "../../net/interfaces.ts";
import type { ConnectorSettings } from "../../relay/connector/connector.ts";
import { ATTACH_PATH, DesktopId } from "../../relay/wire.ts";
import { parseJson } from "../../runtime/bytes.ts";
import { readSmallFile } from "../../runtime/files.ts";
import { computerName } from "../../runtime/computer_name.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { readCertificates } from "../certificates.ts";
import { parseAddress, parsePath } from "../flags.ts";

/** What `relay issue-connector` prints. */
const Issued = z.object({ token: z.string() });

export interface ConnectorFlags {
  relayUrl?: string;
  relayTokenFile?: string;
  relayDeviceId?: string;
  relayDeviceName?: string;
  relayCa?: string;
  relayReconnectOnReplaced?: boolean;
  allowedSession?: string[];
}

export async function connectorSettings(flags: ConnectorFlags): Promise<ConnectorSettings | undefined> {
  const { relayUrl, relayTokenFile, relayDeviceId, relayDeviceName, relayCa, allowedSession } = flags;
  if (relayUrl === undefined) {
    if (!(relayTokenFile ?? relayDeviceId ?? relayDeviceName ?? relayCa ?? allowedSession)) return undefined;
    throw new UsageError("--allowed-session and the --relay flags need --relay-url. They do not apply to protocol v2");
  }
  const url = parseRelayUrl(relayUrl);
  const { data: deviceId, error } = DesktopId.safeParse(relayDeviceId ?? computerName());
  if (error) throw new UsageError(`--relay-device-id: ${error.issues[0]?.message}`);
  return {
    url,
    token: await readToken(relayTokenFile),
    ca: relayCa === undefined ? undefined : await readCertificates(parsePath(relayCa), "the relay's CA"),
    deviceId,
    deviceName: relayDeviceName?.trim() || deviceId,
    reconnectOnReplaced: flags.relayReconnectOnReplaced,
    allowedSessions: allowedSession ?? [],
  };
}

/** Also accepts the https:// address that is typed into the phone, and turns it into the connector's. */
export function parseRelayUrl(text: string): URL {
  const url = parseAddress(text.trim().replace(/^http(?=s?:)/i, "ws"), "wss");
  if (url?.protocol !== "wss:" && !(url?.protocol === "ws:" && isLoopback(url))) {
    throw new UsageError(
      `--relay-url must look like wss://relay.example.com${ATTACH_PATH}; ws:// is for loopback only`,
    );
  }
  if (url.href !== url.origin + url.pathname) {
    throw new UsageError(
      "--relay-url takes no user name or query. Give the token in BRIDGE_RELAY_TOKEN or --relay-token-file",
    );
  }
  url.pathname = url.pathname.replace(/\/+$/, "") || ATTACH_PATH;
  return url;
}

async function readToken(file: string | undefined): Promise<string> {
  const source = file === undefined ? "BRIDGE_RELAY_TOKEN" : parsePath(file);
  const text = file === undefined ? Deno.env.get(source) : await readSmallFile(source, "the relay token");
  if (!text && file === undefined) {
    throw new UsageError("--relay-url needs the connector's token, in BRIDGE_RELAY_TOKEN or --relay-token-file");
  }
  const token = Issued.safeParse(parseJson(text?.trim() ?? "")).data?.token ?? text?.trim() ?? "";
  if (/^[\w.~+/=-]{1,4096}$/.test(token)) return token;
  throw new Error(
    `${source} must hold only the JSON that \`bridge relay issue-connector\` prints, or its "token" without quotes`,
  );
}
