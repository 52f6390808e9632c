// Who may connect: the registry of paired devices, with their scopes and push tokens, and the pause switch. A change
// takes effect in memory first and is then written, so that a failing disk cannot keep a lost phone connected. What
// could not be written is tried again until it is. Each change to who may connect is recorded in the audit.
import { type Scope, SCOPES } from "../../protocol/constants.ts";
import type { TokenKind } from "../../push/provider.ts";
import { base64url, sha256 } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { Retry } from "../../runtime/retry.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { oneLine } from "../../runtime/text.ts";
import type { Audit, OpenEntry } from "../../store/audit/audit.ts";
import type { AccessAction, Via } from "../../store/audit/entry.ts";
import { NotStoredError } from "../../store/not_stored.ts";
import type {
  ActivityToken,
  AppleToken,
  PushPreferences,
  PushToken,
  Row,
  Stored,
  WebToken,
} from "../../store/records.ts";
import type { Store, Write } from "../../store/store.ts";

export const MAX_DEVICES = 64;
/** Revoked devices are remembered only so that they can be told why they are refused. */
const MAX_REVOKED = 64;
/** Past this, the outcome of the oldest stays unknown. */
const MAX_UNSAVED_ENTRIES = 256;
const OWNER: Via = { route: "owner" };

type Device = Stored<"device">;
type NewToken = Omit<AppleToken, "registeredAt"> | Omit<ActivityToken, "registeredAt"> | Omit<WebToken, "registeredAt">;

export interface DeviceView {
  deviceId: string;
  deviceName: string;
  appVersion: string;
  scopes: Scope[];
  pairedAt: number;
  lastSeenAt: number | null;
  /** Set if it was paired from a web app at another origin than the bridge's own. */
  origin?: string;
  /** The environment of each lasting token that it has registered. */
  push: Record<"alert" | "widget", PushToken["environment"] | null>;
}

interface DeviceInfo {
  deviceName: string;
  appVersion: string;
}

interface Parts {
  store: Store;
  audit: Audit;
  clock: Clock;
  log: Log;
}

export type AccessChange =
  | { cause: "paused" }
  | { cause: "resumed" }
  /** A device that was not paired before is now, and that is stored. */
  | { cause: "paired"; device: DeviceView }
  | { cause: "revoked" | "accessChanged"; deviceId: string };

export function knownScopes(scopes: readonly string[]): Scope[] {
  return SCOPES.filter((scope) => scopes.includes(scope));
}

export class Access {
  onChange: (change: AccessChange) => void = () => {};
  readonly #store: Store;
  readonly #audit: Audit;
  readonly #clock: Clock;
  readonly #retry: Retry;
  readonly #devices: Map<string, Device>;
  readonly #unsaved = new Set<string>();
  /** The audit entries of the unsaved changes. A restart would undo those, so they are done only once stored. */
  readonly #unsavedEntries: OpenEntry[] = [];
  /** Some of what is unsaved changes who may connect. */
  #isCritical = false;
  /** What a write has taken counts as unsaved again only once that write has failed. */
  readonly #writes = new SerialQueue();
  /** The write that waits for the one before it. All changes until it starts share it, so that none pile up. */
  #nextWrite: Promise<void> | undefined;
  #paused: boolean;

