// Keeps the desktop's WebSocket to the relay open: dials, says hello, sends heartbeats, and dials again after a
// failure, unless the relay has refused this desktop for good.
import { Buffer } from "node:buffer";
import type { Socket } from "node:net";
// @ts-types="@types/ws"
import { WebSocket } from "ws";
import { BoundedSocket } from "../../net/bounded_socket.ts";
import { dialUrl } from "../../net/dial.ts";
import { MIB } from "../../runtime/bytes.ts";
import { type Cancel, type Clock, every, SECOND } from "../../runtime/clock.ts";
import { writeJson } from "../../runtime/json.ts";
import type { Log } from "../../runtime/log.ts";
import { type Proxy, ProxyError, proxyFor, withProxy } from "../../runtime/proxy/settings.ts";
import { ReconnectLoop } from "../../runtime/reconnect.ts";
import { messageOf, oneLine } from "../../runtime/text.ts";
import { CLOSE, type DesktopFrame, parseFrame, PROTOCOL_VERSION, RelayFrame, SILENT_HEARTBEATS } from "../wire.ts";

export const HEARTBEAT_MS = 30 * SECOND;
/** The reference relay is deployed with 8 MiB, and drops the link on a larger frame. */
export const MAX_FRAME_BYTES = 8 * MIB;
const MAX_INCOMING_BYTES = 48 * MIB;
const WELCOME_WAIT_MS = 20 * SECOND;
const RETRY = { firstMs: SECOND, maxMs: 30 * SECOND };
const LIMITS = { unauthenticatedBytes: Infinity, idleMs: HEARTBEAT_MS * SILENT_HEARTBEATS, backlogBytes: 32 * MIB };

const ADVICE = new Map<number, string>([
  [CLOSE.replaced, "Another desktop has connected with this id. Give each its own --relay-device-id."],
  [CLOSE.protocol, "The relay refuses this desktop."],
  [CLOSE.unauthorized, "The relay refuses the token. Issue a new one with `bridge relay issue-connector`."],
]);
const NO_TLS = "it does not speak TLS. Put it behind an HTTPS proxy, or write ws:// if it is on this computer";

export interface DialOptions {
  url: URL;
  token: string;
  /** Certificates in PEM, which are trusted instead of the usual roots. */
  ca?: string | undefined;
  reconnectOnReplaced?: boolean | undefined;
}

/** One connection to the relay, from its `welcome` until its socket closes. */
export interface RelayConnection {
  send(frame: DesktopFrame): void;
  readonly ended: AbortSignal;
  readonly askTtlSeconds: number | undefined;
}

interface LinkOptions extends DialOptions {
  hello: Extract<DesktopFrame, { t: "hello" }>;
  /** Returns the handler for that connection's frames. */
  onWelcome(connection: RelayConnection): (frame: RelayFrame) => void;
  clock: Clock;
  log: Log;
}

/** `stopped` means that the relay has refused for good, and only a restart dials again. */
export type RelayLinkStatus = { connected: true } | { connected: false; stopped: boolean; error: string };

export class RelayLink {
  readonly #options: LinkOptions;
  #status: RelayLinkStatus = { connected: false, stopped: false, error: "Still connecting" };
  readonly #loop: ReconnectLoop<unknown>;

  constructor(options: LinkOptions) {
    this.#options = options;
    this.#loop = new ReconnectLoop({ connect: (signal) => this.#dial(signal), backoff: RETRY, clock: options.clock });
    this.#loop.connect();
  }

  get status(): RelayLinkStatus {
    return this.#status;
  }

  stop(): void {
    this.#loop.stop();
  }

