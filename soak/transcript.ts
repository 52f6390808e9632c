import { screenOf } from "../testkit/v2/screen.ts";

/** What a phone holds of one open session. */
export class Transcript {
  /** Set while events may have been missed. They are then ignored until the next tail. */
  isStale = true;
  hasMore = false;
  /** The newest row of the last tail. */
  sinceSeq;
  #sessionId;
  #rows = [];
  /** Events that have yet to be applied to the rows. */
  #frames = [];
  /** The seq of the newest finished reply that a tail has brought. */
  #newestReply = -1;

  constructor(sessionId) {
    this.#sessionId = sessionId;
  }

  get rows() {
    if (this.#frames.length === 0) return this.#rows;
    const held = { type: "s2c.session.tail", payload: { sessionId: this.#sessionId, messages: this.#rows } };
    return this.#rows = screenOf([held, ...this.#frames.splice(0)], this.#sessionId);
  }

  tail({ messages, incremental, sinceSeq, hasMore }) {
    // A command can be run while a reply streams, so its row does not show that the reply is over.
    const newest = messages.findLast(({ operation }) => !operation)?.seq ?? -1;
    const isKept = ({ seq, streaming }) => streaming ? !this.isStale && seq > newest : incremental && seq <= sinceSeq;
    const bySeq = new Map([...this.rows.filter(isKept), ...messages].map((row) => [row.seq, row]));
    this.#rows = [...bySeq.values()].sort((a, b) => a.seq - b.seq);
    this.sinceSeq = this.#rows.findLast(({ streaming }) => !streaming)?.seq;
    this.#newestReply = this.#rows.findLast(({ role, streaming }) => role === "assistant" && !streaming)?.seq ?? -1;
    if (!incremental) this.hasMore = hasMore;
    this.isStale = false;
  }

  /** A page counts only if no tail has replaced the rows since it was asked for. */
  page(beforeSeq, { messages, hasMore }) {
    if (this.rows[0]?.seq !== beforeSeq) return;
    this.#rows = [...messages, ...this.rows];
    this.hasMore = hasMore;
  }

  /** Returns a complaint if a reply ends, and its deltas do not add up to it. The final would hide that. */
  event(frame) {
    if (this.isStale) return;
    const { kind, seq, data } = frame.payload;
    const draft = kind === "message.final" && data.text && this.rows.find((row) => row.streaming && row.seq === seq);
    this.#frames.push(frame);
    // A tail can be ahead of the cursor. The bridge cannot know that it arrived, so a replay repeats the reply's end.
    if (seq <= this.#newestReply) return;
    if (!draft || (draft.text === data.text && (draft.thinking ?? "") === (data.thinking ?? ""))) return;
    const quote = ({ thinking = "", text }) =>
      JSON.stringify(`(${thinking}) ${text}`.replace(/@\d+/g, "").slice(0, 200));
    return `the deltas of a reply gave ${quote(draft)}, and its final ${quote(data)}`;
  }
}
