import type { Buffer } from "node:buffer";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
// @ts-types="@types/ws"
import { WebSocketServer } from "ws";
import { BoundedSocket } from "../net/bounded_socket.ts";
import { refuseUpgrade, type Routes } from "../net/listener.ts";
import { Intake } from "../net/memory_budget.ts";
import { isOwnOrigin } from "../net/origin.ts";
import { Crowd } from "../net/unauthenticated_pool.ts";
import type { WebAppSource } from "../net/web_app.ts";
import type { RouteHints, Scope } from "../protocol/frames.ts";
import { Pusher, type PusherOptions } from "../push/pusher.ts";
import type { Recipients } from "../push/recipients.ts";
import { KIB, MIB, randomToken } from "../runtime/bytes.ts";
import { type Clock, SECOND, within } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Store } from "../store/store.ts";
import { Access, type AccessChange } from "./auth/access.ts";
import { challenge, type Login } from "./auth/handshake.ts";
import { Pairing } from "./auth/pairing.ts";
import { Channel, type Quota } from "./connection/frame_socket.ts";
import { Client, type Services } from "./connection/phone_connection.ts";
import { Presence } from "./connection/presence.ts";
import { PushLog } from "./events/event_log.ts";
import { Hub } from "./events/hub.ts";
import { Ring } from "./events/replay_buffer.ts";
import { Journal } from "./handlers/journal.ts";
import { Tails } from "./handlers/sent_tails.ts";
import { phoneHttp } from "./http.ts";

/** Four images of the largest size, and room to spare. */
const MAX_MESSAGE_BYTES = 48 * MIB;
/** Only prompts, commands and answers are large. A device that may send none of them needs far less. */
const WRITING_SCOPES: Scope[] = ["prompt.send", "interactions.respond"];
const QUOTAS = {
  writer: { frameBytes: MAX_MESSAGE_BYTES, loadBytes: 2 * MAX_MESSAGE_BYTES },
  other: { frameBytes: MIB, loadBytes: 8 * MIB },
};
const SOCKET_LIMITS = { strangerBytes: 64 * KIB, idleMs: 60 * SECOND, backlogBytes: 4 * MIB };
/** Past either limit an older socket makes room, so that neither strangers nor dead links can keep a phone out. */
const MAX_STRANGERS = 128;
const MAX_SOCKETS_PER_DEVICE = 32;
const STOP_WAIT_MS = 2 * SECOND;

export interface PhoneServerOptions {
  store: Store;
  sessions: Sessions;
  publicUrl(): URL | undefined;
  /** Where phones can reach the bridge now. */
  routes(): RouteHints;
  push: Pick<PusherOptions, "provider" | "webPush" | "preview"> | undefined;
  webApp: WebAppSource | undefined;
  clock: Clock;
  log: Log;
}

