// Notices a connection that has died without closing, as happens when a phone sleeps or changes networks. After a quiet
// time it sends a ping, and if nothing at all then arrives, it gives the connection up.
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";

/**
 * How long the connection may be quiet before a ping. `awaited` applies while a person waits for the reply to a tap.
 */
const QUIET_MS = { usual: 15 * SECOND, awaited: SECOND };
/**
 * How long to wait for any frame after a ping. A browser reports nothing of a frame until all of it has arrived, so the
 * wait is longer while a large frame is on its way.
 */
export const TIMEOUT_MS = { usual: 8 * SECOND, large: 60 * SECOND, afterWake: 3 * SECOND };
/** Only more unsent bytes than this count as an upload in progress. */
const UPLOAD_BYTES = 1024;

/**
 * A request that awaits its reply changes the times above: a `small` one brings the ping forward, and a large one
 * lengthens the timeout. A `background` one changes neither.
 */
export type RequestKind = "small" | "background" | "largeRequest" | "largeReply";

interface HeartbeatOptions {
  ping(): void;
  onTimeout(): void;
  isAwaiting(kind: RequestKind): boolean;
  unsentBytes(): number;
  clock: Clock;
}

export class Heartbeat {
  readonly #options: HeartbeatOptions;
  /** Cancels the timer for the next ping or for the timeout. Only one of the two runs at a time. */
  #cancelTimer: Cancel | undefined;
  /** Set while a frame is awaited, after a ping or on connecting. */
  #timeoutMs: number | undefined;

  constructor(options: HeartbeatOptions) {
    this.#options = options;
  }

  /** Gives the connection up unless a frame arrives within `ms`, or an upload is seen to move. */
  expectFrame(ms: number): void {
    const { unsentBytes, onTimeout } = this.#options;
    const unsent = unsentBytes();
    this.#timeoutMs = ms;
    this.#after(ms, () => unsent > UPLOAD_BYTES && unsentBytes() < unsent ? this.expectFrame(ms) : onTimeout());
  }

  pingNow(timeoutMs: number): void {
    this.#options.ping();
    this.expectFrame(timeoutMs);
  }

  /**
   * The bridge closes a socket that sends nothing, so the client must ping even while event frames stream in. Only a
   * reply, or the frame that was awaited, puts off the next ping.
   */
  received({ isReply }: { isReply: boolean }): void {
    if (this.#timeoutMs || isReply) this.#pingLater();
  }

  requested(kind: RequestKind): void {
    if (kind === "small" && (this.#timeoutMs ?? Infinity) > TIMEOUT_MS.usual) this.#pingLater();
  }

  stop(): void {
    this.#cancelTimer?.();
  }

  #pingLater(): void {
    const { isAwaiting } = this.#options;
    this.#timeoutMs = undefined;
    this.#after(isAwaiting("small") ? QUIET_MS.awaited : QUIET_MS.usual, () => {
      const isSlow = isAwaiting("largeRequest") || (isAwaiting("largeReply") && !isAwaiting("small"));
      this.pingNow(isSlow ? TIMEOUT_MS.large : TIMEOUT_MS.usual);
    });
  }

  #after(ms: number, run: () => void): void {
    this.stop();
    this.#cancelTimer = this.#options.clock.after(ms, run);
  }
}
