// Schedules all that the bridge sends on one connection after its login, so that a slow link stays responsive. A frame
// is written at once while flow control has room, and otherwise waits in the send queue, where deltas can be merged.
// Large replies wait apart from that queue, so that small frames can overtake them and pages can be sized to the link.
import { Buffer } from "node:buffer";
import type { BoundedSocket } from "../../net/bounded_socket.ts";
import { FlowControl } from "../../net/flow_control.ts";
import { jsonBytes, KIB } from "../../runtime/bytes.ts";
import type { Clock } from "../../runtime/clock.ts";
import { firstPage, PAGE_BYTES } from "../../sessions/truncate.ts";
import type { EventFrame } from "../events/event_frame.ts";
import { compress, isBinary } from "./encoding.ts";
import { type Renumber, SendQueue } from "./send_queue.ts";

/**
 * A page holds what the link carries in this time. A pong behind a page and a full window still meets the apps' 4 s.
 */
const PAGE_SECONDS = 1.25;
const MIN_PAGE_BYTES = 64 * KIB;
/** Deflating seldom shrinks text and code by more than this factor. */
const BEST_COMPRESSION_RATIO = 4;
/** A page up to this size joins the send queue like any other frame. */
const SMALL_PAGE_BYTES = 8 * KIB;
/** How many bytes of the send queue may overtake a bulk send before that gets its turn. */
const MAX_OVERTAKING_BYTES = 128 * KIB;

export interface LinkInfo {
  /** As measured during the login, so it may be too high. */
  roundTripMs: number;
  /** The phone accepts `deflate-raw`. */
  deflates: boolean;
}

/**
 * A large reply or a chunk of a file. It lets the send queue go first, and its frame is built only when its turn comes.
 */
interface BulkSend {
  bytes: number;
  /** It is a page that will be trimmed to what the link carries, so the link's speed is probed first. */
  isSizedToLink: boolean;
  hasProbedSpeed?: boolean;
  send(): void;
}

export class FrameSender {
  readonly #socket: BoundedSocket;
  readonly #flow: FlowControl;
  readonly #deflates: boolean;
  readonly #queue: SendQueue;
  readonly #bulk: BulkSend[] = [];
  /** How many bytes of the send queue have overtaken the bulk send that is next. */
  #overtakingBytes = 0;