/** Protocol v2, on any number of listeners. */
export class PhoneServer implements Routes {
  readonly fetch: Routes["fetch"];
  readonly access: Access;
  readonly pairing: Pairing;
  readonly presence: Presence;
  readonly pusher: Pusher | undefined;
  readonly audience: string;
  readonly #options: PhoneServerOptions;
  readonly #services: Services;
  readonly #upgrader = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_MESSAGE_BYTES,
    // One frame in each turn of the event loop: a read can hold thousands, and no other socket would get a word in.
    allowSynchronousEvents: false,
  });
  /** Of messages that are still arriving. */
  readonly #intake = new Intake(2 * MAX_MESSAGE_BYTES);
  /** By device id. */
  readonly #loads = new Map<string, Quota["load"]>();
  /** Every socket until it is gone. The next holds only those that have not begun to close. */
  readonly #channels = new Set<Channel>();
  readonly #strangers = new Crowd<Channel>(MAX_STRANGERS);

  private constructor(options: PhoneServerOptions, services: Services, presence: Presence, audience: string) {
    const { access, sessions } = services;
    this.#options = options;
    this.#services = services;
    this.audience = audience;
    this.access = access;
    this.presence = presence;
    this.pusher = services.pusher;
    this.pairing = new Pairing(access, options.clock);
    const isHostUp = () => sessions.host !== undefined;
    this.fetch = phoneHttp({ ...options, access, pairing: this.pairing, audience, isHostUp }).fetch;
    access.onChange = (change) => this.#enforce(change);
  }

  static async load(options: PhoneServerOptions): Promise<PhoneServer> {
    const { store, sessions, routes, clock, log } = options;
    const access = await Access.load(store, clock);
    const journal = await Journal.load(options);
    journal.dropUnpaired(access.list());
    let audience = await store.get("audience");
    if (!audience) {
      await store.commit({ kind: "audience", value: audience = `deeppilot:${randomToken(16)}`, isVital: true });
    }
    const hub = new Hub({ sessions, pushLog: await PushLog.load(options), ring: new Ring(), audience, clock });
    const tails = new Tails();
    sessions.subscribe(({ type }) => type === "link" && tails.clear());
    const presence = new Presence();
    const recipients = recipientsOf(access, presence, log);
    // After the hub, so that a notice is on the sockets before they are asked to confirm it.
    const pusher = options.push && await Pusher.load({ ...options, ...options.push, recipients, audience });
    return new PhoneServer(options, { sessions, hub, journal, tails, routes, access, pusher, log }, presence, audience);
  }

  upgrade(request: IncomingMessage, stream: Duplex, head: Buffer): void {
    const { clock, publicUrl } = this.#options;
    if (request.url?.split("?")[0] !== "/phone") return refuseUpgrade(stream, 404);
    if (!isOwnOrigin(request.headers.origin, request.headers.host, publicUrl())) return refuseUpgrade(stream, 403);
    if (this.access.paused) return refuseUpgrade(stream, 503);
    this.#upgrader.handleUpgrade(request, stream, head, (ws) => {
      const channel = new Channel(new BoundedSocket(ws, stream, { clock, limits: SOCKET_LIMITS }), clock);
      this.#greet(channel, request.socket.remoteAddress);
    });
  }

  /** Tells every phone, and gives prompts that are on their way to DSH a moment to be recorded. */
  async stop(): Promise<void> {
    for (const channel of this.#channels) {
      channel.refuse("E_INTERNAL", "server stopping");
      channel.close("stopping");
    }
    const endings = [this.#services.journal.settled(), ...[...this.#channels].map(({ socket }) => socket.gone)];
    await within(this.#options.clock, STOP_WAIT_MS, Promise.all(endings));
    for (const { socket } of this.#channels) socket.terminate();
    await this.pusher?.stop();
    await this.access.save().catch((error) => this.#options.log.warn(messageOf(error)));
  }

  #greet(channel: Channel, address: string | undefined): void {
    const { clock, log } = this.#options;
    this.#channels.add(channel);
    channel.socket.gone.then(() => this.#channels.delete(channel));
    channel.socket.closing.addEventListener("abort", () => this.#strangers.delete(channel));
    this.#strangers.add(channel, address)?.close("crowded");
    challenge(channel, {
      access: this.access,
      audience: this.audience,
      clock,
      onLogin: (login) => this.#admit(channel, login),
      onFault(error) {
        log.warn(`A login failed: ${messageOf(error)}`);
        channel.close("internal");
      },
    });
  }

  #admit(channel: Channel, login: Login): void {
    const { hub, log } = this.#services;
    this.#strangers.delete(channel);
    const client = new Client(channel, login, this.#services);
    const { deviceId, feed } = client;
    const isWriter = login.scopes.some((scope) => WRITING_SCOPES.includes(scope));
    channel.quota = { ...QUOTAS[isWriter ? "writer" : "other"], load: this.#loads.getOrInsert(deviceId, { bytes: 0 }) };
    channel.socket.chargeTo(this.#intake.of(deviceId));
    const markSeen = (who?: Login["proof"]) =>
      this.access.markSeen(deviceId, who).catch((error) => log.warn(messageOf(error)));
    this.presence.add(client);
    channel.socket.closing.addEventListener("abort", () => {
      if (!feed) return;
      hub.leave(feed);
      markSeen();
    });
    if (feed) {
      markSeen(login.proof);
      this.pusher?.alerts.connected(deviceId);
    }
    for (const oldest of this.presence.of(deviceId).slice(0, -MAX_SOCKETS_PER_DEVICE)) oldest.channel.close("crowded");
  }

  #enforce(change: AccessChange): void {
    if (change.cause === "resumed") return this.pusher?.catchUp();
    if (change.cause === "paused") return this.#channels.forEach((channel) => channel.close("paused"));
    for (const { channel } of this.presence.of(change.deviceId)) channel.close(change.cause);
    if (change.cause !== "revoked") return;
    this.#services.hub.forget(change.deviceId);
    this.#services.journal.dropUnpaired(this.access.list());
    this.#loads.delete(change.deviceId);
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
