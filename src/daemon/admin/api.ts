// What the admin commands do, whether or not a bridge is running.
import { existsSync } from "node:fs";
import type { LinkStatus } from "../../host/link.ts";
import type { DshAddress } from "../../host/login.ts";
import type { SourceStatus } from "../../host/source.ts";
import type { TunnelStatus } from "../../net/tunnel/tunnel.ts";
import { Access, type DeviceView } from "../../phone/auth/access.ts";
import type { CodeState, Invitation } from "../../phone/auth/pairing.ts";
import type { Scope } from "../../protocol/frames.ts";
import type { Probe, PushStatus } from "../../push/pusher.ts";
import type { ConnectorStatus } from "../../relay/connector/connector.ts";
import { systemClock } from "../../runtime/clock.ts";
import { ownDataDir } from "../../store/data_dir.ts";
import type { Row } from "../../store/records.ts";
import { Store, storePath } from "../../store/store.ts";
import { callAdmin, NotRunningError } from "./socket.ts";

export type ListedDevice = DeviceView & { online: boolean };

export interface Status {
  running: true;
  version: string;
  pid: number;
  startedAt: number;
  dataDir: string;
  paused: boolean;
  /** The address that pairing advertises. */
  url: string;
  port: number;
  localPort: number;
  audience: string;
  tlsFingerprint: string;
  /** The counts are null while DSH is down. */
  dsh: SourceStatus & LinkStatus & { sessions: number | null; pending: number | null };
  devices: { paired: number; online: number };
  push: PushStatus;
  /** Null without --relay-url. */
  relay: ConnectorStatus | null;
  /** Null without --tunnel. */
  tunnel: TunnelStatus | null;
}

/** For `doctor`: the legs that only the running bridge can try, because it has their logins. */
export interface Trial {
  lanUrl: string;
  publicUrl: string | undefined;
  /** Set if the link to DSH is up, but a call on it fails. */
  dshError: string | undefined;
  relayAnswers: boolean;
  push: Probe[];
}

export interface PushTest {
  deviceId: string;
  deviceName: string;
  sent: boolean;
  /** The provider's answer in plain words. */
  message: string;
}

/** These need only the store. */
export interface AccessAdmin {
  devices(): Promise<ListedDevice[]>;
  revoke(id: string): Promise<DeviceView>;
  setScopes(request: { id: string; scopes: Scope[] }): Promise<DeviceView>;
  setPaused(paused: boolean): Promise<void>;
  /** For a backup. */
  rows(): Promise<Row[]>;
}

export interface Admin extends AccessAdmin {
  status(): Promise<Status>;
  invite(scopes: Scope[]): Promise<Invitation & { warning?: string }>;
  codeState(code: string): Promise<CodeState>;
  attach(address: DshAddress): Promise<Status["dsh"]>;
  pageUrl(): Promise<string>;
  testPush(id: string | undefined): Promise<PushTest[]>;
  tryLinks(): Promise<Trial>;
}

export function accessAdmin(access: Access, isOnline: (deviceId: string) => boolean): AccessAdmin {
  return {
    devices: () => Promise.resolve(access.list().map((device) => ({ ...device, online: isOnline(device.deviceId) }))),
    async revoke(id) {
      // A revocation that could not be written has to be repeatable.
      const device = findDevice(id, access.list({ orRevoked: true }));
      await access.revoke(device.deviceId);
      return device;
    },
    async setScopes({ id, scopes }) {
      const device = findDevice(id, access.list());
      await access.setScopes(device.deviceId, scopes);
      return { ...device, scopes };
    },
    setPaused: (paused) => access.setPaused(paused),
    rows: () => access.rows(),
  };
}

export function findDevice(id: string, devices: DeviceView[]): DeviceView {
  const [device, ...others] = devices.filter(({ deviceId }) => id.trim() && deviceId.startsWith(id.trim()));
  if (!device) throw new Error(`No paired device has the id "${id}". \`bridge devices\` lists them.`);
  if (others.length > 0) throw new Error(`More than one device's id starts with "${id}".`);
  return device;
}

/** The bridge that is running on `dataDir`. */
export function runningAdmin(dataDir: string): Admin {
  const method = <A, R>(name: keyof Admin) => (argument?: A) => callAdmin(dataDir, name, argument) as Promise<R>;
  return {
    status: method("status"),
    invite: method("invite"),
    codeState: method("codeState"),
    attach: method("attach"),
    pageUrl: method("pageUrl"),
    testPush: method("testPush"),
    tryLinks: method("tryLinks"),
    devices: method("devices"),
    revoke: method("revoke"),
    setScopes: method("setScopes"),
    setPaused: method("setPaused"),
    rows: method("rows"),
  };
}

/** Acts on the running bridge, or else on its store: a lost phone can be revoked before the bridge starts again. */
export async function withAccess<T>(dataDir: string, act: (admin: AccessAdmin) => Promise<T>): Promise<T> {
  try {
    return await act(runningAdmin(dataDir));
  } catch (error) {
    if (!(error instanceof NotRunningError) || !existsSync(storePath(dataDir))) throw error;
  }
  using _lock = await ownDataDir(dataDir);
  const store = await Store.open(dataDir);
  try {
    return await act(accessAdmin(await Access.load(store, systemClock), () => false));
  } finally {
    await store.close();
  }
}
