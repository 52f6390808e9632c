// DeepPilot Bridge Protocol v2: its constants, and the frames that the bridge sends.
import type {
  Command,
  CommandResult,
  DirectoryListing,
  ModelSelection,
  Permissions,
  SessionModels,
  Skill,
} from "../host/schemas.ts";
import type {
  ApprovalOutcome,
  LiveEvent,
  Message,
  Notice,
  PendingApproval,
  PendingQuestion,
  Queue,
  SessionSummary,
  WorkspaceView,
} from "./objects.ts";

export const PROTOCOL_VERSION = 2;

/** Older iOS builds fail on any other value. */
export const SCOPES = [
  "sessions.read",
  "prompt.send",
  "sessions.manage",
  "interactions.respond",
  "notifications.register",
] as const;
export type Scope = typeof SCOPES[number];

/** Older iOS builds drop the socket on a larger frame, and then loop. */
export const MAX_FRAME_BYTES = 1024 * 1024;

/** The first byte of a binary frame. */
export const BINARY_FORMAT = { body: 1, deflated: 2 } as const;

/** The apps stop reconnecting after 4401 and 4500, so those are only for a bad key or version. */
export const CLOSE = {
  stopping: [1001, "server stopping"],
  internal: [1011, "internal error"],
  paused: [1013, "connections are paused"],
  accessChanged: [1012, "scopes changed"],
  crowded: [1013, "too many connections"],
  slow: [1013, "too slow to read"],
  badProof: [4401, "authentication failed"],
  revoked: [4401, "device revoked"],
  late: [4402, "authentication timed out"],
  version: [4500, "unsupported protocol version"],
} as const;
export type CloseCause = keyof typeof CLOSE;

export type ErrorCode =
  | "E_AUTH"
  | "E_FORBIDDEN"
  | "E_PROTOCOL"
  | "E_NOT_FOUND"
  | "E_BUSY"
  | "E_UNSUPPORTED"
  | "E_TOO_LARGE"
  | "E_STEER_UNAVAILABLE"
  | "E_INTERNAL";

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
}

export interface RouteHints {
  lan?: { urls: string[]; tlsFingerprint: string };
  /** The apps check its certificate against the system's trust store. */
  remote?: { url: string };
}

export interface Tail {
  sessionId: string;
  messages: Message[];
  oldestSeq: number;
  hasMore: boolean;
  /** `messages` then holds only the rows that changed after `sinceSeq`. */
  incremental?: true;
  sinceSeq?: number;
}

export interface Receipt {
  clientSendId: string;
  status: "accepted" | "rejected" | "unknown" | "notFound" | "expired";
  userSeq?: number | undefined;
  code?: string | undefined;
  message?: string;
}

/** In a binary frame the bytes follow the envelope. Otherwise they are in `data`, as base64. */
interface Chunk {
  index: number;
  data?: string;
}

/** Frames that carry `seq`. */
export interface Pushes {
  "s2c.sessions.delta": {
    upserted: SessionSummary[];
    removedIds: string[];
    /** If it has changed: all the archived sessions that run or wait for an answer. */
    archivedActive?: SessionSummary[];
    /** The bridge has lost DSH. A resync follows when it is back. */
    dataPlane?: false;
  };
  "s2c.session.event": { sessionId: string } & LiveEvent;
  "s2c.session.queue": Queue;
  "s2c.skills.changed": { sessionId: string | undefined };
  "s2c.commands.changed": { sessionId: string | undefined };
  "s2c.pending.approval": PendingApproval;
  "s2c.pending.question": PendingQuestion;
  "s2c.pending.cleared": { requestId: string };
  "s2c.notify": Notice & { hostAudience: string };
}

/** Frames that belong to one connection. A reply repeats its request's `id`. */
export interface Replies {
  "s2c.auth.challenge": Challenge;
  "s2c.welcome": {
    protocolVersion: typeof PROTOCOL_VERSION;
    serverVersion: string;
    deviceId: string;
    scopes: Scope[];
    capabilities: Capabilities;
    cursor: number;
    resumed: boolean;
    /** With the capability `webPush`: the `applicationServerKey` to subscribe with, in base64url. */
    webPushKey?: string;
    routes?: RouteHints;
  };
  "s2c.resume.done": Record<string, never>;
  "s2c.resync": { reason: "gap" };
  "s2c.pong": { serverTime: number };
  "s2c.error": { code: ErrorCode; message: string };
  "s2c.ack":
    | Record<string, never>
    | Receipt
    | { userSeq: number }
    | { sessionId: string }
    | { sessionId: string; itemId: string }
    | { mediaType: string; data: string }
    | { sessionId?: string; fileName?: string; mediaType?: string; chunks: number; bytes: number }
    | { enabled: boolean }
    | { revoked: true };
  "s2c.sessions.snapshot": { full: true; sessions: SessionSummary[]; archivedActive?: SessionSummary[] };
  "s2c.sessions.archived.snapshot": { sessions: (SessionSummary & { archived: true })[] };
  "s2c.session.tail": Tail;
  "s2c.session.queue": Queue;
  "s2c.session.attachment.chunk": Chunk;
  "s2c.session.export.chunk": Chunk;
  "s2c.history.page": { sessionId: string; messages: Message[]; hasMore: boolean };
  "s2c.session.models": { sessionId: string } & SessionModels;
  "s2c.session.modelSelected": { sessionId: string; selected: ModelSelection };
  "s2c.session.renamed": { sessionId: string; title: string };
  "s2c.session.archived": { sessionId: string };
  "s2c.session.unarchived": { sessionId: string };
  "s2c.session.forked": {
    clientRequestId: string;
    sourceSessionId: string;
    sessionId: string;
    atSeq?: number | undefined;
    replayed?: true;
  };
  "s2c.session.skills": { sessionId: string; skills: Skill[] };
  "s2c.session.commands": { sessionId: string; commands: Command[]; permissions: boolean; export: boolean };
  "s2c.session.commandResult": { sessionId: string } & CommandResult;
  "s2c.session.permissions": { sessionId: string } & Permissions;
  "s2c.workspaces.snapshot": { workspaces: WorkspaceView[] };
  "s2c.workspace.created": { workspace: WorkspaceView; created: boolean };
  "s2c.directory.listing": DirectoryListing;
  "s2c.directory.picked": { path: string | null };
  "s2c.approval.outcome": { requestId: string; outcome: ApprovalOutcome };
  "s2c.pending.snapshot": { approvals: PendingApproval[]; questions: PendingQuestion[] };
}
