// One connection of a phone after its login: who it is, what it may do, and the parts that send to it.
import { PROTOCOL_VERSION, SCHEDULE_SCOPE, type Scope, SCOPES } from "../../protocol/constants.ts";
import type { Capabilities, Welcome } from "../../protocol/login.ts";
import { SerialQueue } from "../../runtime/serial_queue.ts";
import { VERSION } from "../../runtime/version.ts";
import type { Actor, Via } from "../../store/audit/entry.ts";
import type { Login } from "../auth/handshake.ts";
import { ProtocolError } from "../errors.ts";
import type { EventSink, Subscriber } from "../events/subscriber.ts";
import type { Services } from "../services.ts";
import type { FrameSender } from "./frame_sender.ts";
import type { FrameSocket } from "./frame_socket.ts";
import { type KnownApp, readsStreams } from "./known_apps.ts";

/** The capabilities that do not depend on DSH or on how push is set up. */
const OWN_CAPABILITIES = {
  historyPaging: true,
  replay: true,
  approvals: true,
  questions: true,
  pendingSnapshot: true,
  notifyAllCategories: true,
  promptDelivery: true,
  deviceRevoke: true,
  sessionInterest: true,
  incrementalTail: true,
  compressedFrames: true,
  binaryFrames: true,
  routeHints: true,
  toolOutput: true,
  liveActivityPush: true,
  goalView: true,
  goalNotifications: true,
  sessionMarkdown: true,
  backgroundWork: true,
  search: true,
  newSessionOptions: true,
};

/** The constructor sends the welcome, and the events that the phone has missed. */
export class PhoneConnection {
  readonly deviceId: string;
  readonly via: Via;
  /** Names the connection without keeping it in memory. */
  readonly id = Symbol();
  readonly frames: FrameSocket;
  readonly sender: FrameSender;
  /** Undefined for a home-screen widget, which gets no event frames. */
  readonly subscriber: Subscriber | undefined;
  /** The proof had `watchSessions` or `acceptEncoding`, so the app is newer than the base protocol. */
  readonly usesExtensions: boolean;
  /** It is one of the DeepPilot apps. */
  readonly isKnownApp: boolean;
  /** The app is taken to know of prompt queues. Only then is it sent an empty queue after a tail. */
  supportsPromptQueue: boolean;
  readonly #scopes: Scope[];
  readonly #readsStreams: boolean;
  readonly #services: Services;
  readonly #transfers = new SerialQueue();

  constructor(frames: FrameSocket, login: Login & { app: KnownApp | undefined; via: Via }, services: Services) {
    const { proof, scopes, id, roundTripMs, app } = login;
    const { deviceId, resumeCursor, watchSessions, acceptEncoding } = proof;
    const { hub, pusher, routes, access, computerName } = services;
    const isWidget = proof.clientRole === "widget";
    this.deviceId = deviceId;
    this.via = login.via;
    this.frames = frames;
    this.sender = frames.markAuthenticated({ roundTripMs, deflates: acceptEncoding?.includes("deflate-raw") ?? false });
    this.supportsPromptQueue = this.usesExtensions = !!(watchSessions ?? acceptEncoding);
    this.isKnownApp = app !== undefined;
    this.#readsStreams = !isWidget && readsStreams(proof, app);
    this.#scopes = scopes;
    this.#services = services;

    const welcome = (resumed: boolean) => {
      const versions = { protocolVersion: PROTOCOL_VERSION, serverVersion: VERSION } as const;
      const capabilities = this.#capabilities();
      const extras = {
        ...pusher && { webPushKey: pusher.webPush.publicKey },
        ...!isWidget && { computerName, routes: routes(access.get(deviceId)?.pairedAtRelay ?? false) },
      };
      frames.send(
        "s2c.welcome",
        { ...versions, deviceId, scopes: this.#listedScopes(), capabilities, cursor: hub.cursor, resumed, ...extras },
        { id },
      );
    };
    if (isWidget) {
      welcome(false);
      return;
    }
    const sink: EventSink = {
      deviceId,
      scopes,
      readsStreams: this.#readsStreams,
      isKnownApp: this.isKnownApp,
      sender: this.sender,
      welcome,
      resumeDone: () => frames.send("s2c.resume.done", {}),
      resync: () => frames.send("s2c.resync", { reason: "gap" }),
      overflow: () => frames.close("slow"),
    };
    this.subscriber = hub.join(sink, resumeCursor, watchSessions);
  }

  /** Who this is, for the audit. */
  get actor(): Actor {
    return { ...this.via, deviceId: this.deviceId, deviceName: this.#services.access.get(this.deviceId)?.name };
  }

  has(scope: Scope): boolean {
    return this.#scopes.includes(scope);
  }

  authorize(scopes: readonly Scope[]): void {
    const missing = scopes.find((scope) => !this.has(scope));
    if (missing) throw new ProtocolError("E_FORBIDDEN", `This device lacks the scope ${missing}`);
  }

  require(capability: keyof Capabilities): void {
    if (this.#capabilities()[capability]) return;
    throw new ProtocolError("E_UNSUPPORTED", `The capability ${capability} is not available`);
  }

  /** Runs `work` after the transfers before it, so that a connection holds one file in memory. */
  transfer(work: () => Promise<void>): Promise<void> {
    return this.#transfers.run(() => this.frames.socket.isClosing ? undefined : work());
  }

  /**
   * `schedule.manage` is listed only where DSH is known to have schedules, and to an app that is newer than that scope:
   * an older one may fail on it.
   */
  #listedScopes(): Welcome["scopes"] {
    const { isConnected, capabilities } = this.#services.sessions;
    const hasAll = SCOPES.every((scope) => this.has(scope));
    const isListed = hasAll && this.usesExtensions && isConnected && capabilities.schedules;
    return isListed ? [...this.#scopes, SCHEDULE_SCOPE] : this.#scopes;
  }

  #capabilities(): Capabilities {
    // The apps hold back their own banners once `push` is set, so it is set only when a push can really be delivered.
    const push = this.#services.pusher?.ready ?? false;
    const { servesFiles, sessions } = this.#services;
    return {
      ...OWN_CAPABILITIES,
      ...sessions.capabilities,
      assistantStream: this.#readsStreams,
      push,
      widgetPush: push,
      git: servesFiles,
      workspaceFiles: servesFiles,
      fileDeliverables: servesFiles,
      turnChanges: servesFiles && sessions.capabilities.turnChanges,
      webPush: this.#services.pusher !== undefined,
    };
  }
}
