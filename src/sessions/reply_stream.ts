// One attempt by the model to reply. It makes the deltas that phones are sent, and keeps the text so far for a phone
// that opens the session in the middle of the reply.
import type { StreamDelta } from "../protocol/streams.ts";
import { randomToken } from "../runtime/bytes.ts";
import { ROW_BYTES, truncateJson } from "./truncate.ts";

type TextKind = "message.delta" | "thinking.delta";

export class ReplyStream {
  /** Short, since every token carries it. */
  readonly #id = randomToken(9);
  readonly rowSeq: number;
  readonly #texts: Record<TextKind, string> = { "thinking.delta": "", "message.delta": "" };
  /** The time of the newest piece. Unset until the first, since an attempt that only calls tools is never shown. */
  #ts: number | undefined;

  constructor(rowSeq: number) {
    this.rowSeq = rowSeq;
  }

  get hasStarted(): boolean {
    return this.#ts !== undefined;
  }

  add(kind: TextKind, text: string, ts: number): StreamDelta[] {
    const isFirst = !this.hasStarted;
    this.#ts = ts;
    // The text so far is sent in one delta, which holds at most `ROW_BYTES`, so keeping more is of no use.
    if (this.#texts[kind].length <= ROW_BYTES) this.#texts[kind] += text;
    const delta = this.#delta(kind, text);
    return isFirst ? [this.#delta("stream.start"), delta] : [delta];
  }

  soFar(): StreamDelta[] {
    const kinds = (["thinking.delta", "message.delta"] as const).filter((kind) => this.#texts[kind]);
    return kinds.length > 0
      ? [this.#delta("stream.start"), ...kinds.map((it) => this.#delta(it, this.#texts[it]))]
      : [];
  }

  end(kind: "committed" | "abandoned"): StreamDelta[] {
    const outcome = kind === "committed"
      ? { kind, eventType: "assistant/message" as const, seq: this.rowSeq }
      : { kind };
    return this.hasStarted ? [{ ...this.#delta("stream.end"), outcome }] : [];
  }

  #delta(kind: StreamDelta["kind"], text = ""): StreamDelta {
    const delta = { streamId: this.#id, rowSeq: this.rowSeq, kind, text, ts: this.#ts ?? 0 };
    // JSON takes at most six bytes for a UTF-16 unit, so an ordinary token need not be measured.
    return text.length < ROW_BYTES / 8 ? delta : truncateJson(delta);
  }
}
