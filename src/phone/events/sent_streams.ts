// The streams of replies that one connection with the capability `assistantStream` is being sent. They are never
// replayed, so each time that the app opens a session it gets the reply so far.
//
// The app may then hold all, some or none of that text, and it appends whatever comes under an id that it knows. So a
// stream that this connection has been sent before is ended, and started again under a new id.
import type { StreamDelta } from "../../protocol/streams.ts";
import { randomToken } from "../../runtime/bytes.ts";

export class SentStreams {
  /** By session: the start of the stream that has not ended yet, as it was sent. */
  readonly #starts = new Map<string, StreamDelta>();
  readonly #send: (sessionId: string, delta: StreamDelta) => void;

  constructor(send: (sessionId: string, delta: StreamDelta) => void) {
    this.#send = send;
  }

  /**
   * An end is sent even if the session has been closed. The app may have opened it again, and taken deltas that were
   * still on their way for a stream.
   */
  accept(sessionId: string, delta: StreamDelta, isOpen: boolean): void {
    if (delta.kind === "stream.start" && isOpen) this.#starts.set(sessionId, delta);
    const start = this.#starts.get(sessionId);
    if (delta.kind === "stream.end") this.#starts.delete(sessionId);
    else if (!isOpen) return;
    if (start) this.#send(sessionId, { ...delta, streamId: start.streamId });
  }

  /** The id under which the reply with this seq is being sent, if it is. */
  idOf(sessionId: string, rowSeq: number): string | undefined {
    const start = this.#starts.get(sessionId);
    return start?.rowSeq === rowSeq ? start.streamId : undefined;
  }

  /** `soFar` is as `Sessions.replySoFar` gives it. */
  open(sessionId: string, soFar: StreamDelta[]): void {
    const sent = this.#starts.get(sessionId);
    if (sent) this.accept(sessionId, { ...sent, kind: "stream.end", outcome: { kind: "abandoned" } }, true);
    const newId = sent && { streamId: randomToken(9) };
    for (const delta of soFar) {
      if (delta.kind === "stream.end") this.#send(sessionId, delta);
      else this.accept(sessionId, { ...delta, ...newId }, true);
    }
  }
}
