// The login of protocol v2. The bridge sends a challenge, the phone signs it, and the bridge answers with a welcome.
// All fields are DeepPilot's, except for those marked "Our extension".
import { base64url } from "./base64url.ts";
import type { PROTOCOL_VERSION, SCHEDULE_SCOPE, Scope } from "./constants.ts";
import type { Proof } from "./payloads.ts";

export interface Challenge {
  nonce: string;
  audience: string;
  issuedAt: number;
  expiresAt: number;
}

export interface Capabilities {
  historyPaging: boolean;
  replay: boolean;
  approvals: boolean;
  questions: boolean;
  pendingSnapshot: boolean;
  notifyAllCategories: boolean;
  promptDelivery: boolean;
  deviceRevoke: boolean;
  models: boolean;
  sessionManagement: boolean;
  projectSelection: boolean;
  push: boolean;
  widgetPush: boolean;
  /** The requests are understood. `push` says whether anything can be delivered. */
  liveActivityPush: boolean;
  /** Our extension: the bridge can send Web Push notifications to a browser. */
  webPush: boolean;
  sessionInterest: boolean;
  incrementalTail: boolean;
  compressedFrames: boolean;
  binaryFrames: boolean;
  routeHints: boolean;
  promptQueue: boolean;
  sessionFork: boolean;
  sessionRestore: boolean;
  skills: boolean;
  commands: boolean;
  references: boolean;
  /** This connection gets replies as `s2c.session.delta`, and no delta events. */
  assistantStream: boolean;
  goalView: boolean;
  goalManagement: boolean;
  goalNotifications: boolean;
  sessionMarkdown: boolean;
  /** Our extension: it is enough for `schedule.host.list` and `view`, and for `edit` as far as DSH can do it. */
  schedules: boolean;
  schedulesHost: boolean;
  workspaceFiles: boolean;
  /** The `file.*` requests. */
  fileDeliverables: boolean;
  turnChanges: boolean;
  /** Our extension: `git.status` and `git.diff`. */
  git: boolean;
  /** Our extension: `session.toolDetail`, `session.toolOutput` and `session.toolDiff`. */
  toolOutput: boolean;
  /** Our extension: `session.background`, and opening, prompting and cancelling a subagent. */
  backgroundWork: boolean;
  /** Our extension: `job.output` and `job.stop`. */
  jobControl: boolean;
  /** Our extension: `sessions.search` and `sessions.lastReplies`. */
  search: boolean;
  /** Our extension: `session.newOptions`, and our fields in `session.create` and `workspace.create`. */
  newSessionOptions: boolean;
}

/** The addresses at which an app can reach this bridge, whichever one it was paired through. */
export interface RouteHints {
  /** The private IPv4 addresses that the bridge listens on, and its pin. */
  lan?: { urls: string[]; tlsFingerprint: string };
  /**
   * The apps check its certificate against the system's trust store. So it is the address at a relay that the bridge
   * has joined, while that has a valid certificate and no other key answers there. Otherwise it is that of `--tunnel`
   * or `--public-url`, unless that served the bridge's self-signed certificate at the start or the last pairing. A
   * device that has paired through a relay is never given the relay's, since the Android app would drop its pin.
   */
  remote?: { url: string };
}

export interface Welcome {
  protocolVersion: typeof PROTOCOL_VERSION;
  serverVersion: string;
  deviceId: string;
  scopes: (Scope | typeof SCHEDULE_SCOPE)[];
  capabilities: Capabilities;
  cursor: number;
  /** Never after a restart of the bridge: DSH goes unwatched while it is stopped, so no replay could be whole. */
  resumed: boolean;
  /** Our extension, with the capability `webPush`: the `applicationServerKey` to subscribe with, in base64url. */
  webPushKey?: string;
  routes?: RouteHints;
  /** Our extension: what to call this computer among several. */
  computerName?: string;
}

/** The text that a phone signs to log in. */
export function signedText(proof: Omit<Proof, "signature">): string {
  return [
    "deeppilot-auth-v2",
    `device-id:${base64url(proof.deviceId)}`,
    `nonce:${proof.nonce}`,
    `audience:${base64url(proof.audience)}`,
    `issued-at:${proof.issuedAt}`,
    `expires-at:${proof.expiresAt}`,
    `device-name:${base64url(proof.deviceName)}`,
    `app-version:${base64url(proof.appVersion)}`,
    `resume-cursor:${proof.resumeCursor ?? "-"}`,
  ].join("\n");
}
