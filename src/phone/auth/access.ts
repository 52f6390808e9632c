import { type Scope, SCOPES } from "../../protocol/constants.ts";
import type { TokenKind } from "../../push/provider.ts";
import { base64url, sha256 } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import type { AppleToken, PushToken, Row, Stored, WebToken } from "../../store/records.ts";
import type { Store, Write } from "../../store/store.ts";

export const MAX_DEVICES = 64;
/** Revoked devices are remembered only so that they can be told why they are refused. */
const MAX_REVOKED = 64;

type Device = Stored<"device">;

export interface DeviceView {
  deviceId: string;
  deviceName: string;
  appVersion: string;
  scopes: Scope[];
  pairedAt: number;
  lastSeenAt: number | null;
  /** The environment of each token that it has registered. */
  push: Record<TokenKind, PushToken["environment"] | null>;
}

interface Introduction {
  deviceName: string;
  appVersion: string;
}

export type AccessChange = { cause: "paused" } | { cause: "resumed" } | {
  cause: "revoked" | "accessChanged";
  deviceId: string;
};

export function knownScopes(scopes: readonly string[]): Scope[] {
  return SCOPES.filter((scope) => scopes.includes(scope));
}

/**
 * Who may connect: the paired devices and the pause switch. A change holds at once and is then written, so
 * that a failing disk cannot keep a lost phone connected. What could not be written goes with the next write.
 */
export class Access {
  onChange: (change: AccessChange) => void = () => {};
  readonly #store: Store;
  readonly #clock: Clock;
  readonly #devices: Map<string, Device>;
  readonly #unsaved = new Set<string>();
  /** Some of what is unsaved changes who may connect. */
  #isCritical = false;
  #paused: boolean;

  private constructor(store: Store, clock: Clock, state: { devices: Map<string, Device>; paused: boolean }) {
    this.#store = store;
    this.#clock = clock;
    this.#devices = state.devices;
    this.#paused = state.paused;
  }

  static async load(store: Store, clock: Clock): Promise<Access> {
    return new Access(store, clock, {
      devices: await store.list("device"),
      paused: await store.get("paused") ?? false,
    });
  }

  get paused(): boolean {
    return this.#paused;
  }

  async setPaused(paused: boolean): Promise<void> {
    this.#paused = paused;
    this.#isCritical = true;
    this.onChange(paused ? { cause: "paused" } : { cause: "resumed" });
    await this.save();
  }

  /** Finds a revoked device too. */
  get(deviceId: string): Device | undefined {
    return this.#devices.get(deviceId);
  }

