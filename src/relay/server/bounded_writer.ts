// Limits how far a phone may fall behind on its events socket or stream. A frame is never left out: the phone gets all
// of them, or is cut off.
import { Buffer } from "node:buffer";
import { MIB } from "../../runtime/bytes.ts";
import { type Cancel, SECOND } from "../../runtime/clock.ts";
import { V1Error } from "../wire.ts";
import type { RelayContext } from "./context.ts";

/** Above the largest frame that a desktop may send. */
export const MAX_BACKLOG_BYTES = 24 * MIB;
/** A burst may exceed `eventQueueSize` frames, if the phone catches up within this time. */
const CATCH_UP_MS = 2 * SECOND;

export const TOO_SLOW = new V1Error("too_slow", "The phone fell too far behind. Connect again, and reload");

interface Sink {
  write(bytes: Uint8Array, onWritten: () => void): void;
  /** Must end the socket or stream, with an error. */
  overflow(): void;
}

/** Returns a function that writes a frame to `sink`, and counts it until it has been sent. */
export function boundedWriter(sink: Sink, { settings, metrics, clock }: RelayContext): (text: string) => void {
  const waiting = { frames: 0, bytes: 0 };
  let cancelCatchUp: Cancel | undefined;
  let isCutOff = false;
  function cutOff(): void {
    if (isCutOff) return;
    isCutOff = true;
    metrics.overflow("slow_phone");
    sink.overflow();
  }
  return (text) => {
    if (waiting.bytes > MAX_BACKLOG_BYTES) return cutOff();
    const bytes = Buffer.from(text);
    waiting.bytes += bytes.length;
    if (++waiting.frames > settings.eventQueueSize) cancelCatchUp ??= clock.after(CATCH_UP_MS, cutOff);
    sink.write(bytes, () => {
      waiting.bytes -= bytes.length;
      if (--waiting.frames > settings.eventQueueSize) return;
      cancelCatchUp?.();
      cancelCatchUp = undefined;
    });
  };
}