  private constructor({ store, audit, clock, log }: Parts, state: { devices: Map<string, Device>; paused: boolean }) {
    this.#store = store;
    this.#audit = audit;
    this.#retry = new Retry(clock, async () => {
      const wasCritical = this.#isCritical;
      await this.#save();
      if (wasCritical) log.info("The changes to who may connect are stored now");
    });
    this.#clock = clock;
    this.#devices = state.devices;
    this.#paused = state.paused;
  }

  static async load(parts: Parts): Promise<Access> {
    return new Access(parts, {
      devices: await parts.store.list("device"),
      paused: await parts.store.get("paused") ?? false,
    });
  }

  get paused(): boolean {
    return this.#paused;
  }

  async setPaused(paused: boolean): Promise<void> {
    await this.#change(paused ? "pause" : "resume", { via: OWNER }, () => {
      this.#paused = paused;
      this.onChange(paused ? { cause: "paused" } : { cause: "resumed" });
      return this.#save();
    });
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

  /** Undefined if the registry is full. Pairing a key again replaces its record, but keeps its push tokens. */
  async add(
    publicKey: Uint8Array,
    who: DeviceInfo & { via: Via },
    grant: Pick<Device, "scopes" | "pairedAtRelay" | "origin">,
  ): Promise<DeviceView | undefined> {
    const deviceId = sha256(publicKey);
    if (this.list().filter((other) => other.deviceId !== deviceId).length >= MAX_DEVICES) return undefined;
    const before = this.#devices.get(deviceId);
    const pairedAt = this.#clock.now();
    const device = { publicKey: base64url(publicKey), ...sanitize(who), ...grant, pairedAt, tokens: before?.tokens };
    const entry = this.#audit.begin(
      { ...who.via, deviceId, deviceName: device.name },
      { kind: "access", action: "pair", scopes: grant.scopes, detail: grant.origin },
    );
    try {
      await Promise.all([this.#put(deviceId, device, "accessChanged"), entry.synced]);
    } catch (error) {
      entry.settle("refused");
      // The write failed, so undo the pairing, unless an admin has revoked the device or changed its scopes meanwhile.
      const now = this.#devices.get(deviceId);
      if (now?.scopes !== grant.scopes || now.revokedAt !== undefined) throw error;
      // The undoing is written too, since a write that waited behind the failed one has taken the pairing.
      this.#put(deviceId, before, "accessChanged").catch(() => {});
      throw error;
    }
    entry.settle("done");
    const view = viewOf(deviceId, device);
    if (!before || before.revokedAt !== undefined) this.onChange({ cause: "paired", device: view });
    return view;
  }

  /**
   * `self` is for a device that revokes itself. Its `confirm` is called once the revocation is on disk, and the device's
   * sockets stay open until then, so that it can be answered.
   */
  async revoke(deviceId: string, self?: { via: Via; confirm(): void }): Promise<void> {
    const revoked = [...this.#devices].filter(([id, { revokedAt }]) => revokedAt !== undefined && id !== deviceId);
    const forgotten = revoked.sort(([, a], [, b]) => (b.revokedAt ?? 0) - (a.revokedAt ?? 0)).slice(MAX_REVOKED - 1);
    for (const [id] of forgotten) {
      this.#devices.delete(id);
      this.#unsaved.add(id);
    }
    const fields = { revokedAt: this.#clock.now(), tokens: undefined };
    if (!self) {
      return await this.#change("revoke", { via: OWNER, deviceId }, () => this.#update(deviceId, fields, "revoked"));
    }
    await this.#change("revoke", { via: self.via, deviceId }, () => this.#update(deviceId, fields))
      .then(self.confirm).finally(() => this.onChange({ cause: "revoked", deviceId }));
  }

  setScopes(deviceId: string, scopes: Scope[]): Promise<void> {
    const apply = () => this.#update(deviceId, { scopes }, "accessChanged");
    return this.#change("scopes", { via: OWNER, deviceId, scopes }, apply);
  }

  markSeen(deviceId: string, who?: DeviceInfo): Promise<void> {
    return this.#update(deviceId, { ...who && sanitize(who), lastSeenAt: this.#clock.now() });
  }

  /**
   * Stores a push token. A token identifies one installation of the app, so another device that has it is an earlier
   * pairing of the same installation, and loses it.
   */
  register(deviceId: string, kind: TokenKind, token: NewToken): Promise<void> {
    for (const [otherId, other] of this.#devices) {
      for (const held of ["alert", "widget", "liveActivity"] as const) {
        if (otherId === deviceId || other.tokens?.[held]?.token !== token.token) continue;
        delete other.tokens[held];
        this.#unsaved.add(otherId);
      }
    }
    return this.#setToken(deviceId, kind, { ...token, registeredAt: this.#clock.now() });
  }

  /** They belong to the device, and so outlast its token. */
  setPushPreferences(deviceId: string, pushPreferences: PushPreferences): Promise<void> {
    return this.#update(deviceId, { pushPreferences });
  }

  forgetToken(deviceId: string, kind: TokenKind): Promise<void> {
    return this.#setToken(deviceId, kind, undefined);
  }

  /** Makes a last attempt at what is unsaved. */
  async close(): Promise<void> {
    this.#retry.stop();
    await this.#writes.settled();
    if (this.#isCritical || this.#unsaved.size > 0) await this.#save();
  }

  /** The rows of the whole store. Any unsaved change to who may connect is written first. */
  async rows(): Promise<Row[]> {
    await this.#writes.settled();
    if (this.#isCritical) await this.#save();
    return await this.#store.rows();
  }

  /** Makes a change that no failing disk may stop. `apply` makes it in memory, and saves. */
  async #change(
    action: AccessAction,
    { via, deviceId, scopes }: { via: Via; deviceId?: string; scopes?: Scope[] },
    apply: () => Promise<void>,
  ): Promise<void> {
    const actor = { ...via, deviceId, deviceName: this.#devices.get(deviceId ?? "")?.name };
    const entry = this.#audit.begin(actor, { kind: "access", action, scopes, isNeverBlocked: true });
    if (this.#unsavedEntries.push(entry) > MAX_UNSAVED_ENTRIES) this.#unsavedEntries.shift();
    this.#isCritical = true;
    await apply().catch((error) => Promise.reject(new NotStoredError(error)));
    await entry.synced;
  }

  #save(): Promise<void> {
    return this.#nextWrite ??= this.#writes.run(() => {
      this.#nextWrite = undefined;
      return this.#writeUnsaved();
    });
  }

  async #writeUnsaved(): Promise<void> {
    const [ids, entries, isCritical] = [[...this.#unsaved], this.#unsavedEntries.splice(0), this.#isCritical];
    this.#unsaved.clear();
    this.#isCritical = false;
    const devices = ids.map((id): Write => ({ kind: "device", id, value: this.#devices.get(id) }));
    try {
      await this.#store.commit({ kind: "paused", value: this.#paused, isCritical }, ...devices);
    } catch (error) {
      for (const id of ids) this.#unsaved.add(id);
      this.#isCritical ||= isCritical;
      this.#unsavedEntries.unshift(...entries);
      this.#retry.schedule();
      throw error;
    }
    for (const entry of entries) entry.settle("done");
  }

  #setToken(deviceId: string, kind: TokenKind, token: PushToken | undefined): Promise<void> {
    return this.#update(deviceId, { tokens: { ...this.#devices.get(deviceId)?.tokens, [kind]: token } });
  }

  async #update(deviceId: string, fields: Partial<Device>, cause?: "revoked" | "accessChanged"): Promise<void> {
    const device = this.#devices.get(deviceId);
    if (device) await this.#put(deviceId, { ...device, ...fields }, cause);
  }

  #put(deviceId: string, device: Device | undefined, cause?: "revoked" | "accessChanged"): Promise<void> {
    if (device) this.#devices.set(deviceId, device);
    else this.#devices.delete(deviceId);
    this.#unsaved.add(deviceId);
    this.#isCritical ||= cause !== undefined;
    const written = this.#save();
    if (cause) this.onChange({ cause, deviceId });
    return written;
  }
}

function sanitize({ deviceName, appVersion }: DeviceInfo) {
  return { name: oneLine(deviceName, 64) || "Unnamed device", appVersion: oneLine(appVersion, 32) };
}

function viewOf(deviceId: string, device: Device): DeviceView {
  const { name, appVersion, scopes, pairedAt, lastSeenAt, origin, tokens } = device;
  return {
    deviceId,
    deviceName: name,
    appVersion,
    scopes: knownScopes(scopes),
    pairedAt,
    lastSeenAt: lastSeenAt ?? null,
    ...origin !== undefined && { origin },
    push: { alert: tokens?.alert?.environment ?? null, widget: tokens?.widget?.environment ?? null },
  };
}
