// Turns the push flags of `serve` into a provider of offline notifications: APNs with the user's own key, or else the
// push relay.
import { basename } from "node:path";
import type { BridgeOptions } from "../../daemon/bridge.ts";
import { Apns, readApnsKey } from "../../push/apns.ts";
import { PushRelay } from "../../push/push_relay.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { UsageError } from "../../runtime/usage_error.ts";
import { parsePath, parseProviderUrl } from "../flags.ts";

export interface PushFlags {
  push: boolean;
  pushPreview: boolean;
  pushRelayUrl: string;
  apnsKey?: string;
  apnsKeyId?: string;
  apnsTeamId?: string;
  apnsTopic?: string;
  apnsUrl?: string;
  webPushUrl?: string;
}

/** The bundle id of the DeepPilot app. */
const DEFAULT_TOPIC = "dev.hailab.deeppilot";

/** Reads the key at once, so that a wrong one stops the start before anything else has happened. */
export async function pushSetup(flags: PushFlags, clock: Clock, log: Log): Promise<BridgeOptions["push"]> {
  const { pushPreview: preview, apnsKey, apnsKeyId, apnsTeamId, apnsTopic, apnsUrl } = flags;
  if (!flags.push) return undefined;
  const web = {
    testUrl: flags.webPushUrl === undefined ? undefined : parseProviderUrl(flags.webPushUrl, "--web-push-url"),
  };
  if (apnsKey === undefined) {
    // The user meant to use APNs. Falling back to the push relay would send previews to a third party.
    if ((apnsKeyId ?? apnsTeamId ?? apnsTopic) !== undefined) {
      throw new UsageError("--apns-key-id, --apns-team-id and --apns-topic need --apns-key");
    }
    const url = parseProviderUrl(flags.pushRelayUrl, "--push-relay-url");
    return { preview, web, provider: (store) => PushRelay.load({ url, preview, store, clock, log }) };
  }
  if (!apnsKey.trim()) throw new UsageError("--apns-key is empty");
  const path = parsePath(apnsKey);
  const apns = new Apns({
    keyId: parseIdFlag(apnsKeyId ?? /^AuthKey_([A-Z\d]+)/.exec(basename(path))?.[1], "--apns-key-id", "ABC123DEFG"),
    teamId: parseIdFlag(apnsTeamId, "--apns-team-id", "DEF123GHIJ"),
    topic: parseIdFlag(apnsTopic ?? DEFAULT_TOPIC, "--apns-topic", "com.example.app"),
    url: apnsUrl === undefined ? undefined : parseProviderUrl(apnsUrl, "--apns-url"),
    key: await readApnsKey(path),
    clock,
  });
  return { preview, web, provider: () => Promise.resolve(apns) };
}

function parseIdFlag(text: string | undefined, name: string, example: string): string {
  if (text === undefined) throw new UsageError(`--apns-key needs ${name}`);
  if (!/^[\w.-]{1,200}$/.test(text.trim())) throw new UsageError(`${name} must look like ${example}`);
  return text.trim();
}
