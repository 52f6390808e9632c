import { ALL_CAPABILITIES } from "../../host/host.ts";
import { type Capabilities, PROTOCOL_VERSION, type RouteHints, type Scope } from "../../protocol/frames.ts";
import type { Envelope } from "../../protocol/payloads.ts";
import type { Pusher } from "../../push/pusher.ts";
import type { Log } from "../../runtime/log.ts";
import { InTurn } from "../../runtime/serial_queue.ts";
import { messageOf } from "../../runtime/text.ts";
import { VERSION } from "../../runtime/version.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Access } from "../auth/access.ts";
import type { Login } from "../auth/handshake.ts";
import { ProtocolError, refusalOf } from "../errors.ts";
import type { Hub } from "../events/hub.ts";
import type { Feed, Outlet } from "../events/subscriber.ts";
import type { Call } from "../handlers/call.ts";
import type { Journal } from "../handlers/journal.ts";
import type { Tails } from "../handlers/sent_tails.ts";
import { REQUESTS } from "../handlers/table.ts";
import type { Sender } from "./frame_sender.ts";
import type { Channel } from "./frame_socket.ts";

/** Requests run side by side, so that a slow one does not hold back a pong. The channel's quota bounds their size. */
const MAX_IN_FLIGHT = 256;

/** Those that do not depend on DSH. */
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
};

export interface Services {
  sessions: Sessions;
  hub: Hub;
  journal: Journal;
  tails: Tails;
  routes(): RouteHints;
  access: Access;
  /** Unset if push is turned off. */
  pusher: Pusher | undefined;
  log: Log;
}

/** A connection after its login: welcomes it, and runs its requests. */
export class Client {
  readonly deviceId: string;
  /** Names the connection without keeping it in memory. */
  readonly connection = Symbol();
  readonly channel: Channel;
  readonly sender: Sender;
  /** A widget has none: it gets no pushes. */
  readonly feed: Feed | undefined;
  /** Its proof has asked for one. */
  readonly usesExtensions: boolean;
  /** Only then is it told of a queue that is empty. */
  knowsQueue: boolean;
  readonly #scopes: Scope[];
  readonly #services: Services;
  #inFlight = 0;
  readonly #transfers = new InTurn();

  constructor(channel: Channel, { proof, scopes, id, roundTripMs }: Login, services: Services) {
    const { deviceId, resumeCursor, watchSessions, acceptEncoding } = proof;
    const { hub, pusher, routes } = services;
    const isWidget = proof.clientRole === "widget";
    this.deviceId = deviceId;
    this.channel = channel;
    this.sender = channel.trust({ roundTripMs, deflates: acceptEncoding?.includes("deflate-raw") ?? false });
    this.knowsQueue = this.usesExtensions = !!(watchSessions ?? acceptEncoding);
    this.#scopes = scopes;
    this.#services = services;
    channel.onEnvelope = (envelope) => this.#run(envelope);

    const welcome = (resumed: boolean) => {
      const versions = { protocolVersion: PROTOCOL_VERSION, serverVersion: VERSION } as const;
      const capabilities = this.#capabilities();
      const extras = { ...pusher && { webPushKey: pusher.webPush.publicKey }, ...!isWidget && { routes: routes() } };
      channel.send(
        "s2c.welcome",
        { ...versions, deviceId, scopes, capabilities, cursor: hub.cursor, resumed, ...extras },
        { id },
      );
    };
    if (isWidget) {
      welcome(false);
      return;
    }
    const outlet: Outlet = {
      deviceId,
      scopes,
      sender: this.sender,
      welcome,
      resumeDone: () => channel.send("s2c.resume.done", {}),
      resync: () => channel.send("s2c.resync", { reason: "gap" }),
      overflow: () => channel.close("slow"),
    };
    this.feed = hub.join(outlet, resumeCursor, watchSessions);
  }

  authorize(scopes: readonly Scope[]): void {
    const missing = scopes.find((scope) => !this.#scopes.includes(scope));
    if (missing) throw new ProtocolError("E_FORBIDDEN", `This device lacks the scope ${missing}`);
  }

  require(capability: keyof Capabilities): void {
    if (this.#capabilities()[capability]) return;
    throw new ProtocolError("E_UNSUPPORTED", `The capability ${capability} is not available`);
  }

  /** Runs `work` after the transfers before it, so that a connection holds one file in memory. */
  transfer(work: () => Promise<void>): Promise<void> {
    return this.#transfers.run(() => this.channel.socket.isClosing ? undefined : work());
  }

  #capabilities(): Capabilities {
    // The apps hold back their own banners once this is set, so it must not be set in hope.
    const push = this.#services.pusher?.ready ?? false;
    return {
      ...OWN_CAPABILITIES,
      // While DSH is down the apps keep their menus, and a request gets the real cause instead of "unsupported".
      ...this.#services.sessions.host?.capabilities ?? ALL_CAPABILITIES,
      push,
      widgetPush: push,
      webPush: this.#services.pusher !== undefined,
    };
  }

  async #run({ type, id, ts, payload }: Envelope): Promise<void> {
    this.#inFlight++;
    try {
      const row = REQUESTS.get(type);
      if (!this.feed && !row?.widget) throw new ProtocolError("E_FORBIDDEN", "A widget may not send this request");
      if (!row) throw new ProtocolError("E_PROTOCOL", `Unknown request type ${type}`);
      this.authorize(row.scopes);
      const handle = row.parse(payload);
      if (row.capability) this.require(row.capability);
      if (type !== "c2s.ping" && this.#inFlight > MAX_IN_FLIGHT) {
        throw new ProtocolError("E_BUSY", "Too many requests are in progress on this connection");
      }
      const reply: Call["reply"] = (type, payload, options) => this.channel.send(type, payload, { ...options, id });
      const running = handle({ ...this.#services, client: this, id, ts, reply });
      // Requests that are answered at once arrive by the hundred in one read, and must not count as in progress.
      if (running) await running;
    } catch (error) {
      this.#refuse(error, { type, id });
    } finally {
      this.#inFlight--;
    }
  }

  #refuse(error: unknown, { type, id }: Envelope): void {
    const refusal = refusalOf(error);
    if (!refusal) this.#services.log.warn(`${type} failed: ${messageOf(error)}`);
    const { code, message } = refusal ?? { code: "E_INTERNAL", message: "The bridge failed; its log has the cause" };
    // On E_INTERNAL without an id the apps fail every request in flight, a prompt included.
    const harmless = code === "E_INTERNAL" && id === undefined && type !== "c2s.session.sendPrompt";
    this.channel.refuse(harmless ? "E_BUSY" : code, message, id);
  }
}
