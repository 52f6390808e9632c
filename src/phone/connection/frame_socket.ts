import type { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { CLOSE, type CloseCause, type ErrorCode, MAX_FRAME_BYTES, PROTOCOL_VERSION } from "../../protocol/constants.ts";
import type { ConnectionPayloads } from "../../protocol/frames.ts";
import { Envelope } from "../../protocol/payloads.ts";
import type { Clock } from "../../runtime/clock.ts";
import { MAX_REQUEST_VALUES, readJson } from "../../runtime/json.ts";
import { ProtocolError } from "../errors.ts";
import { encodeFrame, encodeWithBody } from "./encoding.ts";
import { FrameSender, type LinkFacts } from "./frame_sender.ts";

/** A frame of this size is read however busy its device is, so that a ping always is. */
const SMALL_FRAME_BYTES = 256;
const BUSY = new ProtocolError("E_BUSY", "The requests that this device has in progress are too large");

/** How much of a device's requests is read. All its sockets share `load`. */
export interface Quota {
  frameBytes: number;
  loadBytes: number;
  /** The memory that its requests in progress hold. */
  load: { bytes: number };
}

interface ReplyOptions {
  id?: string | undefined;
  /** A larger frame is replaced by `E_TOO_LARGE`. */
  maxBytes?: number | undefined;
  /** Raw bytes, which make it a binary frame. */
  body?: Uint8Array;
}

/** A socket that speaks in v2 envelopes. */
export class FrameSocket {
  /** Gets every well-formed envelope of this version. It is in progress until the result settles. */
  onEnvelope: (envelope: Envelope) => void | Promise<void> = () => {};
  /** Before the login, the socket's own limit is the only one. */
  quota: Quota = { frameBytes: Infinity, loadBytes: Infinity, load: { bytes: 0 } };
  readonly socket: BoundedSocket;
  readonly #clock: Clock;
  /** Unset before the login. */
  #sender: FrameSender | undefined;

  constructor(socket: BoundedSocket, clock: Clock) {
    this.socket = socket;
    this.#clock = clock;
    socket.onMessage = (data, isBinary) => {
      if (isBinary) this.refuse("E_PROTOCOL", "Frames must be text");
      else this.#receive(data);
    };
  }

  /** For after the login: lifts the limit on what may arrive, and paces what is sent. */
  markAuthenticated(link: LinkFacts): FrameSender {
    this.socket.markAuthenticated();
    return this.#sender = new FrameSender(this.socket, this.#clock, link);
  }

  send<T extends keyof ConnectionPayloads>(type: T, payload: ConnectionPayloads[T], options?: ReplyOptions): void {
    this.sendReply(type, payload, options);
  }

  /** For the dispatcher, whose handlers have `payload` type-checked against the request that they answer. */
  sendReply(type: string, payload: object, options: ReplyOptions = {}): void {
    const { id, maxBytes = MAX_FRAME_BYTES, body } = options;
    const envelope = { type, id, ts: this.#clock.now(), payload };
    const frame = body ? encodeWithBody(envelope, body) : encodeFrame(envelope);
    if (frame.length > maxBytes) {
      this.refuse("E_TOO_LARGE", `The reply takes ${frame.length} bytes and the limit is ${maxBytes}`, id);
    } else if (!this.#sender) this.socket.send(frame);
    else if (type === "s2c.pong") this.#sender.sendUrgent(frame);
    else this.#sender.send(frame);
  }

  refuse(code: ErrorCode, message: string, id?: string): void {
    this.send("s2c.error", { code, message }, { id });
  }

  pong(id: string | undefined): void {
    this.send("s2c.pong", { serverTime: this.#clock.now() }, { id });
  }

  close(cause: CloseCause): void {
    const [code, reason] = CLOSE[cause];
    if (cause !== "slow") this.#sender?.flush();
    this.socket.close(code, reason);
  }

  #receive(data: Buffer): void {
    const { frameBytes, loadBytes, load } = this.quota;
    const room = Math.max(SMALL_FRAME_BYTES, loadBytes - load.bytes);
    const limits = { values: MAX_REQUEST_VALUES, bytes: Math.min(frameBytes, room) };
    const { value, excess, weight } = readJson(data, limits);
    const isBusy = data.length > room && data.length <= frameBytes;
    const envelope = excess
      ? this.#unread(value, isBusy ? BUSY : new ProtocolError("E_PROTOCOL", `The frame was not read. ${excess}`))
      : this.#envelopeOf(value);
    if (!envelope) return;
    load.bytes += weight;
    Promise.resolve(this.onEnvelope(envelope)).finally(() => load.bytes -= weight);
  }

  /** Undefined once it has been refused. */
  #envelopeOf(json: unknown): Envelope | void {
    if (typeof json !== "object" || json === null || Array.isArray(json)) {
      return this.refuse("E_PROTOCOL", "A frame must be a JSON object");
    }
    if (!("v" in json) || json.v !== PROTOCOL_VERSION) {
      this.refuse("E_UNSUPPORTED", `This bridge speaks protocol version ${PROTOCOL_VERSION}`, idOf(json));
      return this.close("version");
    }
    return Envelope.safeParse(json).data ??
      this.refuse("E_PROTOCOL", "type, and id if given, must be strings of at most 4096 characters", idOf(json));
  }

  /** The same for a frame of which only the outline was read. */
  #unread(outline: unknown, refusal: ProtocolError): Envelope | void {
    const envelope = this.#sender && Envelope.safeParse(outline).data;
    return envelope ? { ...envelope, payload: refusal } : this.refuse(refusal.code, refusal.message, idOf(outline));
  }
}

function idOf(json: unknown): string | undefined {
  return Envelope.shape.id.safeParse(Object(json).id).data;
}