  async #dial(ended: AbortSignal): Promise<void> {
    const { url, ca, clock } = this.#options;
    let proxy: Proxy | undefined;
    const cancelWait = clock.after(
      WELCOME_WAIT_MS,
      () => this.#retry(withProxy(`no welcome in ${WELCOME_WAIT_MS / SECOND} s`, proxy)),
    );
    ended.addEventListener("abort", cancelWait);
    try {
      proxy = proxyFor(url);
      const stream = await dialUrl(url, { proxy, trust: ca ? { ca } : {}, signal: ended });
      if (ended.aborted) stream.destroy();
      else this.#attach(stream, ended, cancelWait);
    } catch (error) {
      const isPlain = (error as NodeJS.ErrnoException).code === "ERR_SSL_WRONG_VERSION_NUMBER";
      // Some proxies accept every request at once, and hang up later if they cannot reach the relay.
      const cause = error instanceof ProxyError ? error.message : withProxy(messageOf(error), proxy);
      if (!ended.aborted) this.#retry(isPlain ? NO_TLS : cause);
    }
  }

  #attach(stream: Socket, ended: AbortSignal, cancelWait: Cancel): void {
    const { url, token, hello, clock, log, onWelcome } = this.#options;
    const ws = new WebSocket(url, {
      createConnection: () => stream,
      // Not in the query, where a reverse proxy would log it.
      headers: { authorization: `Bearer ${token}` },
      maxPayload: MAX_INCOMING_BYTES,
      perMessageDeflate: false,
    });
    let bye = "";
    const end = (cause: string, code?: number) => {
      if (!ended.aborted) this.#retry(bye || cause, code);
    };
    ended.addEventListener("abort", () => ws.terminate());

    ws.on("error", (error) => end(error.message));
    ws.on("close", (code, reason) => end(`closed with ${code} ${reason}`, code));
    ws.once("open", () => {
      const socket = new BoundedSocket(ws, stream, { clock, limits: LIMITS });
      const send = (frame: DesktopFrame) => socket.send(Buffer.from(writeJson(frame)));
      let handle: ((frame: RelayFrame) => void) | undefined;
      socket.closing.addEventListener("abort", () => end("the link fell silent, or could not keep up"));
      socket.onMessage = (data) => {
        const frame = parseFrame(RelayFrame, data);
        if (frame.t === "broken" || frame.t === "excessive") {
          const { id, message } = frame;
          log.warn(`Ignoring a frame from the relay. ${message}`);
          // If it was a request, a phone is waiting.
          if (typeof id === "string") send({ t: "res", id, ok: false, error: { code: "bad_args", message } });
        } else if (frame.t === "ping") send({ t: "pong", id: frame.id });
        else if (frame.t === "bye") bye = `${frame.code}: ${frame.message}`;
        else if (frame.t === "welcome" && !handle && !ended.aborted) {
          if (frame.v !== PROTOCOL_VERSION) return end(`it speaks protocol ${frame.v}`, CLOSE.protocol);
          cancelWait();
          const ping = () => send({ t: "ping", id: `p-${clock.now()}` });
          ended.addEventListener("abort", every(clock, HEARTBEAT_MS, ping));
          this.#status = { connected: true };
          this.#loop.resetBackoff();
          log.info(`Attached to the relay at ${url.host} as "${hello.deviceId}"`);
          handle = onWelcome({ send, ended, askTtlSeconds: frame.askTtlSeconds });
        } else if (frame.t !== "unknown") {
          try {
            handle?.(frame);
          } catch (error) {
            end(`the bridge failed on one of its frames: ${messageOf(error)}`);
          }
        }
      };
      send(hello);
    });
  }

  #retry(cause: string, code = 0): void {
    const { url, token, log, reconnectOnReplaced } = this.#options;
    const advice = code === CLOSE.replaced && reconnectOnReplaced ? undefined : ADVICE.get(code);
    const detail = oneLine(cause.replaceAll(token, "…"), 300);
    const error = advice
      ? `${advice} (${detail}) The bridge does not dial again until it is restarted.`
      : `No link to the relay at ${url.host}: ${detail}`;
    if (this.#status.connected || this.#status.error !== error) log.warn(error);
    this.#status = { connected: false, stopped: advice !== undefined, error };
    if (advice) this.#loop.stop();
    else this.#loop.retry();
  }
}
