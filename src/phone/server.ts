// The server of protocol v2, which the DeepPilot apps and our web app connect to. It puts together the parts in this
// folder, takes each WebSocket through its login, and closes the connections of a device whose access changes. One
// server can be behind any number of listeners.
import { join } from "node:path";
// @ts-types="@types/ws"
import { WebSocketServer } from "ws";
import { BoundedSocket } from "../net/bounded_socket.ts";
import { MemoryBudget } from "../net/memory_budget.ts";
import { refuseUpgrade, type Routes, type Upgrade } from "../net/routes.ts";
import { UnauthenticatedPool } from "../net/unauthenticated_pool.ts";
import type { WebAppSource } from "../net/web_app.ts";
import { Files } from "../project/files/files.ts";
import { Git } from "../project/git/git.ts";
import type { Scope } from "../protocol/constants.ts";
import { pairingNotice } from "../protocol/pairing_notice.ts";
import { Pusher, type PusherOptions } from "../push/pusher.ts";
import type { Recipients } from "../push/recipients.ts";
import { KIB, MIB, randomToken } from "../runtime/bytes.ts";
import { type Cancel, type Clock, every, HOUR, SECOND, within } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Audit } from "../store/audit/audit.ts";
import type { Route, Via } from "../store/audit/entry.ts";
import type { Store } from "../store/store.ts";
import { Access, type AccessChange } from "./auth/access.ts";
import { challenge, type Login } from "./auth/handshake.ts";
import { Origins } from "./auth/origins.ts";
import { Pairing } from "./auth/pairing.ts";
import { FrameSocket, type Quota } from "./connection/frame_socket.ts";
import { type KnownApp, knownAppOf } from "./connection/known_apps.ts";
import { PhoneConnection } from "./connection/phone_connection.ts";
import { Presence } from "./connection/presence.ts";
import { EventLog } from "./events/event_log.ts";
import { EventHub } from "./events/hub.ts";
import { ReplayBuffer } from "./events/replay_buffer.ts";
import { dispatcher } from "./handlers/dispatch.ts";
import { FileTransfers } from "./handlers/file_transfers.ts";
import { Journal } from "./handlers/journal.ts";
import { SentTails } from "./handlers/sent_tails.ts";
import { type HttpOptions, phoneHttp } from "./http.ts";
import type { Services } from "./services.ts";

/** Four images of the largest size, and room to spare. */
const MAX_MESSAGE_BYTES = 48 * MIB;
/** Only prompts, commands and answers are large. A device that may send none of them needs far less. */
const WRITING_SCOPES: Scope[] = ["prompt.send", "interactions.respond"];
const QUOTAS = {
  writer: { maxFrameBytes: MAX_MESSAGE_BYTES, maxInFlightBytes: 2 * MAX_MESSAGE_BYTES },
  other: { maxFrameBytes: MIB, maxInFlightBytes: 8 * MIB },
};
const SOCKET_LIMITS = { unauthenticatedBytes: 64 * KIB, idleMs: 60 * SECOND, backlogBytes: 4 * MIB };
/**
 * Past either limit an older socket is closed, so neither unauthenticated peers nor dead links can keep a phone out.
 */
const MAX_UNAUTHENTICATED = 128;
const MAX_SOCKETS_PER_DEVICE = 32;
const STOP_WAIT_MS = 2 * SECOND;

interface PhoneServerOptions {
  store: Store;
  audit: Audit;
  sessions: Sessions;
  computerName: string;
  publicUrl(): URL | undefined;
  /** Where phones can reach the bridge now. */
  routes: Services["routes"];
  relayed: HttpOptions["relayed"];
  push: Pick<PusherOptions, "provider" | "webPush" | "preview"> | undefined;
  webApp: WebAppSource | undefined;
  servesFiles: boolean;
  /** The bridge's own, which is never served. */
  dataDir: string;
  clock: Clock;
  log: Log;
}

/** What is known of a socket before its login. */
interface Caller {
  app: KnownApp | undefined;
  origin: string | undefined;
  via: Via;
}

