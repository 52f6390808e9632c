import { base64url } from "./base64.ts";
import { APP_VERSION, deviceName, type Identity, newKeys } from "./identity.ts";
import { openSocket, readHealth } from "./link.ts";

const WAIT_MS = 10_000;

export interface Invitation {
  code: string;
  audience: string;
  /** Whether it has a pin for this page's own address. */
  isSelfSigned: boolean;
  examples: string[];
}

export type PairFault =
  | "badLink"
  | "otherHost"
  | "badCode"
  | "full"
  | "paused"
  | "unreachable"
  | "noSocket"
  | "noStorage";

export class PairError extends Error {
  constructor(readonly fault: PairFault) {
    super(fault);
  }
}

/** Takes the link for the web app or for the iOS app, also inside other text or wrapped by a terminal. */
export function parseInvitation(text: string): Invitation | undefined {
  const [, address, query] = /(?:deeppilot:\/\/|(https?:\/\/[^/?#]+)[^#]*#)pair\?(.*)/i.exec(text.replace(/\s/g, "")) ??
    [];
  const fields = new URLSearchParams(query);
  // By its length, since it can be the last field, and then has the next words stuck to it.
  const [audience] = /^deeppilot:[\w-]{22}/.exec(fields.get("a") ?? "") ?? [];
  const [code, origin] = [fields.get("c"), address ?? fields.get("h") ?? ""];
  const isSelfSigned = fields.has("f") && origin === `https://${location.host}`;
  return code && audience ? { code, audience, isSelfSigned, examples: fields.getAll("try") } : undefined;
}

/** With the keys of an earlier pairing, that one is replaced and does not linger in `bridge devices`. */
export async function pair(invitation: Invitation, earlier: Identity | undefined): Promise<Identity> {
  const { code, audience, isSelfSigned, examples } = invitation;
  // First, so that a code is neither shown to another bridge nor spent where no socket can be opened.
  if (await audienceHere() !== audience) throw new PairError("otherHost");
  const keys = earlier?.audience === audience ? earlier.keys : await newKeys();
  const publicKey = base64url(new Uint8Array(await crypto.subtle.exportKey("raw", keys.publicKey)));
  const name = deviceName();
  const response = await fetch("/phone/pair", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ v: 2, code, publicKey, deviceName: name, appVersion: APP_VERSION }),
    signal: AbortSignal.timeout(WAIT_MS),
  }).catch(() => undefined);
  const faults: Record<number, PairFault> = { 401: "badCode", 429: "badCode", 409: "full" };
  if (response?.status !== 201) throw new PairError(faults[response?.status ?? 0] ?? "unreachable");
  const { deviceId } = await response.json();
  return { keys, deviceId, deviceName: name, audience, isSelfSigned, examples };
}

async function audienceHere(): Promise<string> {
  const socket = openSocket();
  const audience = await new Promise<string | undefined>((resolve) => {
    socket.onmessage = ({ data }) => resolve(JSON.parse(data).payload.audience);
    socket.onclose = () => resolve(undefined);
    setTimeout(resolve, WAIT_MS);
  });
  socket.close();
  if (audience) return audience;
  const health = await readHealth();
  throw new PairError(!health ? "unreachable" : health.enabled ? "noSocket" : "paused");
}