  /** The paired devices, oldest first. */
  list({ orRevoked = false } = {}): DeviceView[] {
    const paired = [...this.#devices].filter(([, { revokedAt }]) => orRevoked || revokedAt === undefined);
    return paired.map(([id, device]) => viewOf(id, device)).sort((a, b) => a.pairedAt - b.pairedAt);
  }

  /** Undefined if the registry is full. Pairing a key again replaces its record, but for its push tokens. */
  async add(publicKey: Uint8Array, who: Introduction, scopes: Scope[]): Promise<DeviceView | undefined> {
    const deviceId = sha256(publicKey);
    if (this.list().filter((other) => other.deviceId !== deviceId).length >= MAX_DEVICES) return undefined;
    const before = this.#devices.get(deviceId);
    const pairedAt = this.#clock.now();
    const device = { publicKey: base64url(publicKey), ...tidy(who), scopes, pairedAt, tokens: before?.tokens };
    try {
      await this.#put(deviceId, device, "accessChanged");
    } catch (error) {
      // What an admin has decided meanwhile stands.
      const now = this.#devices.get(deviceId);
      if (now?.scopes !== scopes || now.revokedAt !== undefined) throw error;
      if (before) this.#devices.set(deviceId, before);
      else this.#devices.delete(deviceId);
      this.onChange({ cause: "accessChanged", deviceId });
      throw error;
    }
    return viewOf(deviceId, device);
  }

  /** With `confirm`, the device's sockets stay open until the change is written and that has been called. */
  async revoke(deviceId: string, confirm?: () => void): Promise<void> {
    const revoked = [...this.#devices].filter(([id, { revokedAt }]) => revokedAt !== undefined && id !== deviceId);
    const forgotten = revoked.sort(([, a], [, b]) => (b.revokedAt ?? 0) - (a.revokedAt ?? 0)).slice(MAX_REVOKED - 1);
    for (const [id] of forgotten) {
      this.#devices.delete(id);
      this.#unsaved.add(id);
    }
    const fields = { revokedAt: this.#clock.now(), tokens: undefined };
    if (!confirm) return await this.#update(deviceId, fields, "revoked");
    this.#isCritical = true;
    await this.#update(deviceId, fields).then(confirm).finally(() => this.onChange({ cause: "revoked", deviceId }));
  }

  setScopes(deviceId: string, scopes: Scope[]): Promise<void> {
    return this.#update(deviceId, { scopes }, "accessChanged");
  }

  markSeen(deviceId: string, who?: Introduction): Promise<void> {
    return this.#update(deviceId, { ...who && tidy(who), lastSeenAt: this.#clock.now() });
  }

  /** A token names one installation of the app, so a device that had it before is an earlier pairing of that one. */
  register(
    deviceId: string,
    kind: TokenKind,
    token: Omit<AppleToken, "registeredAt"> | Omit<WebToken, "registeredAt">,
  ): Promise<void> {
    for (const [otherId, other] of this.#devices) {
      for (const held of ["alert", "widget"] as const) {
        if (otherId === deviceId || other.tokens?.[held]?.token !== token.token) continue;
        delete other.tokens[held];
        this.#unsaved.add(otherId);
      }
    }
    return this.#setToken(deviceId, kind, { ...token, registeredAt: this.#clock.now() });
  }

  forgetToken(deviceId: string, kind: TokenKind): Promise<void> {
    return this.#setToken(deviceId, kind, undefined);
  }

  async save(): Promise<void> {
    const [ids, isCritical] = [[...this.#unsaved], this.#isCritical];
    this.#unsaved.clear();
    this.#isCritical = false;
    const devices = ids.map((id): Write => ({ kind: "device", id, value: this.#devices.get(id) }));
    try {
      await this.#store.commit({ kind: "paused", value: this.#paused, isCritical }, ...devices);
    } catch (error) {
      for (const id of ids) this.#unsaved.add(id);
      this.#isCritical ||= isCritical;
      throw new Error(`${messageOf(error)}. A restart may undo this change.`);
    }
  }

  /** The whole store, with what has not been written yet. */
  async rows(): Promise<Row[]> {
    if (this.#isCritical) await this.save();
    return await this.#store.rows();
  }

  #setToken(deviceId: string, kind: TokenKind, token: PushToken | undefined): Promise<void> {
    return this.#update(deviceId, { tokens: { ...this.#devices.get(deviceId)?.tokens, [kind]: token } });
  }

  async #update(deviceId: string, fields: Partial<Device>, cause?: "revoked" | "accessChanged"): Promise<void> {
    const device = this.#devices.get(deviceId);
    if (device) await this.#put(deviceId, { ...device, ...fields }, cause);
  }

  #put(deviceId: string, device: Device, cause?: "revoked" | "accessChanged"): Promise<void> {
    this.#devices.set(deviceId, device);
    this.#unsaved.add(deviceId);
    this.#isCritical ||= cause !== undefined;
    const written = this.save();
    if (cause) this.onChange({ cause, deviceId });
    return written;
  }
}

function tidy({ deviceName, appVersion }: Introduction) {
  return { name: oneLine(deviceName, 64) || "Unnamed device", appVersion: oneLine(appVersion, 32) };
}

function viewOf(deviceId: string, { name, appVersion, scopes, pairedAt, lastSeenAt, tokens }: Device): DeviceView {
  return {
    deviceId,
    deviceName: name,
    appVersion,
    scopes: knownScopes(scopes),
    pairedAt,
    lastSeenAt: lastSeenAt ?? null,
    push: { alert: tokens?.alert?.environment ?? null, widget: tokens?.widget?.environment ?? null },
  };
}
