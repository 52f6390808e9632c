// Pairs a new key with a bridge, and names the cause when that fails.
import { base64url } from "../protocol/base64url.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import type { PairRequest } from "../protocol/payloads.ts";
import { SECOND, systemClock, within } from "../runtime/clock.ts";
import { BridgeClient } from "./client.ts";
import { openSocket, readHealth } from "./endpoints.ts";
import { APP_VERSION, type Identity, newKeys } from "./identity.ts";
import { type Invitation, isSelfSigned } from "./invitation.ts";

const WAIT_MS = 10 * SECOND;

export type PairFailure = "mistyped" | "otherHost" | "badCode" | "full" | "paused" | "unreachable" | "noSocket";

export class PairError extends Error {
  constructor(readonly reason: PairFailure) {
    super(reason);
  }
}

/**
 * The identity with which to redeem `invitation` at `origin`. It takes the keys of an `earlier` pairing with the same
 * bridge, so that the new pairing replaces that one in `bridge devices`.
 */
export async function identityFor(
  origin: string,
  invitation: Invitation,
  { deviceName, earlier }: { deviceName: string; earlier: (Identity | undefined)[] },
): Promise<Identity> {
  const { audience, examples } = invitation;
  const health = readHealth(origin);
  // The bridge is checked first, so that the one-time code is neither sent to another bridge nor used up at an address
  // where no WebSocket can be opened.
  if (await audienceAt(origin) !== audience) {
    throw new PairError(invitation.origin === origin ? "mistyped" : "otherHost");
  }
  const keys = earlier.find((identity) => identity?.audience === audience)?.keys ?? await newKeys();
  const deviceId = base64url(new Uint8Array(await crypto.subtle.digest("SHA-256", await publicKeyOf(keys))));
  const isRelayed = (await health)?.relayed ?? false;
  // At a relay the link for the DeepPilot app has a pin although the certificate is trusted.
  const address = { isRelayed, isSelfSigned: !isRelayed && isSelfSigned(origin, invitation) };
  return { keys, deviceId, deviceName, audience, ...address, examples };
}

export async function redeem(origin: string, code: string, { keys, deviceName }: Identity): Promise<void> {
  const publicKey = base64url(await publicKeyOf(keys));
  const request: PairRequest = { v: PROTOCOL_VERSION, code, publicKey, deviceName, appVersion: APP_VERSION };
  const response = await fetch(`${origin}/phone/pair`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(WAIT_MS),
  }).catch(() => undefined);
  const reasons: Record<number, PairFailure> = { 400: "mistyped", 401: "badCode", 429: "badCode", 409: "full" };
  if (response?.status !== 201) throw new PairError(reasons[response?.status ?? 0] ?? "unreachable");
}

/** False too if the bridge cannot be reached. */
export function canLogIn(origin: string, identity: Identity): Promise<boolean> {
  return new Promise((resolve) => {
    const client = new BridgeClient({
      origin,
      identity,
      onStatus(status) {
        if (status === "connecting") return;
        resolve(status === "online");
        client.disconnect();
      },
    });
    client.connect();
  });
}

async function publicKeyOf({ publicKey }: CryptoKeyPair): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await crypto.subtle.exportKey("raw", publicKey));
}

/** A bridge names itself in the challenge that it sends to every new socket. */
async function audienceAt(origin: string): Promise<string> {
  const socket = openSocket(origin);
  const firstFrame = new Promise<string | undefined>((resolve) => {
    socket.onmessage = ({ data }) => resolve(JSON.parse(data).payload.audience);
    socket.onclose = () => resolve(undefined);
  });
  const audience = await within(systemClock, WAIT_MS, firstFrame);
  socket.close();
  if (audience) return audience;
  const health = await readHealth(origin);
  throw new PairError(!health ? "unreachable" : health.enabled ? "noSocket" : "paused");
}
