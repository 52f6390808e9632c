// Wraps a WebSocket so that its peer cannot make the process hold memory without bound, or wait for ever. It limits
// what may arrive before login, the length of a silence and the unread backlog, and it can test whether the peer is
// reading.
//
// Sockets come from `ws` on Node's HTTP server, because Deno's own server can neither bound a fragmented message nor
// drop a peer that has stopped reading.
import type { Buffer } from "node:buffer";
import type { Duplex } from "node:stream";
// @ts-types="@types/ws"
import type { WebSocket } from "ws";
import { type Cancel, type Clock, SECOND, within } from "../runtime/clock.ts";
import type { OwnerBudget, Reservation } from "./memory_budget.ts";
import { MAX_BATCHED_BYTES, textFrames } from "./text_frames.ts";

/** One burst may pass the backlog limit, up to this many times over, if the peer then catches up in time. */
const BURST_FACTOR = 4;
const CATCH_UP_MS = 2 * SECOND;
/** How long a closing socket may take to deliver its close code. Before login nothing is queued ahead of the code. */
const LINGER_MS = { authenticated: 30 * SECOND, unauthenticated: SECOND };
/** How long a pong may take. The DeepPilot apps wait as long for theirs. */
export const PONG_WAIT_MS = 4 * SECOND;
/** A pong can be stuck behind an upload, so the wait is repeated while bytes arrive, up to this many times. */
const MAX_PONG_WAITS = 15;
/** The largest payload that a ping can have. Pings carry a serial number, and this parses as 0, which none has. */
const PADDING = "0".repeat(125);

interface SocketLimits {
  /** All that a peer may send before it has logged in, framing included. More closes with 1009. */
  unauthenticatedBytes: number;
  /** Silence for this long closes with 1001. */
  idleMs: number;
  /** More than this waiting to be read closes with 1013. */
  backlogBytes: number;
}

export class BoundedSocket {
  /** Never called once the socket has begun to close. */
  onMessage: (data: Buffer, isBinary: boolean) => void = () => {};
  /** Called with the number of the ping that was answered. The peer has read all that was sent before that ping. */
  onPong: (ping: number) => void = () => {};
  /** Resolves when the connection is really gone. */
  readonly closed: Promise<void>;
  readonly #ws: WebSocket;
  readonly #stream: Duplex;
  readonly #clock: Clock;
  readonly #limits: SocketLimits;
  readonly #closing = new AbortController();
  #isAuthenticated = false;
  /** Charges the message that is still arriving to the memory budget. */
  #reservation: Reservation | undefined;
  /**
   * After an error `ws` keeps the bytes that it has and drops all later ones, so those are not charged to the budget.
   */
  #hasFailed = false;
  #received = 0;
  #queuedBytes = 0;
  #isClosing = false;
  #batch: Uint8Array[] = [];
  #silent = false;
  #pings = 0;
  /** The probes that wait for a pong, by the number of their ping. */
  readonly #probes = new Map<number, (answered: boolean) => void>();
  #cancelIdle: Cancel | undefined;
  #cancelCatchUp: Cancel | undefined;
  #cancelLinger: Cancel | undefined;

