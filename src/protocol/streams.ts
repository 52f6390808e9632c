// The capability `assistantStream`: a reply that the model is still writing, sent apart from the transcript's rows.
// Each attempt by the model is a stream, which a `message.final` replaces or which is abandoned.

/**
 * What `s2c.session.delta` carries. A delta's `text` is the new piece, and that of a start or an end is empty.
 *
 * A stream starts with its first text, so an attempt that only calls tools has none. Pieces are not held for 50 ms as
 * in the DeepPilot plugin, but merged only on a slow link. An attempt that DSH logs without a message ends as
 * `abandoned`. If its text is kept, a final without `streamId` follows.
 */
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
