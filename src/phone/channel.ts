import type { BoundedSocket } from "../net/bounded_socket.ts";
import { parseJson } from "../runtime/bytes.ts";
import type { Clock } from "../runtime/clock.ts";
import { encodeFrame, encodeWithBody } from "./frames.ts";
import { Envelope } from "./payloads.ts";
import { type LinkFacts, Sender } from "./sender.ts";
import { CLOSE, type CloseCause, type ErrorCode, MAX_FRAME_BYTES, PROTOCOL_VERSION, type Replies } from "./wire.ts";

export interface ReplyOptions {
  id?: string | undefined;
  /** A larger frame is replaced by `E_TOO_LARGE`. */
  maxBytes?: number | undefined;
  /** Raw bytes, which make it a binary frame. */
  body?: Uint8Array;
}

/** A socket that speaks in v2 envelopes. */
export class Channel {
  /** Gets every well-formed envelope of this version, and its size. */
  onEnvelope: (envelope: Envelope, bytes: number) => void = () => {};
  readonly socket: BoundedSocket;
  readonly #clock: Clock;
  /** Unset before the login. */
  #sender: Sender | undefined;

  constructor(socket: BoundedSocket, clock: Clock) {
    this.socket = socket;
    this.#clock = clock;
    socket.onMessage = (data, isBinary) => {
      if (isBinary) this.refuse("E_PROTOCOL", "Frames must be text");
      else this.#receive(parseJson(data.toString()), data.length);
    };
  }

  /** For after the login: lifts the limit on what may arrive, and paces what is sent. */
  trust(link: LinkFacts): Sender {
    this.socket.trust();
    return this.#sender = new Sender(this.socket, this.#clock, link);
  }

  send<T extends keyof Replies>(type: T, payload: Replies[T], options: ReplyOptions = {}): void {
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

  #receive(json: unknown, bytes: number): void {
    if (typeof json !== "object" || json === null || Array.isArray(json)) {
      return this.refuse("E_PROTOCOL", "A frame must be a JSON object");
    }
    const id = Envelope.shape.id.safeParse((json as Envelope).id).data;
    if (!("v" in json) || json.v !== PROTOCOL_VERSION) {
      this.refuse("E_UNSUPPORTED", `This bridge speaks protocol version ${PROTOCOL_VERSION}`, id);
      return this.close("version");
    }
    const envelope = Envelope.safeParse(json).data;
    if (envelope) this.onEnvelope(envelope, bytes);
    else this.refuse("E_PROTOCOL", "type, and id if given, must be strings of at most 4096 characters", id);
  }
}
