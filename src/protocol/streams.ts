// The capability `assistantStream`: a reply that the model is still writing, sent apart from the transcript's rows.
// Each attempt by the model is a stream, which a `message.final` replaces or which is abandoned.

/** What `s2c.session.delta` carries. A delta's `text` is the new piece, and that of a start or an end is empty. */
export interface StreamDelta {
  streamId: string;
  /** Our extension: the `seq` of the row that the reply will be. */
  rowSeq: number;
  kind: "stream.start" | "message.delta" | "thinking.delta" | "stream.end";
  text: string;
  ts: number;
  truncated?: boolean;
  /** On an end. */
  outcome?: { kind: "committed"; eventType: "assistant/message"; seq: number } | { kind: "abandoned" };
}
