// Estimates how much of what was sent on a WebSocket the peer has read, and how fast, so that a sender can hold data
// back on a slow link. The socket's own buffer cannot tell: the kernel and a tunnel take in megabytes that the link
// needs a minute for. So pings are put into the stream as checkpoints, and each pong acknowledges the bytes before its
// ping.
import { KIB, MIB } from "../runtime/bytes.ts";
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";
import { type BoundedSocket, PONG_WAIT_MS } from "./bounded_socket.ts";

/** The most bytes between two checkpoints. */
const CHECKPOINT_BYTES = 32 * KIB;
/** The fewest bytes from which a rate can be measured. A frame of this size gets a checkpoint of its own. */
const SAMPLE_BYTES = 16 * KIB;
/** How many bytes may be unacknowledged: what the link carries in half a second, within these bounds. */
const WINDOW = { seconds: 0.5, min: 48 * KIB, max: MIB };
/**
 * The share of the window that deltas may fill. They lose nothing by waiting, since they are then merged, and all that
 * is on its way delays an approval. The smallest window takes a whole second at 50 KB/s.
 */
const DELTA_SHARE = 1 / 3;
/** While pongs come this soon, nothing piles up. Deltas may then fill the whole window, which needs fewer pings. */
const PROMPT_PONG_MS = 25;
/** A phone can move to another network, so a measured rate is not relied on for longer than this. */
const RATE_LIFETIME_MS = 30 * SECOND;
/** A link with a longer round trip counts as slow until what is sent on it shows otherwise. */
const HIGH_LATENCY_MS = 100;
/**
 * A low-latency link counts as fast if it echoes 5 KB of pings within `ms`, which leaves room for a delayed TCP ACK.
 * The probe is tried several times, since a busy phone can be late once.
 */
const SPEED_PROBE = { pings: 40, ms: 80, tries: 3 };
/** A library may take many pings at once for a flood: `ws` drops the connection when 60 wait for their pongs. */
const MAX_CHECKPOINTS = 12;

interface Checkpoint {
  ping: number;
  /** The bytes sent up to the ping. */
  sent: number;
  /** Where and when the frame before the ping began. */
  start: { sent: number; at: number };
  /** Where and when the frame of the oldest unanswered checkpoint began. The rate is measured from there. */
  sampleStart: Checkpoint["start"];
}

export class FlowControl {
  /** Called when there may be more room. */
  onProgress: () => void = () => {};
  readonly #socket: BoundedSocket;
  readonly #clock: Clock;
  readonly #checkpoints: Checkpoint[] = [];
  #sent = 0;
  /** The bytes sent up to the last checkpoint. */
  #checkpointed = 0;
  /** The bytes that the peer has acknowledged. */
  #read = 0;
  /** Deltas wait until the peer has acknowledged this many bytes. */
  #deltasPausedUntil = 0;
  #roundTripMs: number;
  #rate: { bytesPerSecond: number; at: number } | undefined;
  #window = WINDOW.min;
  #deltaShare = DELTA_SHARE;
  /** The speed probe that is under way. The pong for `ping` ends its present try. */
  #speedProbe: { ping: number; isPadded: boolean; triesLeft: number } | undefined;
  /** Set while the first ping is overdue. Without pongs there can be no flow control, so nothing is held back. */
  #ignoresPings = false;
  #hasAnswered = false;
  #cancelFirstPongTimer: Cancel | undefined;