  constructor(ws: WebSocket, stream: Duplex, { clock, limits }: { clock: Clock; limits: SocketLimits }) {
    this.#ws = ws;
    this.#stream = stream;
    this.#clock = clock;
    this.#limits = limits;
    // Count bytes, not messages: the size limit of `ws` is fixed at the upgrade and cannot change at login, and a slow
    // upload must not count as silence.
    stream.prependListener("data", (chunk: Buffer) => this.#onBytes(chunk.length));
    ws.on("message", (data, isBinary) => {
      this.#reservation?.clear();
      if (!this.#isClosing) this.onMessage(data as Buffer, isBinary);
    });
    // A peer may answer only the newest of several pings.
    ws.on("pong", (data) => {
      const answered = Number(String(data));
      for (const [ping, settle] of this.#probes) if (ping <= answered) settle(true);
      this.onPong(answered);
    });
    // `ws` has already sent the fitting close code.
    ws.on("error", () => {
      this.#hasFailed = true;
      this.#beginClosing();
    });
    this.closed = new Promise((resolve) =>
      ws.on("close", () => {
        this.#beginClosing();
        this.#cancelLinger?.();
        this.#reservation?.clear();
        resolve();
      })
    );
    this.#onBytes(0);
  }

  /** Aborts as soon as either side begins to close. */
  get closing(): AbortSignal {
    return this.#closing.signal;
  }

  get isClosing(): boolean {
    return this.#isClosing;
  }

  /** Bytes that the peer has yet to read and that this process still holds. */
  get backlog(): number {
    return this.#ws.bufferedAmount + this.#queuedBytes;
  }

  /** Reports the size of the caller's own send queue, which counts as part of the backlog. */
  setQueuedBytes(bytes: number): void {
    this.#queuedBytes = bytes;
    this.#checkBacklog();
  }

  /** Set from a probe that got no answer until the peer next sends anything. */
  get isSilent(): boolean {
    return this.#silent;
  }

  /**
   * Sends a ping, and resolves to whether the peer has read all that was sent before it. Only the pong proves that:
   * other bytes may have left the peer earlier. A silent socket stays open, since it may be a slow link with a long
   * reply ahead of the ping.
   */
  async probe(): Promise<boolean> {
    if (this.#isClosing || this.#silent) return false;
    const ping = this.ping();
    const answer = new Promise<boolean>((resolve) => this.#probes.set(ping, resolve))
      .finally(() => this.#probes.delete(ping));
    for (let waits = 1;; waits++) {
      const received = this.#received;
      const answered = await within(this.#clock, PONG_WAIT_MS, answer);
      if (answered !== undefined) return answered;
      this.#silent = this.#received === received;
      // Fail all probes together and in order, or a later probe could fail before an earlier one.
      if (this.#silent) this.#failProbes();
      else if (waits === MAX_PONG_WAITS) this.#probes.get(ping)?.(true);
    }
  }

  /** Returns the ping's number. The peer's library answers by itself, which keeps the socket from counting as idle. */
  ping(): number {
    this.#cork();
    this.#flush();
    this.#ws.ping(String(++this.#pings));
    return this.#pings;
  }

  /** Sends filler for a speed probe, as pings, which the peer's library echoes and its app never sees. */
  sendPadding(pings: number): void {
    this.#cork();
    for (let sent = 0; sent < pings; sent++) this.#ws.ping(PADDING);
  }

  markAuthenticated(): void {
    this.#isAuthenticated = true;
  }

  /**
   * Charges incoming messages to `budget`. A socket that the budget evicts is terminated without a close code, because
   * `ws` holds on to the unfinished message until the socket is gone.
   */
  chargeTo(budget: OwnerBudget): void {
    this.#reservation = budget(() => this.terminate());
  }

  /** Sends UTF-8 as a text frame. Frames of one burst share one write, which leaves as soon as the burst is over. */
  send(text: Uint8Array, onWritten?: () => void): void {
    this.#send(text, { binary: false }, onWritten);
  }

  /**
   * Like `send`, but cheaper, since it builds the frames itself. It does not mask them, so only a server may use it.
   */
  sendUnmasked(text: Uint8Array): void {
    if (text.length > MAX_BATCHED_BYTES) return this.send(text);
    if (this.#isClosing || this.#batch.push(text) > 1) return;
    queueMicrotask(() => {
      this.#flush();
      this.#checkBacklog();
    });
  }

  sendBinary(data: Uint8Array): void {
    this.#send(data, { binary: true });
  }

  close(code: number, reason: string): void {
    if (this.#isClosing) return;
    this.#flush();
    this.#ws.close(code, reason);
    this.#beginClosing();
  }

  terminate(): void {
    this.#ws.terminate();
  }

  #send(data: Uint8Array, options: { binary: boolean }, onWritten?: () => void): void {
    if (this.#isClosing) return onWritten?.();
    this.#cork();
    this.#flush();
    this.#ws.send(data, options, onWritten);
    this.#checkBacklog();
  }

  #flush(): void {
    const texts = this.#batch;
    if (texts.length === 0) return;
    this.#batch = [];
    if (this.#ws.readyState === this.#ws.OPEN) this.#stream.write(textFrames(texts));
  }

  /** Holds back the stream until the next microtask, so that all that `ws` writes in one burst leaves in one write. */
  #cork(): void {
    if (this.#stream.writableCorked) return;
    this.#stream.cork();
    queueMicrotask(() => this.#stream.uncork());
  }

  #failProbes(): void {
    for (const settle of this.#probes.values()) settle(false);
  }

  #onBytes(count: number): void {
    this.#received += count;
    this.#silent = false;
    if (!this.#hasFailed) this.#reservation?.add(count);
    if (!this.#isAuthenticated && this.#received > this.#limits.unauthenticatedBytes) {
      this.close(1009, "too much data before login");
      // Left attached, `ws` would go on collecting the message. The rest is read and dropped instead.
      this.#stream.removeAllListeners("data").resume().end();
    }
    if (this.#isClosing) return;
    this.#cancelIdle?.();
    this.#cancelIdle = this.#clock.after(this.#limits.idleMs, () => this.close(1001, "idle"));
  }

  #checkBacklog(): void {
    const { backlogBytes } = this.#limits;
    const giveUp = () => this.close(1013, "too slow to read");
    if (this.backlog <= backlogBytes || this.#isClosing) return;
    if (this.backlog > backlogBytes * BURST_FACTOR) return giveUp();
    this.#cancelCatchUp ??= this.#clock.after(CATCH_UP_MS, () => {
      this.#cancelCatchUp = undefined;
      if (this.backlog > backlogBytes) giveUp();
    });
  }

  #beginClosing(): void {
    if (this.#isClosing) return;
    this.#isClosing = true;
    this.#cancelIdle?.();
    this.#cancelCatchUp?.();
    const lingerMs = LINGER_MS[this.#isAuthenticated ? "authenticated" : "unauthenticated"];
    this.#cancelLinger = this.#clock.after(lingerMs, () => this.terminate());
    this.#closing.abort();
    this.#failProbes();
  }
}
