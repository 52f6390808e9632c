// Pairs a new key with a bridge, and names the cause when that fails.
import { base64url } from "../protocol/base64url.ts";
import { PROTOCOL_VERSION } from "../protocol/constants.ts";
import type { Paired } from "../protocol/http.ts";
import type { PairRequest } from "../protocol/payloads.ts";
import { SECOND, systemClock, within } from "../runtime/clock.ts";
import { BridgeClient } from "./client.ts";
import { isAnswering, openSocket, readHealth } from "./endpoints.ts";
import { APP_VERSION, type Identity, newKeys } from "./identity.ts";
import { type Invitation, isSelfSigned } from "./invitation.ts";

const WAIT_MS = 10 * SECOND;

/** `refused`: a server answers, and does not let this page read what it says. */
export type PairFailure =
  | "mistyped"
  | "otherHost"
  | "badCode"
  | "refused"
  | "full"
  | "paused"
  | "unreachable"
  | "noSocket";

const REFUSALS: Record<number, PairFailure> = {
  400: "mistyped",
  401: "badCode",
  403: "badCode",
  409: "full",
  429: "badCode",
  503: "paused",
};

/** A client can give it reasons of its own. */
export class PairError<Reason extends string = PairFailure> extends Error {
  constructor(readonly reason: Reason) {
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
  const health = readHealth(origin);
  // The bridge is checked first, so that the one-time code is neither sent to another bridge nor used up at an address
  // where no WebSocket can be opened.
  if (await audienceAt(origin) !== invitation.audience) {
    throw new PairError<PairFailure>(invitation.origin === origin ? "mistyped" : "otherHost");
  }
  const isRelayed = (await health)?.relayed ?? false;
  // At a relay the link for the DeepPilot app has a pin although the certificate is trusted.
  const address = { isRelayed, isSelfSigned: !isRelayed && isSelfSigned(origin, invitation) };
  return { ...await uncheckedIdentity(invitation, { deviceName, earlier }), ...address };
}

/**
 * Like {@link identityFor}, for a bridge at another origin than the page. That opens no socket before the pairing, so
 * it cannot be checked first. `earlier` must be from that origin, since any link can claim an audience.
 */
export async function uncheckedIdentity(
  { audience, examples }: Invitation,
  { deviceName, earlier }: { deviceName: string; earlier: (Identity | undefined)[] },
): Promise<Identity> {
  const keys = earlier.find((identity) => identity?.audience === audience)?.keys ?? await newKeys();
  const deviceId = base64url(new Uint8Array(await crypto.subtle.digest("SHA-256", await publicKeyOf(keys))));
  return { keys, deviceId, deviceName, audience, isSelfSigned: false, examples };
}

/** Resolves to the audience of the bridge that has taken the code. */
export async function redeem(origin: string, code: string, { keys, deviceName }: Identity): Promise<string> {
  const publicKey = base64url(await publicKeyOf(keys));
  const request: PairRequest = { v: PROTOCOL_VERSION, code, publicKey, deviceName, appVersion: APP_VERSION };
  const response = await fetch(`${origin}/phone/pair`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(request),
    signal: AbortSignal.timeout(WAIT_MS),
  }).catch(() => undefined);
  const reply = await response?.json().catch(() => undefined);
  if (response?.status === 201 && reply) return (reply as Paired).audience;
  // A proxy can give these statuses too, but not in the bridge's form.
  const reason = reply?.ok === false && REFUSALS[response?.status ?? 0];
  throw new PairError<PairFailure>(reason || "unreachable");
}

/** Like {@link redeem}, for a bridge at another origin than the page. */
export function redeemElsewhere(origin: string, code: string, identity: Identity): Promise<string> {
  return redeem(origin, code, identity).catch(async (error: PairError) => {
    throw error.reason === "unreachable" && await isAnswering(origin) ? new PairError<PairFailure>("refused") : error;
  });
}

/** False too if the bridge cannot be reached. */
export function canLogIn(origin: string, identity: Identity, page = origin): Promise<boolean> {
  return new Promise((resolve) => {
    const client = new BridgeClient({
      origin,
      identity,
      page,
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
  const health = await readHealth(origin, { page: origin });
  if (health?.pairFirst) return health.pairFirst.audience;
  throw new PairError<PairFailure>(!health ? "unreachable" : health.enabled ? "noSocket" : "paused");
}
