// Issues the single-use codes with which a phone pairs, and redeems a code by registering the phone's key. Codes live
// in memory only, so a restart voids them.
import { PROTOCOL_VERSION, type Scope } from "../../protocol/constants.ts";
import type { PairRequest } from "../../protocol/payloads.ts";
import { randomToken, sha256 } from "../../runtime/bytes.ts";
import { type Clock, MINUTE } from "../../runtime/clock.ts";
import { setNewest } from "../../runtime/maps.ts";
import type { Via } from "../../store/audit/entry.ts";
import { type Access, type DeviceView, knownScopes } from "./access.ts";

const CODE_LIFETIME_MS = 5 * MINUTE;
/** A further code replaces the oldest. */
const MAX_CODES = 128;

/** The spec's pairing object, with the pin and the link that today's apps read. */
export interface Invitation {
  v: typeof PROTOCOL_VERSION;
  type: "deeppilot-pairing";
  host: string;
  code: string;
  expiresAt: number;
  audience: string;
  tlsFingerprint?: string;
  link: string;
  /** Opens the web app. The code is in the fragment, which a browser sends to no server. */
  webUrl: string;
}

export interface Destination {
  host: string;
  audience: string;
  /** Unset if the address is served with a public certificate. */
  tlsFingerprint: string | undefined;
  /** The address is at a relay. It serves the pinned key, with a certificate that is meant for browsers too. */
  isRelayed?: boolean;
}

interface Code {
  /** Set if the link has an address at a relay. */
  relayedUrl: string | undefined;
  expiresAt: number;
  scopes: Scope[];
  tlsFingerprint: string | undefined;
  spent: boolean;
  device?: DeviceView;
}

type Redemption =
  | { status: "paired"; device: DeviceView; tlsFingerprint: string | undefined }
  | { status: "bad-code" | "full" };

export type CodeState = { state: "waiting" | "expired" } | { state: "paired"; device: DeviceView };

export class Pairing {
  readonly #access: Access;
  readonly #clock: Clock;
  /** By the code's hash, so that the time a lookup takes says nothing about a code. */
  readonly #codes = new Map<string, Code>();

  constructor(access: Access, clock: Clock) {
    this.#access = access;
    this.#clock = clock;
  }

  /** The device will get the scopes that it asks for, within `scopes`. */
  invite({ host, audience, tlsFingerprint, isRelayed }: Destination, scopes: Scope[]): Invitation {
    const code = randomToken(24);
    const expiresAt = this.#clock.now() + CODE_LIFETIME_MS;
    const relayedUrl = isRelayed ? host : undefined;
    setNewest(this.#codes, sha256(code), { relayedUrl, expiresAt, scopes, tlsFingerprint, spent: false }, MAX_CODES);
    const fields = { c: code, ...tlsFingerprint && { f: tlsFingerprint }, a: audience };
    return {
      v: PROTOCOL_VERSION,
      type: "deeppilot-pairing",
      host,
      code,
      expiresAt,
      audience,
      ...tlsFingerprint && { tlsFingerprint },
      link: `deeppilot://pair?${new URLSearchParams({ h: host, ...fields, e: String(expiresAt) })}`,
      // The web app takes a pin to mean that the certificate is self-signed.
      webUrl: `${host}/#pair?${new URLSearchParams(isRelayed ? { c: code, a: audience } : fields)}`,
    };
  }

  get hasOpenCode(): boolean {
    return this.#codes.values().some((code) => this.#isOpen(code));
  }

  /**
   * Only a pairing that succeeds uses the code up. `at` is the address that the request was sent to, and `from` the
   * origin of the page that sent it, if that is not the bridge's own.
   */
  async redeem(
    request: PairRequest,
    publicKey: Uint8Array,
    { at, from, via }: { at: string; from: string | undefined; via: Via },
  ): Promise<Redemption> {
    const code = this.#codes.get(sha256(request.code));
    if (!code || !this.#isOpen(code)) return { status: "bad-code" };
    code.spent = true;
    try {
      const scopes = knownScopes(request.scopes ?? code.scopes).filter((scope) => code.scopes.includes(scope));
      const grant = { scopes, pairedAtRelay: code.relayedUrl === at, ...from !== undefined && { origin: from } };
      const device = await this.#access.add(publicKey, { ...request, via }, grant);
      if (!device) return { status: "full" };
      code.device = device;
      return { status: "paired", device, tlsFingerprint: code.tlsFingerprint };
    } finally {
      code.spent = code.device !== undefined;
    }
  }

  stateOf(text: string): CodeState {
    const code = this.#codes.get(sha256(text));
    if (code?.device) return { state: "paired", device: code.device };
    return { state: code && (code.spent || this.#clock.now() < code.expiresAt) ? "waiting" : "expired" };
  }

  #isOpen({ spent, expiresAt }: Code): boolean {
    return !spent && this.#clock.now() < expiresAt;
  }
}
