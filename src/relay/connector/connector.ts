// The desktop's half of protocol v1. It connects out to a relay, and serves the requests, subscriptions and decisions
// that phones send through it.
import process from "node:process";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { VERSION } from "../../runtime/version.ts";
import type { Sessions } from "../../sessions/sessions.ts";
import type { Audit } from "../../store/audit/audit.ts";
import { CAPABILITIES, type Fields, PROTOCOL_VERSION, type RelayFrame } from "../wire.ts";
import { RelayedAsks } from "./asks.ts";
import { Calls, truncateToFrame } from "./calls.ts";
import { type DialOptions, HEARTBEAT_MS, type RelayConnection, RelayLink, type RelayLinkStatus } from "./link.ts";
import type { OpContext } from "./ops.ts";
import { SentPrompts } from "./sent_prompts.ts";
import { Topics } from "./topics.ts";

export interface ConnectorSettings extends DialOptions {
  deviceId: string;
  deviceName: string;
  /** Empty means all. */
  allowedSessions: string[];
}

export type ConnectorStatus = { url: string; deviceId: string } & RelayLinkStatus;

/** Create the connector before DSH is connected, so that it misses no ask. */
export class Connector {
  readonly #settings: ConnectorSettings;
  readonly #context: OpContext & { clock: Clock; log: Log };
  readonly #asks: RelayedAsks;
  #link: RelayLink | undefined;
  #topics: Topics | undefined;
  #ping: (() => Promise<boolean>) | undefined;

  constructor(settings: ConnectorSettings, parts: { sessions: Sessions; audit: Audit; clock: Clock; log: Log }) {
    const { sessions, audit, clock } = parts;
    const { deviceId, deviceName, allowedSessions } = settings;
    const startedAt = clock.now();
    const info = () => ({
      deviceId,
      deviceName,
      version: VERSION,
      platform: process.platform,
      node: process.version,
      uptimeMs: clock.now() - startedAt,
      gateway: sessions.isConnected,
      allowedSessions,
      hideArchivedSessions: true,
      reconnect: { autoConnect: true, reconnect: true, heartbeatMs: HEARTBEAT_MS },
    });
    // A session's subagents are part of it.
    const isAllowed = allowedSessions.length === 0
      ? undefined
      : (id: string) => allowedSessions.includes(id) || allowedSessions.includes(sessions.catalog.ownerOf(id));
    this.#settings = settings;
    this.#context = { ...parts, isAllowed, prompts: new SentPrompts(), info };
    this.#asks = new RelayedAsks({ sessions, audit, deviceId, isAllowed: isAllowed ?? (() => true), clock });
    sessions.subscribe((change) => this.#asks.accept(change));
    sessions.subscribeToSignals((signal) => this.#topics?.accept(signal));
  }

  start(): void {
    const { deviceId, deviceName } = this.#settings;
    const who = { deviceId, deviceName, platform: process.platform, harness: { version: VERSION } };
    this.#link ??= new RelayLink({
      ...this.#settings,
      ...this.#context,
      hello: { t: "hello", v: PROTOCOL_VERSION, ...who, capabilities: [...CAPABILITIES] },
      onWelcome: (connection) => this.#serve(connection),
    });
  }

  stop(): void {
    this.#link?.stop();
    this.#link = undefined;
  }

  status(): ConnectorStatus {
    const { url, deviceId } = this.#settings;
    const link = this.#link?.status ?? { connected: false, stopped: false, error: "Connections are paused" };
    return { url: url.href, deviceId, ...link };
  }

  /** True once the relay has answered, and false if there is no link or it ends first. */
  ping(): Promise<boolean> {
    return this.#ping?.() ?? Promise.resolve(false);
  }

  /** Returns the handler for a new connection's frames. Requests and subscriptions end with it, but asks outlast it. */
  #serve(connection: RelayConnection): (frame: RelayFrame) => void {
    const calls = new Calls(connection, this.#context);
    const topics = this.#topics = new Topics(
      (topic, payload) => connection.send({ t: "evt", topic, payload: truncateToFrame(payload) as Fields }),
      this.#context.isAllowed ?? (() => true),
    );
    let pong: PromiseWithResolvers<boolean> | undefined;
    this.#ping = () => {
      connection.send({ t: "ping", id: "doctor" });
      return (pong ??= Promise.withResolvers()).promise.finally(() => pong = undefined);
    };
    connection.ended.addEventListener("abort", () => {
      this.#topics = this.#ping = undefined;
      pong?.resolve(false);
    });
    this.#asks.attach(connection);
    return (frame) => {
      if (frame.t === "req") calls.start(frame);
      else if (frame.t === "pong") pong?.resolve(true);
      else if (frame.t === "cancel") calls.cancel(frame.id);
      else if (frame.t === "sub") topics.subscribe(frame.id, frame.topics, frame.args ?? {});
      else if (frame.t === "unsub") topics.unsubscribe(frame.id);
      else if (frame.t === "approval") this.#asks.decide(frame.askId, frame);
    };
  }
}
