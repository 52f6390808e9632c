import type { Pusher } from "../push/pusher.ts";
import { MIB } from "../runtime/bytes.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/text.ts";
import { VERSION } from "../runtime/version.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Access } from "./access.ts";
import type { Channel } from "./channel.ts";
import { ProtocolError, refusalOf } from "./errors.ts";
import type { Feed } from "./feed.ts";
import type { Login } from "./handshake.ts";
import type { Hub } from "./hub.ts";
import type { Journal } from "./journal.ts";
import type { Envelope } from "./payloads.ts";
import { type Call, REQUESTS } from "./requests.ts";
import { type Capabilities, PROTOCOL_VERSION, type Scope } from "./wire.ts";

/** Requests run side by side, so that a slow one does not hold back a pong. These bound how many, and how large. */
const IN_FLIGHT = { requests: 256, bytes: 96 * MIB };

export interface Services {
  sessions: Sessions;
  hub: Hub;
  journal: Journal;
  access: Access;
  /** Unset if push is turned off. */
  pusher: Pusher | undefined;
  log: Log;
}

/** A connection after its login: welcomes it, and runs its requests. */
export class Client {
  readonly deviceId: string;
  readonly channel: Channel;
  /** A widget has none: it gets no pushes. */
  readonly feed: Feed | undefined;
  readonly #scopes: Scope[];
  readonly #services: Services;
  readonly #inFlight = { requests: 0, bytes: 0 };

  constructor(channel: Channel, { proof, scopes, id }: Login, services: Services) {
    const { deviceId, resumeCursor } = proof;
    const { hub, pusher } = services;
    this.deviceId = deviceId;
    this.channel = channel;
    this.#scopes = scopes;
    this.#services = services;
    channel.socket.trust();
    channel.onEnvelope = (envelope, bytes) => this.#run(envelope, bytes);

    const welcome = (resumed: boolean) => {
      const versions = { protocolVersion: PROTOCOL_VERSION, serverVersion: VERSION } as const;
      const capabilities = this.#capabilities();
      const web = pusher && { webPushKey: pusher.webPush.publicKey };
      channel.send(
        "s2c.welcome",
        { ...versions, deviceId, scopes, capabilities, cursor: hub.cursor, resumed, ...web },
        { id },
      );
    };
    if (proof.clientRole === "widget") {
      welcome(false);
      return;
    }
    this.feed = hub.join({
      deviceId,
      scopes,
      send: (frame, onWritten) => channel.socket.send(frame, onWritten),
      welcome,
      resumeDone: () => channel.send("s2c.resume.done", {}),
      resync: () => channel.send("s2c.resync", { reason: "gap" }),
      overflow: () => channel.close("slow"),
    }, resumeCursor);
  }

  /** While DSH is down the apps keep their menus, and a request gets the real cause instead of "unsupported". */
  #capabilities(): Capabilities {
    // The apps hold back their own banners once this is set, so it must not be set in hope.
    const push = this.#services.pusher?.ready ?? false;
    return {
      historyPaging: true,
      replay: true,
      approvals: true,
      questions: true,
      pendingSnapshot: true,
      notifyAllCategories: true,
      promptDelivery: true,
      deviceRevoke: true,
      ...this.#services.sessions.host?.capabilities ??
        { models: true, sessionManagement: true, projectSelection: true },
      push,
      widgetPush: push,
      webPush: this.#services.pusher !== undefined,
    };
  }

  async #run({ type, id, payload }: Envelope, bytes: number): Promise<void> {
    const load = this.#inFlight;
    load.requests++;
    load.bytes += bytes;
    try {
      const row = REQUESTS.get(type);
      if (!this.feed && !row?.widget) throw new ProtocolError("E_FORBIDDEN", "A widget may not send this request");
      if (!row) throw new ProtocolError("E_PROTOCOL", `Unknown request type ${type}`);
      const missing = row.scopes.find((scope) => !this.#scopes.includes(scope));
      if (missing) throw new ProtocolError("E_FORBIDDEN", `This device lacks the scope ${missing}`);
      const handle = row.parse(payload);
      if (row.capability && !this.#capabilities()[row.capability]) {
        throw new ProtocolError("E_UNSUPPORTED", `The capability ${row.capability} is not available`);
      }
      if (type !== "c2s.ping" && (load.requests > IN_FLIGHT.requests || load.bytes > IN_FLIGHT.bytes)) {
        throw new ProtocolError("E_BUSY", "Too many requests are in progress on this connection");
      }
      const reply: Call["reply"] = (type, payload, maxBytes) => this.channel.send(type, payload, { id, maxBytes });
      const running = handle({ ...this.#services, client: this, id, reply });
      // Requests that are answered at once arrive by the hundred in one read, and must not count as in progress.
      if (running) await running;
    } catch (error) {
      this.#refuse(error, { type, id });
    } finally {
      load.requests--;
      load.bytes -= bytes;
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
