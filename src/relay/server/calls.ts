// Tracks the calls that the relay has sent to one desktop and that have not finished. It matches the desktop's answers
// to them, and enforces their timeouts and the limit on their number.
import { randomHex } from "../../runtime/bytes.ts";
import { type Cancel, MINUTE, SECOND } from "../../runtime/clock.ts";
import { type DesktopFrame, type Failure, type Op, STREAM_OP, V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";
import type { Reader } from "./routing.ts";

const UNEXPLAINED = new V1Error("gateway_internal", "The desktop reported a failure, and gave no cause").failure;
/**
 * The app closes a `session.follow` stream that it no longer needs only at the stream's next event, so streams of idle
 * sessions pile up. A stream that has been silent for this long may be ended to make room for a new call.
 */
const ABANDONED_AFTER_MS = MINUTE;

interface Call {
  op: Op;
  reader: Reader;
  /** When a stream last had a frame. Unset until it is open. */
  lastFrameAt?: number;
  cancelTimer: Cancel;
}

export class PendingCalls {
  readonly #send: (frame: string) => void;
  readonly #context: RelayContext;
  readonly #calls = new Map<string, Call>();

  constructor(send: (frame: string) => void, context: RelayContext) {
    this.#send = send;
    this.#context = context;
  }

  get size(): number {
    return this.#calls.size;
  }

  start({ op, args }: { op: Op; args: string }, reader: Reader): Cancel {
    const { maxPendingPerDevice, requestTimeoutSeconds } = this.#context.settings;
    const isFull = this.#calls.size >= maxPendingPerDevice;
    if (isFull) this.#context.metrics.overflow("in_flight");
    if (isFull && !this.#endQuietestStream()) {
      throw new V1Error("device_busy", `The desktop already has ${maxPendingPerDevice} requests in progress`);
    }
    const id = `${op === STREAM_OP ? "s" : "r"}-${randomHex(8)}`;
    const deadlineMs = Math.ceil(requestTimeoutSeconds * SECOND);
    const deadline = op === STREAM_OP ? "" : `,"deadlineMs":${deadlineMs}`;
    this.#send(`{"t":"req","id":"${id}","op":"${op}","args":${args}${deadline}}`);
    const late = `The desktop did not answer in ${requestTimeoutSeconds} s. The request may still take effect`;
    this.#calls.set(id, { op, reader, cancelTimer: this.#timeOut(id, deadlineMs, late) });
    return () => void this.#cancel(id);
  }

  /** A call that was cancelled may still send a last frame, so an unknown id is no fault. */
  accept(frame: Extract<DesktopFrame, { t: "res" | "stream" }>): void {
    const { id, value = null, error } = frame;
    const call = this.#calls.get(id);
    if (!call) return;
    if (frame.t === "res" ? !frame.ok : frame.phase === "error") return this.#take(id)?.end(error ?? UNEXPLAINED);
    if ((frame.t === "stream") !== (call.op === STREAM_OP)) {
      return this.#cancel(id)?.end(new V1Error("gateway_internal", `The desktop sent a "${frame.t}" frame`).failure);
    }
    if (frame.t === "res") {
      call.reader.item("value", JSON.stringify(value));
      return this.#take(id)?.end();
    }
    const { streamIdleTimeoutSeconds: idle } = this.#context.settings;
    call.cancelTimer();
    if (idle) call.cancelTimer = this.#timeOut(id, idle * SECOND, `The stream was silent for ${idle} s`);
    if (call.lastFrameAt === undefined) call.reader.item("open", JSON.stringify({ op: call.op, streamId: id }));
    call.lastFrameAt = this.#context.clock.now();
    if (frame.phase === "chunk") call.reader.item("chunk", JSON.stringify(value));
    else if (frame.phase === "end") this.#take(id)?.end();
  }

  fail(id: string, failure: Failure): void {
    this.#cancel(id)?.end(failure);
  }

  failAll(failure: Failure): void {
    for (const id of this.#calls.keys()) this.#take(id)?.end(failure);
  }

  /** False if no stream has been silent for long enough. */
  #endQuietestStream(): boolean {
    let quietest: string | undefined;
    let since = this.#context.clock.now() - ABANDONED_AFTER_MS;
    for (const [id, { lastFrameAt = Infinity }] of this.#calls) {
      if (lastFrameAt < since) [quietest, since] = [id, lastFrameAt];
    }
    if (quietest === undefined) return false;
    this.#cancel(quietest)?.end({ code: "device_busy", message: "The stream was silent, and made room for a request" });
    return true;
  }

  #timeOut(id: string, ms: number, message: string): Cancel {
    return this.#context.clock.after(ms, () => this.#cancel(id)?.end(new V1Error("timeout", message).failure));
  }

  #cancel(id: string): Reader | undefined {
    if (this.#calls.has(id)) this.#send(JSON.stringify({ t: "cancel", id }));
    return this.#take(id);
  }

  #take(id: string): Reader | undefined {
    const call = this.#calls.get(id);
    this.#calls.delete(id);
    call?.cancelTimer();
    return call?.reader;
  }
}
