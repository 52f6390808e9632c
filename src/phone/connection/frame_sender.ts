import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { FlowControl } from "../../net/flow_control.ts";
import { KIB } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import { firstPage, PAGE_BYTES } from "../../sessions/truncate.ts";
import type { EventFrame } from "../events/event_frame.ts";
import { compress, isBinary } from "./encoding.ts";
import { SendQueue } from "./send_queue.ts";

/** A page holds what the link carries in this time. With a window ahead of it, a pong still makes the apps' 4 s. */
const PAGE_SECONDS = 1.25;
const MIN_PAGE_BYTES = 64 * KIB;
/** Text and code seldom shrink more. */
const BEST_DEFLATION = 4;
/** A page up to this size takes its place in line like any other frame. */
const SMALL_PAGE_BYTES = 8 * KIB;
/** How much may pass something large before that gets a place in line. */
const MAX_PASSING_BYTES = 128 * KIB;

export interface LinkFacts {
  /** It may be too high. */
  roundTripMs: number;
  /** The phone accepts `deflate-raw`. */
  deflates: boolean;
}

/** Something large, which lets the line go first, and is made only when its turn comes. */
interface Bulk {
  bytes: number;
  /** It will be cut to what the link carries. */
  isSized: boolean;
  isSounded?: boolean;
  send(): void;
}

/**
 * All that leaves on one connection after its login. A frame is written at once while the link has room. Otherwise it
 * waits here, where deltas can still be merged and small frames can still pass large replies.
 */
export class FrameSender {
  readonly #socket: BoundedSocket;
  readonly #flow: FlowControl;
  readonly #deflates: boolean;
  readonly #queue: SendQueue;
  readonly #bulk: Bulk[] = [];
  /** The bytes that have left the line since it last let something large go. */
  #passed = 0;

  constructor(socket: BoundedSocket, clock: Clock, { roundTripMs, deflates }: LinkFacts) {
    this.#socket = socket;
    this.#flow = new FlowControl(socket, clock, roundTripMs);
    this.#deflates = deflates;
    this.#queue = new SendQueue(clock);
    this.#flow.onProgress = () => this.#pump();
    // Whoever waits for a turn must not wait for ever. Nothing is written any more.
    socket.closing.addEventListener("abort", () => queueMicrotask(() => this.#pump()));
  }

  get isHighLatency(): boolean {
    return this.#flow.isHighLatency;
  }

  /** No page of more JSON than this will be sent whole, so reading more would be wasted. */
  get maxPageBytes(): number {
    if (this.#flow.bytesPerSecond === undefined) return PAGE_BYTES;
    return Math.min(PAGE_BYTES, this.#pageBytes() * (this.#deflates ? BEST_DEFLATION : 1));
  }

  /** Frames that are given here leave in that order. */
  send(frame: Uint8Array, event?: EventFrame): void {
    if (this.#queue.bytes === 0 && this.#hasRoom()) return this.#write(frame);
    this.#queue.add(frame, event);
    this.#reportWaiting();
  }

  /** Needs no room, and keeps its place in line only while that costs little. */
  sendUrgent(frame: Uint8Array): void {
    if (this.#queue.bytes === 0) return this.#write(frame);
    this.#queue.addUrgent(frame, () => this.#write(frame));
    this.#reportWaiting();
  }

  /** Calls `send`, which sends about `bytes`, when the link is free. */
  whenFree(bytes: number, send: () => void | Promise<void>, isSized = false): Promise<void> {
    const sent = new Promise<void>((resolve, reject) => {
      this.#bulk.push({ bytes, isSized, send: () => Promise.try(send).then(resolve, reject) });
    });
    this.#pump();
    return sent;
  }

  /**
   * Calls `send` with as many of the first items as suit the link, and at least one. They are read again after a wait,
   * so that a snapshot is never older than a push that left before it. With `whole`, only the protocol limits the page.
   */
  sendPage<T>(
    read: () => Iterable<T>,
    send: (page: T[]) => void | Promise<void>,
    { whole = false } = {},
  ): void | Promise<void> {
    const page = firstPage(read());
    const json = Buffer.from(JSON.stringify(page));
    if (json.length <= SMALL_PAGE_BYTES) return send(page);
    const fits = whole || json.length <= this.#pageBytes() || this.#onWire(json).length <= this.#pageBytes();
    if (fits && this.#isFree()) return send(page);
    const reread = () => whole ? firstPage(read()) : this.#trim(firstPage(read()));
    return this.whenFree(json.length, () => send(reread()), !fits);
  }

  /** Whether the phone proves to have read all that is in line now. */
  async confirm(): Promise<boolean> {
    // A ping passes the line, so only one that left after the last frame counts.
    for (const until = this.#queue.taken + this.#queue.length;;) {
      const isAfter = this.#queue.taken >= until || this.#queue.bytes === 0;
      if (!await this.#socket.probe()) return false;
      if (isAfter) return true;
    }
  }

  /** Writes what is in line whether there is room or not, since a close frame is about to follow. */
  flush(): void {
    for (let frame; (frame = this.#queue.take());) this.#write(frame);
    this.#reportWaiting();
  }

  #pump(): void {
    while (this.#hasRoom()) {
      const [bulk] = this.#bulk;
      const isReady = bulk && (!this.#flow.isProbingSpeed || this.#socket.isClosing);
      // Several replies that stream at once can keep the line from ever being empty.
      const frame = isReady && this.#passed > MAX_PASSING_BYTES ? undefined : this.#queue.take();
      if (frame) {
        this.#passed = bulk ? this.#passed + frame.length : 0;
        this.#write(frame);
      } else if (!isReady) break;
      else if (bulk.isSized && !bulk.isSounded) {
        bulk.isSounded = true;
        this.#flow.probeSpeed();
      } else {
        this.#bulk.shift();
        this.#passed = 0;
        bulk.send();
      }
    }
    this.#reportWaiting();
  }

  #write(frame: Uint8Array): void {
    if (this.#socket.isClosing) return;
    const data = this.#onWire(frame);
    this.#flow.send(data, isBinary(data));
  }

  #trim<T>(items: T[]): T[] {
    const budget = this.#pageBytes();
    let page = items;
    while (budget < PAGE_BYTES && page.length > 1) {
      const json = Buffer.from(JSON.stringify(page));
      const excess = this.#onWire(json).length / budget;
      if (excess <= 1) break;
      page = firstPage(page, json.length / excess - 1);
    }
    return page;
  }

  #pageBytes(): number {
    return Math.max(MIN_PAGE_BYTES, (this.#flow.bytesPerSecond ?? 0) * PAGE_SECONDS);
  }

  #onWire(frame: Uint8Array): Uint8Array {
    return this.#deflates ? compress(frame) : frame;
  }

  #hasRoom(): boolean {
    return this.#flow.hasRoom || this.#socket.isClosing;
  }

  #isFree(): boolean {
    return this.#queue.bytes + this.#bulk.length === 0 && this.#hasRoom();
  }

  #reportWaiting(): void {
    const most = this.#bulk.length > 0 && this.#flow.bytesPerSecond !== undefined ? this.#pageBytes() : Infinity;
    const bulkBytes = this.#bulk.reduce(
      (sum, { bytes, isSized }) => sum + (isSized ? Math.min(bytes, most) : bytes),
      0,
    );
    this.#socket.setWaiting(this.#queue.bytes + bulkBytes);
  }
}