  constructor(socket: BoundedSocket, clock: Clock, { roundTripMs, deflates }: LinkInfo) {
    this.#socket = socket;
    this.#flow = new FlowControl(socket, clock, roundTripMs);
    this.#deflates = deflates;
    this.#queue = new SendQueue(clock);
    this.#flow.onProgress = () => this.#pump();
    // Callers of `sendBulk` must not wait for ever on a closed socket, so run them all. Nothing is written any more.
    socket.closing.addEventListener("abort", () => queueMicrotask(() => this.#pump()));
  }

  get isHighLatency(): boolean {
    return this.#flow.isHighLatency;
  }

  /** No page of more JSON than this will be sent whole, so reading more would be wasted. */
  get maxPageBytes(): number {
    if (this.#flow.bytesPerSecond === undefined) return PAGE_BYTES;
    return Math.min(PAGE_BYTES, this.#pageBytes() * (this.#deflates ? BEST_COMPRESSION_RATIO : 1));
  }

  renumberWith(renumber: Renumber): void {
    this.#queue.renumber = renumber;
  }

  /** Frames that are given here leave in that order, but for the changes that the send queue makes. */
  send(frame: Uint8Array, event?: EventFrame): void {
    if (this.#queue.bytes === 0 && this.#hasRoom() && (!event?.text || this.#flow.hasRoomForDeltas)) {
      return this.#write(frame);
    }
    this.#queue.add(frame, event);
    if (this.#flow.areDeltasPaused) this.#queue.fallBehind();
    this.#queued();
  }

  /** For a short reply that carries no state. It overtakes the send queue if that does not move soon enough. */
  sendUrgent(frame: Uint8Array): void {
    if (this.#queue.bytes === 0) return this.#write(frame);
    this.#queue.addUrgent(frame, () => this.#write(frame));
    this.#queued();
  }

  /**
   * For a chunk of a file, whose bulk send has had its turn. It stays out of the send queue, where the ack that ends
   * the download could overtake it.
   */
  sendChunk(frame: Uint8Array): void {
    this.#write(frame);
  }

  /** Calls `send`, which sends about `bytes`, once the link has room and smaller frames have had their turn. */
  sendBulk(bytes: number, send: () => void | Promise<void>, isSizedToLink = false): Promise<void> {
    const sent = new Promise<void>((resolve, reject) => {
      this.#bulk.push({ bytes, isSizedToLink, send: () => Promise.try(send).then(resolve, reject) });
    });
    this.#pump();
    return sent;
  }

  /**
   * Calls `send` with what `read` gives. A large value waits until the link has room, and is read again then, so that it
   * is never older than an event frame that left before it.
   */
  sendSnapshot<T>(read: () => T, send: (value: T) => void | Promise<void>): void | Promise<void> {
    const value = read();
    if (this.#isIdle()) return send(value);
    const bytes = jsonBytes(value);
    return bytes <= SMALL_PAGE_BYTES ? send(value) : this.sendBulk(bytes, () => send(read()));
  }

  /**
   * Calls `send` with as many of the first items of `read()` as suit the link, and at least one. They are read again
   * if the page has to wait. With `whole`, only the protocol's limit applies to the page.
   */
  sendPage<T>(
    read: () => Iterable<T>,
    send: (page: T[]) => void | Promise<void>,
    { whole = false } = {},
  ): void | Promise<void> {
    if (whole) return this.sendSnapshot(() => firstPage(read()), send);
    const page = firstPage(read());
    const json = Buffer.from(JSON.stringify(page));
    if (json.length <= SMALL_PAGE_BYTES) return send(page);
    const fits = json.length <= this.#pageBytes() || this.#onWire(json).length <= this.#pageBytes();
    if (fits && this.#isIdle()) return send(page);
    return this.sendBulk(json.length, () => send(this.#trim(firstPage(read()))), !fits);
  }

  /** Resolves to whether a pong proves that the phone has read all that is now sent or in the send queue. */
  async confirm(): Promise<boolean> {
    // A ping overtakes the send queue, so only a ping that left after the last of those frames counts.
    for (const hasLeft = this.#queue.mark();;) {
      const isAfter = hasLeft();
      if (!await this.#socket.probe()) return false;
      if (isAfter) return true;
    }
  }

  /** Writes the whole send queue whether there is room or not, since a close frame is about to follow. */
  flush(): void {
    for (let next; (next = this.#queue.take());) this.#write(next.frame);
    this.#reportQueuedBytes();
  }

  #queued(): void {
    this.#reportQueuedBytes();
    // Not at once: the caller may have more event frames for this connection, which new seqs must not get ahead of.
    if (this.#hasRoom() && !this.#queue.canWait) queueMicrotask(() => this.#pump());
  }

  #pump(): void {
    if (this.#socket.isClosing) this.#queue.clear();
    let hasSentMerged = false;
    while (this.#hasRoom()) {
      const [bulk] = this.#bulk;
      const isReady = bulk && (!this.#flow.isProbingSpeed || this.#socket.isClosing);
      // Several replies that stream at once can keep the send queue from ever being empty, and would starve a bulk
      // send.
      const yields = isReady && this.#overtakingBytes > MAX_OVERTAKING_BYTES;
      const waits = !bulk && this.#queue.canWait && !this.#flow.hasRoomForDeltas;
      const next = yields || waits ? undefined : this.#queue.take();
      if (next) {
        this.#overtakingBytes = bulk ? this.#overtakingBytes + next.frame.length : 0;
        hasSentMerged ||= next.isMerged;
        this.#write(next.frame);
      } else if (!isReady) break;
      else if (bulk.isSizedToLink && !bulk.hasProbedSpeed) {
        bulk.hasProbedSpeed = true;
        this.#flow.probeSpeed();
      } else {
        this.#bulk.shift();
        this.#overtakingBytes = 0;
        bulk.send();
      }
    }
    // The link does not keep up with single deltas. If they were sent again now, they would soon fill it again.
    if (hasSentMerged) this.#flow.pauseDeltas();
    this.#reportQueuedBytes();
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

  #isIdle(): boolean {
    return this.#queue.bytes + this.#bulk.length === 0 && this.#hasRoom();
  }

  #reportQueuedBytes(): void {
    const most = this.#bulk.length > 0 && this.#flow.bytesPerSecond !== undefined ? this.#pageBytes() : Infinity;
    const bulkBytes = this.#bulk.reduce(
      (sum, { bytes, isSizedToLink }) => sum + (isSizedToLink ? Math.min(bytes, most) : bytes),
      0,
    );
    this.#socket.setQueuedBytes(this.#queue.bytes + bulkBytes);
  }
}
