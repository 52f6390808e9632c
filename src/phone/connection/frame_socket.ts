// Turns a WebSocket into one that speaks v2 envelopes. It parses what arrives within the device's quota, refuses what
// is malformed, and encodes replies and errors.
import type { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { CLOSE, type CloseCause, type ErrorCode, MAX_FRAME_BYTES, PROTOCOL_VERSION } from "../../protocol/constants.ts";
import type { ConnectionPayloads } from "../../protocol/frames.ts";
import { Envelope } from "../../protocol/payloads.ts";
import { KIB } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import { MAX_REQUEST_VALUES, readJson } from "../../runtime/json.ts";
import { ProtocolError } from "../errors.ts";
import { encodeFrame, encodeWithBody } from "./encoding.ts";
import { FrameSender, type LinkInfo } from "./frame_sender.ts";

/** A frame up to this size is parsed even if its device's quota is used up, so that a ping is always answered. */
const SMALL_FRAME_BYTES = 256;
/** An app takes a long wait for one of these as a dead link. None says anything that an event frame could outdate. */
const URGENT_REPLIES = new Set(["s2c.pong", "s2c.ack", "s2c.error"]);
/** An ack can also carry a whole image. */
const MAX_URGENT_BYTES = 8 * KIB;
const BUSY = new ProtocolError("E_BUSY", "The requests that this device has in progress are too large");

/** Limits on the size of a device's requests: of each one, and of all that are in progress. */
export interface Quota {
  maxFrameBytes: number;
  maxInFlightBytes: number;
  /** The memory that the device's requests in progress hold. All its sockets share this object. */
  inFlight: { bytes: number };
}

interface ReplyOptions {
  id?: string | undefined;
  /** A larger frame is replaced by `E_TOO_LARGE`. */
  maxBytes?: number | undefined;
  /** Raw bytes, which make it a binary frame. */
  body?: Uint8Array;
}

export class FrameSocket {
  /** Gets every well-formed v2 envelope. The request counts against the quota until the returned promise settles. */
  onEnvelope: (envelope: Envelope) => void | Promise<void> = () => {};
  /** Before the login, the socket's own limit is the only one. */
  quota: Quota = { maxFrameBytes: Infinity, maxInFlightBytes: Infinity, inFlight: { bytes: 0 } };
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

  /**
   * Call it after the login. It lifts the limit on unauthenticated bytes, and turns on flow control for what is sent.
   */
  markAuthenticated(link: LinkInfo): FrameSender {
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
    else if (type.endsWith(".chunk")) this.#sender.sendChunk(frame);
    else if (URGENT_REPLIES.has(type) && frame.length <= MAX_URGENT_BYTES) this.#sender.sendUrgent(frame);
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
    const { maxFrameBytes, maxInFlightBytes, inFlight } = this.quota;
    const room = Math.max(SMALL_FRAME_BYTES, maxInFlightBytes - inFlight.bytes);
    const limits = { values: MAX_REQUEST_VALUES, bytes: Math.min(maxFrameBytes, room) };
    const { value, excess, heapBytes } = readJson(data, limits);
    const isBusy = data.length > room && data.length <= maxFrameBytes;
    const envelope = excess
      ? this.#oversized(value, isBusy ? BUSY : new ProtocolError("E_PROTOCOL", `The frame was not read. ${excess}`))
      : this.#envelopeOf(value);
    if (!envelope) return;
    inFlight.bytes += heapBytes;
    Promise.resolve(this.onEnvelope(envelope)).finally(() => inFlight.bytes -= heapBytes);
  }

  /** Sends an error and returns undefined if `json` is not a v2 envelope. */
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

  /**
   * For a frame that was too large to parse, of which only the short top-level fields were read. After the login it is
   * passed on with the refusal as its payload, so that the dispatcher can report a missing scope first.
   */
  #oversized(outline: unknown, refusal: ProtocolError): Envelope | void {
    const envelope = this.#sender && Envelope.safeParse(outline).data;
    return envelope ? { ...envelope, payload: refusal } : this.refuse(refusal.code, refusal.message, idOf(outline));
  }
}

function idOf(json: unknown): string | undefined {
  return Envelope.shape.id.safeParse(Object(json).id).data;
}