export class PhoneServer {
  readonly access: Access;
  readonly journal: Journal;
  readonly pairing: Pairing;
  readonly presence: Presence;
  readonly pusher: Pusher | undefined;
  readonly audience: string;
  readonly #options: PhoneServerOptions;
  readonly #services: Services;
  readonly #origins: Origins;
  readonly #http: ReturnType<typeof phoneHttp>;
  readonly #stopPruning: Cancel;
  readonly #upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_MESSAGE_BYTES,
    // Handle one frame in each turn of the event loop. One read can hold thousands, which would starve other sockets.
    allowSynchronousEvents: false,
  });
  /** Bounds each device's messages that are still arriving. */
  readonly #memoryBudget = new MemoryBudget(2 * MAX_MESSAGE_BYTES);
  /** The memory that requests in progress hold, by device id. */
  readonly #inFlightByDevice = new Map<string, Quota["inFlight"]>();
  /** Every socket until it is gone. `#unauthenticated` drops a socket sooner, when it begins to close. */
  readonly #sockets = new Set<FrameSocket>();
  readonly #unauthenticated = new UnauthenticatedPool<FrameSocket>(MAX_UNAUTHENTICATED);

  private constructor(options: PhoneServerOptions, services: Services, presence: Presence, audience: string) {
    const { access, sessions } = services;
    this.#options = options;
    this.#services = services;
    this.audience = audience;
    this.access = access;
    this.journal = services.journal;
    this.presence = presence;
    this.pusher = services.pusher;
    const pairing = this.pairing = new Pairing(access, options.clock);
    const origins = this.#origins = new Origins({ ...options, access, pairing });
    const isHostUp = () => sessions.isConnected;
    this.#http = phoneHttp({ ...options, access, pairing, origins, audience, isHostUp });
    access.onChange = (change) => this.#onAccessChange(change);
    this.#pruneAudit();
    this.#stopPruning = every(options.clock, HOUR, () => this.#pruneAudit());
  }

  static async load(options: PhoneServerOptions): Promise<PhoneServer> {
    const { store, sessions, routes, clock, log } = options;
    const access = await Access.load(options);
    const journal = await Journal.load(options);
    journal.dropUnpaired(access.list());
    let audience = await store.get("audience");
    if (!audience) {
      await store.commit({ kind: "audience", value: audience = `deeppilot:${randomToken(16)}`, isCritical: true });
    }
    const hub = new EventHub({
      sessions,
      eventLog: await EventLog.load(options),
      buffer: new ReplayBuffer(),
      audience,
      clock,
    });
    const tails = new SentTails();
    sessions.subscribe(({ type }) => type === "link" && tails.clear());
    const presence = new Presence();
    const recipients = recipientsOf(access, presence, log);
    // The pusher must subscribe to `sessions` after the hub. A notice is then already on the sockets when the pusher
    // asks whether a phone has received it.
    const pusher = options.push && await Pusher.load({ ...options, ...options.push, recipients, audience });
    const { dataDir, servesFiles, computerName, audit } = options;
    const project = { git: new Git({ scratchDir: join(dataDir, "git") }), files: new Files(dataDir), servesFiles };
    const fileTransfers = new FileTransfers(clock);
    const services = { ...project, fileTransfers, sessions, hub, journal, tails, routes, access, pusher, clock, log };
    return new PhoneServer(options, { ...services, computerName, audit }, presence, audience);
  }

  /** What a listener serves. The audit records `route` for all that comes through it. */
  routesFor(route: Route): Routes {
    // On the loopback port, the peer is only the last hop. Elsewhere its address can have the mark of a relay or of IPv6.
    const via = (peer: string): Via =>
      route === "lan" || route === "relay" ? { route, address: peer.replace(/^(relay:)?(::ffff:)?/, "") } : { route };
    return {
      fetch: (request, env) => this.#http.fetch(request, { ...env, via: via(env.peerAddress) }),
      upgrade: (upgrade) => this.#upgrade(upgrade, via(upgrade.peerAddress)),
    };
  }

  #upgrade({ request, stream, head, peerAddress }: Upgrade, via: Via): void {
    const { clock } = this.#options;
    if (request.url?.split("?")[0] !== "/phone") return refuseUpgrade(stream, 404);
    const origin = this.#origins.foreign(request.headers);
    if (!this.#origins.isLetIn(origin)) return refuseUpgrade(stream, 403);
    if (this.access.paused) return refuseUpgrade(stream, 503);
    this.#upgrader.handleUpgrade(request, stream, head, (ws) => {
      const frames = new FrameSocket(new BoundedSocket(ws, stream, { clock, limits: SOCKET_LIMITS }), clock);
      this.#startLogin(frames, peerAddress, { app: knownAppOf(request), origin, via });
    });
  }

  /** Tells every phone that the server is stopping, and gives prompts on their way to DSH a moment to be recorded. */
  async stop(): Promise<void> {
    this.#stopPruning();
    for (const frames of this.#sockets) {
      frames.refuse("E_INTERNAL", "server stopping");
      frames.close("stopping");
    }
    const pending = [this.#services.journal.settled(), ...[...this.#sockets].map(({ socket }) => socket.closed)];
    await within(this.#options.clock, STOP_WAIT_MS, Promise.all(pending));
    for (const { socket } of this.#sockets) socket.terminate();
    await this.pusher?.stop();
    await this.access.close().catch((error) => this.#options.log.warn(messageOf(error)));
  }

  #startLogin(frames: FrameSocket, address: string, { origin, ...caller }: Caller): void {
    const { clock, log } = this.#options;
    this.#sockets.add(frames);
    frames.socket.closed.then(() => this.#sockets.delete(frames));
    frames.socket.closing.addEventListener("abort", () => this.#unauthenticated.delete(frames));
    this.#unauthenticated.add(frames, address)?.close("tooManyConnections");
    challenge(frames, {
      access: this.access,
      audience: this.audience,
      origin,
      clock,
      onLogin: (login) => this.#onLogin(frames, { ...login, ...caller }),
      onFault(error) {
        log.warn(`A login failed: ${messageOf(error)}`);
        frames.close("internal");
      },
    });
  }

  #onLogin(frames: FrameSocket, login: Login & Omit<Caller, "origin">): void {
    const { hub, log } = this.#services;
    this.#unauthenticated.delete(frames);
    const connection = new PhoneConnection(frames, login, this.#services);
    const { deviceId, subscriber } = connection;
    frames.onEnvelope = dispatcher(connection, this.#services);
    const isWriter = login.scopes.some((scope) => WRITING_SCOPES.includes(scope));
    frames.quota = {
      ...QUOTAS[isWriter ? "writer" : "other"],
      inFlight: this.#inFlightByDevice.getOrInsert(deviceId, { bytes: 0 }),
    };
    frames.socket.chargeTo(this.#memoryBudget.of(deviceId));
    const markSeen = (who?: Login["proof"]) =>
      this.access.markSeen(deviceId, who).catch((error) => log.warn(messageOf(error)));
    this.presence.add(connection);
    frames.socket.closing.addEventListener("abort", () => {
      if (!subscriber) return;
      hub.leave(subscriber);
      markSeen();
    });
    if (subscriber) {
      markSeen(login.proof);
      this.pusher?.alerts.connected(deviceId);
    }
    for (const oldest of this.presence.of(deviceId).slice(0, -MAX_SOCKETS_PER_DEVICE)) {
      oldest.frames.close("tooManyConnections");
    }
  }

  #onAccessChange(change: AccessChange): void {
    if (change.cause === "resumed") return this.pusher?.catchUp();
    if (change.cause === "paused") return this.#sockets.forEach((frames) => frames.close("paused"));
    if (change.cause === "paired") {
      const notice = pairingNotice(change.device);
      this.#services.hub.notify(notice);
      return this.pusher?.announce(notice);
    }
    for (const { frames } of this.presence.of(change.deviceId)) frames.close(change.cause);
    if (change.cause !== "revoked") return;
    this.#services.hub.forget(change.deviceId);
    this.#services.journal.dropUnpaired(this.access.list());
    this.#inFlightByDevice.delete(change.deviceId);
    this.#pruneAudit();
  }

  #pruneAudit(): void {
    this.#services.audit.prune(this.access.list().map(({ deviceId }) => deviceId));
  }
}

function recipientsOf(access: Access, presence: Presence, log: Log): Recipients {
  return {
    ids: () => access.list().map(({ deviceId }) => deviceId),
    get: (deviceId) => access.paused ? undefined : access.get(deviceId),
    isOnline: (deviceId) => presence.isOnline(deviceId),
    confirm: (deviceId) => presence.confirm(deviceId),
    forgetToken: (deviceId, kind) => access.forgetToken(deviceId, kind).catch((error) => log.warn(messageOf(error))),
  };
}
