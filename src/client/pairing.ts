import { base64url } from "../protocol/base64url.ts";
import { Link, openSocket, readHealth, whyUnreachable } from "./client.ts";
import { APP_VERSION, deviceName, type Identity, newKeys } from "./identity.ts";

const WAIT_MS = 10_000;

export interface Invitation {
  code: string;
  /** Whether the link names this page's own address. */
  isForHere: boolean;
  audience: string;
  /** Whether it has a pin for this page's own address. */
  isSelfSigned: boolean;
  examples: string[];
}

export type PairFault =
  | "badLink"
  | "mistyped"
  | "otherHost"
  | "badCode"
  | "full"
  | "paused"
  | "offline"
  | "unreachable"
  | "noSocket"
  | "noStorage";

export class PairError extends Error {
  constructor(readonly fault: PairFault) {
    super(fault);
  }
}

/** Takes the link for the web app or for the iOS app, also inside other text, wrapped by a terminal or retyped. */
export function parseInvitation(text: string): Invitation | undefined {
  // A link's own spaces are written as "+", so `%20` comes from a browser that was given a wrapped line.
  const joined = text.normalize("NFKC").replace(/[\s\p{Cf}]|%20/gu, "").replaceAll("&amp;", "&");
  const [, address, query] = /(?:deeppilot:\/\/|(https?:\/\/[^/?#]+).*?)pair\?(.*)/i.exec(joined) ?? [];
  const fields = new URLSearchParams(query);
  const field = (name: string) => fields.get(name)?.replace(/\s/g, "") ?? "";
  // By its length, since it can be the last field, and then has the next words stuck to it.
  const [audience] = /^deeppilot:[\w-]{22}/.exec(field("a")) ?? [];
  const [code, origin] = [field("c"), address ?? field("h")];
  if (!code || !audience) return undefined;
  const isForHere = origin === globalThis.location?.origin;
  const isSelfSigned = fields.has("f") && origin === `https://${location.host}`;
  return { code, isForHere, audience, isSelfSigned, examples: fields.getAll("try") };
}

/** With the keys of an earlier pairing, that one is replaced and does not linger in `bridge devices`. */
export async function identityFor(invitation: Invitation, earlier: (Identity | undefined)[]): Promise<Identity> {
  const { audience, isForHere, isSelfSigned, examples } = invitation;
  // First, so that a code is neither shown to another bridge nor spent where no socket can be opened.
  if (await audienceHere() !== audience) throw new PairError(isForHere ? "mistyped" : "otherHost");
  const keys = earlier.find((identity) => identity?.audience === audience)?.keys ?? await newKeys();
  const deviceId = base64url(new Uint8Array(await crypto.subtle.digest("SHA-256", await publicKeyOf(keys))));
  return { keys, deviceId, deviceName: deviceName(), audience, isSelfSigned, examples };
}

export async function redeem(code: string, { keys, deviceName }: Identity): Promise<void> {
  const publicKey = base64url(await publicKeyOf(keys));
  const response = await fetch("/phone/pair", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ v: 2, code, publicKey, deviceName, appVersion: APP_VERSION }),
    signal: AbortSignal.timeout(WAIT_MS),
  }).catch(() => undefined);
  const faults: Record<number, PairFault> = { 400: "mistyped", 401: "badCode", 429: "badCode", 409: "full" };
  if (response?.status !== 201) throw new PairError(faults[response?.status ?? 0] ?? whyUnreachable());
}

/** False too if the bridge cannot be reached. */
export function canLogIn(identity: Identity): Promise<boolean> {
  const link = new Link(identity, () => {});
  link.dial();
  return new Promise<boolean>((resolve) =>
    link.status.subscribe((status) => status !== "connecting" && resolve(status === "online"))
  ).finally(() => link.hangUp());
}

async function publicKeyOf({ publicKey }: CryptoKeyPair): Promise<Uint8Array<ArrayBuffer>> {
  return new Uint8Array(await crypto.subtle.exportKey("raw", publicKey));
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
  throw new PairError(!health ? whyUnreachable() : health.enabled ? "noSocket" : "paused");
}
