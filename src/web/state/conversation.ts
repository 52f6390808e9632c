// The transcript of the open session, put together from its tail (the newest rows), older pages and live events. Each
// `seq` is there once, whatever is replayed or fetched again.
import { batch, computed, signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { RequestError } from "../../client/errors.ts";
import type { Frame } from "../../client/frames.ts";
import type { LiveEvent, Message, QueueItem, Tail } from "../../protocol/objects.ts";
import type { StreamDelta } from "../../protocol/streams.ts";
import type { ConversationCopy } from "./copies.ts";
import { Resources } from "./resources.ts";

const TAIL_ROWS = 50;
const PAGE_ROWS = 100;

export class Conversation {
  readonly sessionId: string;
  /** All rows but the streaming reply, oldest first. Undefined until the first tail or a stored copy. */
  readonly rows = signal<Message[] | undefined>(undefined);
  /** Kept apart from `rows`, so that a token does not redraw the other rows. */
  readonly streamingReply = signal<Message | undefined>(undefined);
  /** Set while the rows are those of a stored copy: when that was last up to date. */
  readonly storedAsOf = signal<number | undefined>(undefined);
  /** Whether the bridge has sent or confirmed the rows. */
  readonly hasTail = computed(() => this.rows.value !== undefined && this.storedAsOf.value === undefined);
  readonly hasMore = signal(false);
  readonly error = signal<unknown>(undefined);
  readonly queue = signal<QueueItem[]>([]);
  readonly resources: Resources;
  /** Rises with each turn that ends, which is when files are most likely to have changed. */
  readonly endedTurns = signal(0);
  wasOpened = false;
  readonly #client: Pick<BridgeClient, "request" | "notify">;
  /** Set when events have been missed, so that the loaded rows may be out of date. */
  #isStale = false;
  /** What the newest stream has brought since its start. */
  #received = { streamId: "", text: "", thinking: "" };
  #paging: Promise<void> | undefined;
  /**
   * The `seq` of the last tail's newest row. The next tail need only hold what changed after it. Live events do not
   * advance it, since some of them may have been missed.
   */
  #sinceSeq: number | undefined;

  constructor(sessionId: string, client: Pick<BridgeClient, "request" | "notify">) {
    this.sessionId = sessionId;
    this.#client = client;
    this.resources = new Resources(client, { sessionId, limit: TAIL_ROWS });
  }

  /** Where a prompt that is sent now belongs. */
  get end(): { sessionId: string; afterSeq: number } {
    return { sessionId: this.sessionId, afterSeq: this.rows.peek()?.at(-1)?.seq ?? -1 };
  }

  /** Whether the session is gone, or this device may no longer read it. */
  get isRefused(): boolean {
    const code = (this.error.value as RequestError | undefined)?.code;
    return code === "E_NOT_FOUND" || code === "E_FORBIDDEN";
  }

  /** What to store of it, if it is up to date. */
  get copy(): Omit<ConversationCopy, "asOf"> | undefined {
    const rows = this.rows.value;
    return rows && !this.#isStale ? { rows, hasMore: this.hasMore.value, sinceSeq: this.#sinceSeq } : undefined;
  }

  /** Shows a stored copy, unless a tail or a refusal has come first. */
  restore({ rows, hasMore, sinceSeq, asOf }: ConversationCopy): void {
    if (this.rows.peek() || this.error.peek()) return;
    [this.#isStale, this.#sinceSeq] = [true, sinceSeq];
    batch(() => [this.rows.value, this.hasMore.value, this.storedAsOf.value] = [rows, hasMore, asOf]);
  }

  /** Asks for the tail and for live events. Call it on each connection. */
  open({ resumed }: { resumed: boolean }): void {
    const { sessionId } = this;
    this.wasOpened = true;
    this.#isStale ||= !resumed;
    // DSH may have restarted and used the same seqs for other rows, so without a resume the whole tail is fetched.
    // A stored copy is always from before a gap, so there the bridge is left to judge whether an increment fits.
    if (!resumed && this.hasTail.peek()) this.#sinceSeq = undefined;
    this.#client.request("c2s.session.open", { sessionId, tailCount: TAIL_ROWS, sinceSeq: this.#sinceSeq }).catch(
      (error) => {
        // The next connection opens it again.
        if (error.code !== "lost" && error.code !== "offline") this.error.value = error;
        if (!this.isRefused || this.hasTail.peek()) return;
        batch(() => [this.rows.value, this.hasMore.value, this.storedAsOf.value] = [undefined, false, undefined]);
        this.#sinceSeq = undefined;
      },
    );
  }

  close(): void {
    this.#client.notify("c2s.session.close", { sessionId: this.sessionId });
  }

  /** Takes any frame, and ignores those that are not about this conversation. */
  acceptFrame(frame: Frame): void {
    if ((frame.payload as { sessionId?: string } | undefined)?.sessionId !== this.sessionId) return;
    switch (frame.type) {
      case "s2c.session.tail":
        return this.#acceptTail(frame.payload);
      case "s2c.session.queue":
        return void (this.queue.value = frame.payload.items);
      case "s2c.session.resources.changed":
        return this.resources.read(frame.payload.sourceSeq);
      case "s2c.session.delta":
        return this.#acceptDelta(frame.payload);
      case "s2c.session.event":
        return this.#acceptEvent(frame.payload);
    }
  }

  #acceptTail(tail: Tail): void {
    const loaded = this.rows.peek() ?? [];
    const { messages, oldestSeq, hasMore } = tail.sinceSeq === undefined
      ? tail
      : this.#withIncrement(tail, tail.sinceSeq);
    this.#sinceSeq = messages.at(-1)?.seq;
    const older = loaded.filter(({ seq }) => seq < oldestSeq);
    const keepsOlder = this.hasTail.peek() && older.length > 0 && loaded[older.length]?.seq === oldestSeq &&
      loaded[older.length]?.ts === messages[0]?.ts &&
      !(this.#isStale && older.some(({ tool }) => tool?.state === "running"));
    const wasStale = this.#isStale;
    this.#isStale = false;
    batch(() => {
      this.storedAsOf.value = undefined;
      this.rows.value = keepsOlder ? [...older, ...messages] : messages;
      if (!keepsOlder) this.hasMore.value = hasMore;
      // Any later row shows that the reply has ended, but for that of a command, which can be run at any time.
      const lastSeq = messages.findLast(({ operation }) => !operation)?.seq ?? -1;
      if (wasStale || Number(this.streamingReply.peek()?.seq) <= lastSeq) {
        this.streamingReply.value = undefined;
      }
      this.error.value = undefined;
    });
    this.resources.catchUp(this.rows.peek()?.[0]?.seq ?? 0, wasStale);
  }

  /** A call while a page is on its way waits for that page. */
  loadOlder(): Promise<void> {
    return this.#paging ??= this.#loadOlder().finally(() => this.#paging = undefined);
  }

  /** Whether there may be rows after `afterSeq` that are older than all the loaded rows. */
  lacksRowsAfter(afterSeq: number): boolean {
    return this.hasMore.value && afterSeq < Number(this.rows.value?.[0]?.seq);
  }

  /** Searches the rows between `afterSeq` and the loaded rows, without adding them to the transcript. */
  async hasOlderRow(afterSeq: number, isWanted: (row: Message) => boolean): Promise<boolean> {
    for (let beforeSeq = this.rows.peek()?.[0]?.seq; beforeSeq !== undefined && beforeSeq > afterSeq;) {
      const { messages, hasMore } = await this.#page(beforeSeq);
      if (messages.some(isWanted)) return true;
      beforeSeq = hasMore ? messages[0]?.seq : undefined;
    }
    return false;
  }

  #acceptEvent(event: LiveEvent): void {
    const rows = this.rows.peek();
    if (event.kind === "turn.end") this.endedTurns.value++;
    if (!rows || this.#isStale) return;
    const { seq } = event;
    switch (event.kind) {
      case "message.final":
      case "tool.start":
        return batch(() => {
          if (this.streamingReply.peek()?.seq === seq) this.streamingReply.value = undefined;
          if (!this.#has(seq)) this.#add(event.data);
        });
      case "tool.end": {
        const { callId, ok, summary, edit, changes, attachments } = event.data;
        const at = rows.findLastIndex(({ tool }) => tool?.callId === callId);
        const row = rows[at];
        if (!row?.tool) return;
        const result = { ...summary && { summary }, ...edit && { edit }, ...changes && { changes } };
        const tool = { ...row.tool, state: ok ? "ok" as const : "error" as const, ...result };
        this.rows.value = rows.with(at, { ...row, tool, ...attachments && { attachments } });
        return;
      }
      case "turn.end":
        this.resources.turnEnded();
        if (Number(this.streamingReply.peek()?.seq) <= seq) this.streamingReply.value = undefined;
        if (event.data.text && !this.#has(seq)) {
          this.#add({ seq, role: "error", text: event.data.text, ts: event.data.ts });
        }
    }
  }

  /**
   * After a drop the bridge sends the stream again from its start. The text on the screen stays until that has caught
   * up, so that the page does not jump under someone who is reading.
   */
  #acceptDelta({ streamId, rowSeq: seq, kind, text, ts }: StreamDelta): void {
    if (!this.rows.peek() || this.#isStale || this.#has(seq)) return;
    const shown = this.streamingReply.peek();
    if (kind === "stream.start" || kind === "stream.end") {
      this.#received = { streamId, text: "", thinking: "" };
      if (kind === "stream.end" || shown?.streamId !== streamId) this.streamingReply.value = undefined;
    } else if (streamId === this.#received.streamId) {
      const field = kind === "message.delta" ? "text" : "thinking";
      const soFar = this.#received[field] += text;
      if (soFar.length <= Number(shown?.[field]?.length)) return;
      this.streamingReply.value = { seq, role: "assistant", streaming: true, streamId, ts, ...shown, [field]: soFar };
    }
  }

  #has(seq: number): boolean {
    return this.rows.peek()?.findLast((row) => row.seq <= seq)?.seq === seq;
  }

  async #loadOlder(): Promise<void> {
    const beforeSeq = this.rows.peek()?.[0]?.seq;
    // The seqs of a stored copy may be those of another log.
    if (!this.hasTail.peek() || !this.hasMore.peek() || beforeSeq === undefined) return;
    const { messages, hasMore } = await this.#page(beforeSeq);
    const rows = this.rows.peek() ?? [];
    // A tail may have replaced the rows meanwhile.
    if (rows[0]?.seq !== beforeSeq) return;
    batch(() => {
      this.rows.value = [...messages, ...rows];
      this.hasMore.value = hasMore;
    });
    this.resources.read(messages[0]?.seq ?? 0, beforeSeq);
  }

  #page(beforeSeq: number) {
    return this.#client.request("c2s.session.history", { sessionId: this.sessionId, beforeSeq, limit: PAGE_ROWS });
  }

  /** An incremental tail holds only the rows that changed. This merges it with the loaded rows into a whole tail. */
  #withIncrement({ messages: changed }: Tail, sinceSeq: number) {
    const kept = this.rows.peek()?.filter(({ seq }) => seq <= sinceSeq) ?? [];
    // A changed row from before the loaded ones would leave a gap after it. It comes with its page.
    const adjoining = changed.filter(({ seq }) => seq >= (kept[0]?.seq ?? 0));
    const messages = [...new Map([...kept, ...adjoining].map((row) => [row.seq, row])).values()].sort((a, b) =>
      a.seq - b.seq
    );
    return { messages, oldestSeq: messages[0]?.seq ?? 0, hasMore: this.hasMore.peek() };
  }

  #add(row: Message): void {
    const rows = this.rows.peek() ?? [];
    this.rows.value = rows.toSpliced(rows.findLastIndex(({ seq }) => seq < row.seq) + 1, 0, row);
  }
}
