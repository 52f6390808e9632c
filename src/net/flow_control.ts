import { KIB, MIB } from "../runtime/bytes.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { type BoundedSocket, PONG_WAIT_MS } from "./bounded_socket.ts";

/** A ping follows this many bytes. Less than the smallest window, so that a full window always has a pong to come. */
const MARK_BYTES = 32 * KIB;
/** The least that says something about the rate. A frame of this size gets a ping of its own. */
const SAMPLE_BYTES = 16 * KIB;
/** How much may be on its way: what the link carries in half a second, within these bounds. */
const WINDOW = { seconds: 0.5, min: 48 * KIB, max: MIB };
/** A phone moves, so a rate is not relied on for longer. */
const RATE_LIFETIME_MS = 30 * SECOND;
/** A link with a longer round trip counts as slow until what is sent on it shows otherwise. */
const FAR_MS = 100;
/**
 * A nearer link counts as fast if it echoes 5 KB of pings this soon, which leaves room for a delayed TCP ACK. It gets
 * several tries, since a busy phone can be late with one.
 */
const SOUNDING = { pings: 40, ms: 80, tries: 3 };
/** A library may take many pings at once for a flood: `ws` drops the connection when 60 wait for their pongs. */
const MAX_MARKS = 12;

interface Mark {
  ping: number;
  /** The bytes sent up to the ping. */
  sent: number;
  /** Where and when the frame before the ping began. */
  start: { sent: number; at: number };
  /** The same for the oldest frame that was then still on its way. */
  base: Mark["start"];
}

/**
 * How much of what was sent the peer has read, and how fast. The socket's own buffer cannot tell: the kernel and a
 * tunnel take in megabytes that the link needs a minute for. So pings mark the stream, and their pongs are receipts.
 */
export class FlowControl {
  /** Called when there may be more room. */
  onProgress: () => void = () => {};
  readonly #socket: BoundedSocket;
  readonly #clock: Clock;
  readonly #marks: Mark[] = [];
  #sent = 0;
  #marked = 0;
  #read = 0;
  #roundTripMs: number;
  #rate: { bytesPerSecond: number; at: number } | undefined;
  #window = WINDOW.min;
  /** The ping that ends the present try. */
  #sounding: { ping: number; isPadded: boolean; triesLeft: number } | undefined;
  /** A peer that ignores pings cannot be paced. */
  #isDeaf = false;
  #hasAnswered = false;
  #cancelDeafness: Cancel | undefined;

  /** `roundTripMs` may be too high. */
  constructor(socket: BoundedSocket, clock: Clock, roundTripMs: number) {
    this.#socket = socket;
    this.#clock = clock;
    this.#roundTripMs = roundTripMs;
    // No ping yet: until its pong is acknowledged, Nagle's algorithm would hold back the phone's first request.
    socket.closing.addEventListener("abort", () => this.#cancelDeafness?.());
    socket.onPong = (ping) => this.#confirm(ping);
  }

  get hasRoom(): boolean {
    return this.#sent - this.#read < this.#window || this.#isDeaf;
  }

  get isHighLatency(): boolean {
    return this.#roundTripMs >= FAR_MS;
  }

  get isProbingSpeed(): boolean {
    return !!this.#sounding && !this.#isDeaf;
  }

  /** Undefined if nothing large was sent lately. */
  get bytesPerSecond(): number | undefined {
    if (this.#isDeaf) return Infinity;
    return this.#rate && this.#clock.now() - this.#rate.at < RATE_LIFETIME_MS ? this.#rate.bytesPerSecond : undefined;
  }

  send(frame: Uint8Array, isBinary: boolean): void {
    // The first ping shows whether the peer answers at all, so it must not be stuck behind much.
    if (!this.#cancelDeafness && this.#sent + frame.length >= SAMPLE_BYTES) this.#mark(0);
    if (isBinary) this.#socket.sendBinary(frame);
    else this.#socket.sendUnmasked(frame);
    this.#sent += frame.length;
    this.#markIfDue(frame.length);
  }

  /** Finds out whether a near link is fast, unless its rate is known. */
  probeSpeed(tries = SOUNDING.tries): void {
    if ((this.isHighLatency && this.#hasAnswered) || this.bytesPerSecond !== undefined || tries === 0) return;
    // A login can take long for reasons of its own, so a link that seems far gets one bare ping.
    const isPadded = !this.isHighLatency;
    if (isPadded) this.#socket.pad(SOUNDING.pings);
    this.#sounding = { ping: this.#mark(0), isPadded, triesLeft: tries - 1 };
  }

  #markIfDue(frameBytes: number): void {
    const isDue = frameBytes >= SAMPLE_BYTES || this.#sent - this.#marked >= MARK_BYTES;
    if (isDue && this.#marks.length < MAX_MARKS && !this.#isDeaf) this.#mark(frameBytes);
  }

  #mark(frameBytes: number): number {
    const start = { sent: this.#sent - frameBytes, at: this.#clock.now() };
    const base = this.#marks[0]?.start ?? start;
    this.#cancelDeafness ??= this.#clock.after(PONG_WAIT_MS, () => {
      this.#isDeaf = true;
      this.onProgress();
    });
    const ping = this.#socket.ping();
    this.#marks.push({ ping, sent: this.#marked = this.#sent, start, base });
    return ping;
  }

  #confirm(ping: number): void {
    // A peer may answer only the newest of several pings.
    const mark = this.#marks.splice(0, this.#marks.findLastIndex((mark) => mark.ping <= ping) + 1).at(-1);
    if (!mark) return;
    this.#cancelDeafness?.();
    this.#hasAnswered = true;
    // The end of deafness puts it past the marks that are still out, and no new mark would ever make up for a step back.
    this.#read = Math.max(this.#read, mark.sent);
    if (this.#isDeaf) [this.#isDeaf, this.#read, this.#marked] = [false, this.#sent, this.#sent];
    const now = this.#clock.now();
    // The clock can be set back.
    if (now >= mark.start.at) this.#measure(mark, now);
    if (this.#sounding && this.#sounding.ping <= ping) {
      const { isPadded, triesLeft } = this.#sounding;
      this.#sounding = undefined;
      const isQuick = isPadded && now - mark.start.at <= SOUNDING.ms;
      if (isQuick && this.bytesPerSecond === undefined) this.#rate = { bytesPerSecond: Infinity, at: now };
      this.probeSpeed(triesLeft);
    }
    this.#markIfDue(0);
    this.onProgress();
  }

  #measure({ sent, start, base }: Mark, now: number): void {
    const [bytes, ms] = [sent - base.sent, now - base.at];
    if (bytes >= SAMPLE_BYTES) {
      // The round trip may be too high, and taking all of it off would make a slow link look instant.
      const bytesPerSecond = bytes * SECOND / Math.max(1, ms - this.#roundTripMs, ms / 2);
      this.#rate = { bytesPerSecond, at: now };
      this.#window = Math.min(Math.max(bytesPerSecond * WINDOW.seconds, WINDOW.min), WINDOW.max);
    }
    this.#roundTripMs = Math.min(this.#roundTripMs, now - start.at);
  }
}