  /** `roundTripMs` is a first estimate. It may be too high, and pongs can only lower it. */
  constructor(socket: BoundedSocket, clock: Clock, roundTripMs: number) {
    this.#socket = socket;
    this.#clock = clock;
    this.#roundTripMs = roundTripMs;
    // Send no ping yet. Until its pong had been acknowledged, Nagle's algorithm would hold back the phone's first
    // request.
    socket.closing.addEventListener("abort", () => this.#cancelFirstPongTimer?.());
    socket.onPong = (ping) => this.#onPong(ping);
  }

  get hasRoom(): boolean {
    return this.#sent - this.#read < this.#window || this.#ignoresPings;
  }

  get areDeltasPaused(): boolean {
    return this.#read < this.#deltasPausedUntil;
  }

  get hasRoomForDeltas(): boolean {
    return (!this.areDeltasPaused && this.#sent - this.#read < this.#window * this.#deltaShare) || this.#ignoresPings;
  }

  get isHighLatency(): boolean {
    return this.#roundTripMs >= HIGH_LATENCY_MS;
  }

  get isProbingSpeed(): boolean {
    return !!this.#speedProbe && !this.#ignoresPings;
  }

  /**
   * Undefined if nothing large was sent lately. Infinity if the link has passed the speed probe, or the peer ignores
   * pings.
   */
  get bytesPerSecond(): number | undefined {
    if (this.#ignoresPings) return Infinity;
    return this.#rate && this.#clock.now() - this.#rate.at < RATE_LIFETIME_MS ? this.#rate.bytesPerSecond : undefined;
  }

  send(frame: Uint8Array, isBinary: boolean): void {
    // The first ping shows whether the peer answers at all, so it must not be stuck behind much.
    if (!this.#cancelFirstPongTimer && this.#sent + frame.length >= SAMPLE_BYTES) this.#addCheckpoint(0);
    if (isBinary) this.#socket.sendBinary(frame);
    else this.#socket.sendUnmasked(frame);
    this.#sent += frame.length;
    this.#addCheckpointIfDue(frame.length);
  }

  /** Leaves no room for deltas until the peer has read all that has been sent. */
  pauseDeltas(): void {
    if (this.#sent > this.#checkpointed && this.#canAddCheckpoint()) this.#addCheckpoint(0);
    this.#deltasPausedUntil = this.#checkpointed;
  }

  /** Finds out whether a low-latency link is fast, unless its rate is already known. */
  probeSpeed(tries = SPEED_PROBE.tries): void {
    if ((this.isHighLatency && this.#hasAnswered) || this.bytesPerSecond !== undefined || tries === 0) return;
    // The first round trip is the login's, which can be slow for other reasons than the link. So a link that seems to
    // have a high latency gets one ping without padding, to measure it again.
    const isPadded = !this.isHighLatency;
    if (isPadded) this.#socket.sendPadding(SPEED_PROBE.pings);
    this.#speedProbe = { ping: this.#addCheckpoint(0), isPadded, triesLeft: tries - 1 };
  }

  #addCheckpointIfDue(frameBytes: number): void {
    // Closer together than what deltas may fill, so that whoever waits for room has a pong to come.
    const interval = Math.min(CHECKPOINT_BYTES, this.#window * this.#deltaShare / 2);
    const isDue = frameBytes >= SAMPLE_BYTES || this.#sent - this.#checkpointed >= interval;
    if (isDue && this.#canAddCheckpoint()) this.#addCheckpoint(frameBytes);
  }

  #canAddCheckpoint(): boolean {
    return this.#checkpoints.length < MAX_CHECKPOINTS && !this.#ignoresPings;
  }

  #addCheckpoint(frameBytes: number): number {
    const start = { sent: this.#sent - frameBytes, at: this.#clock.now() };
    const sampleStart = this.#checkpoints[0]?.start ?? start;
    this.#cancelFirstPongTimer ??= this.#clock.after(PONG_WAIT_MS, () => {
      this.#ignoresPings = true;
      this.onProgress();
    });
    const ping = this.#socket.ping();
    this.#checkpoints.push({ ping, sent: this.#checkpointed = this.#sent, start, sampleStart });
    return ping;
  }

  #onPong(ping: number): void {
    // A peer may answer only the newest of several pings.
    const answered = this.#checkpoints.findLastIndex((checkpoint) => checkpoint.ping <= ping) + 1;
    const checkpoint = this.#checkpoints.splice(0, answered).at(-1);
    if (!checkpoint) return;
    this.#cancelFirstPongTimer?.();
    this.#hasAnswered = true;
    // When a peer that ignored pings answers after all, `#read` jumps past the checkpoints that are still unanswered.
    // Their pongs must not move it back: no new checkpoint would ever make up for that, and sending would stall.
    this.#read = Math.max(this.#read, checkpoint.sent);
    if (this.#ignoresPings) [this.#ignoresPings, this.#read, this.#checkpointed] = [false, this.#sent, this.#sent];
    const now = this.#clock.now();
    // The clock can be set back.
    if (now >= checkpoint.start.at) this.#measure(checkpoint, now);
    if (this.#speedProbe && this.#speedProbe.ping <= ping) {
      const { isPadded, triesLeft } = this.#speedProbe;
      this.#speedProbe = undefined;
      const isQuick = isPadded && now - checkpoint.start.at <= SPEED_PROBE.ms;
      if (isQuick && this.bytesPerSecond === undefined) this.#rate = { bytesPerSecond: Infinity, at: now };
      this.probeSpeed(triesLeft);
    }
    this.#addCheckpointIfDue(0);
    this.onProgress();
  }

  #measure({ sent, start, sampleStart }: Checkpoint, now: number): void {
    const [bytes, ms] = [sent - sampleStart.sent, now - sampleStart.at];
    if (bytes >= SAMPLE_BYTES) {
      // The estimate of the round trip may be too high, and subtracting all of it would make a slow link look instant.
      const bytesPerSecond = bytes * SECOND / Math.max(1, ms - this.#roundTripMs, ms / 2);
      this.#rate = { bytesPerSecond, at: now };
      this.#window = Math.min(Math.max(bytesPerSecond * WINDOW.seconds, WINDOW.min), WINDOW.max);
    }
    this.#roundTripMs = Math.min(this.#roundTripMs, now - start.at);
    this.#deltaShare = now - start.at <= PROMPT_PONG_MS ? 1 : DELTA_SHARE;
  }
}
