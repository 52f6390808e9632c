// The methods that commands such as `bridge status` and `bridge pair` call on a bridge, and what they return.
import type { LinkStatus } from "../../host/link.ts";
import type { DshAddress } from "../../host/login.ts";
import type { SourceStatus } from "../../host/source.ts";
import type { TunnelStatus } from "../../net/tunnel/tunnel.ts";
import type { DeviceView } from "../../phone/auth/access.ts";
import type { CodeState, Invitation } from "../../phone/auth/pairing.ts";
import type { Scope } from "../../protocol/constants.ts";
import type { SessionSummary } from "../../protocol/objects.ts";
import type { Probe, PushStatus } from "../../push/pusher.ts";
import type { ConnectorStatus } from "../../relay/connector/connector.ts";
import type { ReachStatus } from "../../relay/reach/relayed_address.ts";
import type { Join } from "../../relay/reach/wire.ts";
import type { Problem } from "../../runtime/problem.ts";
import type { Row } from "../../store/records.ts";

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
  /** Null unless the bridge has joined a relay. */
  reach: ReachStatus | null;
  /** Null while DSH is down. A bridge of an earlier release sends neither this nor `stores`. */
  activity?: Activity | null;
  stores?: {
    /** In sends. */
    journal: DeviceFill;
    /** In bytes of Allows. A bridge of an earlier release does not send it. */
    audit?: DeviceFill | null;
    devices: Fill;
    disk: Fill | null;
  };
}

export interface Activity {
  /** The sessions that have a turn, a job or a subagent at work. */
  running: {
    sessionId: string;
    title: string;
    inTurn: boolean;
    /** The one that is running, on one line. */
    toolCall: string | null;
    jobs: number;
    subagents: number;
  }[];
  /** Oldest first. */
  waiting: { requestId: string; sessionId: string; title: string; kind: "approval" | "question"; summary: string }[];
}

export interface Fill {
  used: number;
  limit: number;
  fillingUp: boolean;
}

/** Of a store in which each device has its own room: the device that has used most, if any has. */
export interface DeviceFill extends Fill {
  deviceId: string | null;
}

/** For `join` and `doctor`: the state of the address at the relay, with its problem in parts. */
export interface ReachReport {
  status: ReachStatus;
  /** An app that pins the key can pair there. */
  isUsable: boolean;
  problem: Problem | undefined;
  termsUrl?: string | undefined;
  accountUrl?: string | undefined;
}

/** For `doctor`: the results of the checks that only the running bridge can make, because it holds the logins. */
interface LinkChecks {
  lanUrl: string;
  publicUrl: string | undefined;
  /** Set if the link to DSH is up, but a call on it fails. */
  dshError: string | undefined;
  relayAnswers: boolean;
  push: Probe[];
  /** After a fresh visit to the address. */
  reach: ReachReport | null;
  relayLacksCertificate: boolean;
}

export interface PushTest {
  deviceId: string;
  deviceName: string;
  sent: boolean;
  /** The provider's answer in plain words. */
  message: string;
}

/** The methods that need only the store, and so also work while no bridge runs. */
export interface AccessAdmin {
  devices(): Promise<ListedDevice[]>;
  revoke(id: string): Promise<DeviceView>;
  setScopes(request: { id: string; scopes: Scope[] }): Promise<DeviceView>;
  setPaused(paused: boolean): Promise<void>;
  join(join: Join): Promise<void>;
  /** Returns the relay that was left, if any. */
  leave(): Promise<string | null>;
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
  tryLinks(): Promise<LinkChecks>;
  reach(): Promise<ReachReport | null>;
  sessions(): Promise<SessionSummary[]>;
  /** Only asks. The bridge may be gone before it has answered. */
  stop(): Promise<void>;
}
