// Notices a connection that has died without closing, as happens when a phone sleeps or changes networks. After a quiet
// time it sends a ping, and if nothing at all then arrives, it gives the connection up.
import { type Cancel, type Clock, SECOND } from "../runtime/clock.ts";

/** How long the connection may be quiet before a ping. It is short while a person waits for the answer to a tap. */
const QUIET_MS = { usual: 15 * SECOND, awaited: SECOND };
/** A browser shows nothing of a frame until it is whole, so a connection that carries a large one gets more time. */
export const TIMEOUT_MS = { usual: 8 * SECOND, large: 60 * SECOND, afterWake: 3 * SECOND };
/** Less than this in the socket's buffer is no upload. */
const UPLOAD_BYTES = 1024;

/** What a request that has no reply yet means for those times. A `background` one changes neither. */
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
  /** For the next ping or for the timeout. Only one of them is due at a time. */
  #cancelTimer: Cancel | undefined;
  /** Set while a sign of life is awaited. */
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

  /** An event in a stream of them does not put off the next ping: the bridge closes a socket that sends nothing. */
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
