import { batch, signal } from "@preact/signals";
import type { BridgeClient } from "../../client/client.ts";
import type { LiveEvent, Message, QueueItem, Tail } from "../../protocol/objects.ts";

const TAIL_ROWS = 50;
const PAGE_ROWS = 100;

/** The open session's rows. Each `seq` is there once, whatever is replayed or read again. */
export class Conversation {
  readonly sessionId: string;
  /** Finished ones, oldest first. Undefined until the first tail. */
  readonly rows = signal<Message[] | undefined>(undefined);
  /** The reply that is streaming. It is apart, so that a token does not touch the rows. */
  readonly draft = signal<Message | undefined>(undefined);
  readonly hasMore = signal(false);
  readonly error = signal<unknown>(undefined);
  readonly queue = signal<QueueItem[]>([]);
  readonly #client: Pick<BridgeClient, "request" | "notify">;
  /** Set when events have been missed, so that what is held may be out of date. */
  #isStale = false;
  #isPaging = false;
  /** The newest row of the last tail. Live events may have had gaps since. */
  #sinceSeq: number | undefined;

  constructor(sessionId: string, client: Pick<BridgeClient, "request" | "notify">) {
    this.sessionId = sessionId;
    this.#client = client;
  }

  /** On each connection. */
  open({ resumed }: { resumed: boolean }): void {
    const { sessionId } = this;
    this.#isStale ||= !resumed;
    // After a gap, DSH may have another log under the same seqs.
    if (!resumed) this.#sinceSeq = undefined;
    // A watch carried over from an earlier connection would leave out the start of a reply that is streaming.
    if (!this.rows.peek() || this.#isStale) this.close();
    this.#client.request("c2s.session.open", { sessionId, tailCount: TAIL_ROWS, sinceSeq: this.#sinceSeq }).catch(
      (error) => {
        // The next connection opens it again.
        if (error.code !== "lost" && error.code !== "offline") this.error.value = error;
      },
    );
  }

  close(): void {
    this.#client.notify("c2s.session.close", { sessionId: this.sessionId });
  }

  acceptTail(tail: Tail): void {
    const held = this.rows.peek() ?? [];
    const { messages, oldestSeq, hasMore } = tail.sinceSeq === undefined
      ? tail
      : this.#withIncrement(tail, tail.sinceSeq);
    this.#sinceSeq = messages.at(-1)?.seq;
    const older = held.filter(({ seq }) => seq < oldestSeq);
    const joins = older.length > 0 && held[older.length]?.seq === oldestSeq &&
      held[older.length]?.ts === messages[0]?.ts &&
      !(this.#isStale && older.some(({ tool }) => tool?.state === "running"));
    batch(() => {
      this.rows.value = joins ? [...older, ...messages] : messages;
      if (!joins) this.hasMore.value = hasMore;
      if (this.#isStale || Number(this.draft.peek()?.seq) <= (messages.at(-1)?.seq ?? -1)) this.draft.value = undefined;
      this.error.value = undefined;
    });
    this.#isStale = false;
  }

  async loadOlder(): Promise<void> {
    const beforeSeq = this.rows.peek()?.[0]?.seq;
    if (this.#isPaging || !this.hasMore.peek() || beforeSeq === undefined) return;
    this.#isPaging = true;
    const { messages, hasMore } = await this.#page(beforeSeq).finally(() => this.#isPaging = false);
    const rows = this.rows.peek() ?? [];
    // A tail may have replaced the rows meanwhile.
    if (rows[0]?.seq !== beforeSeq) return;
    batch(() => {
      this.rows.value = [...messages, ...rows];
      this.hasMore.value = hasMore;
    });
  }

  /** Whether some rows after `afterSeq` are older than those that are held. */
  lacksRowsAfter(afterSeq: number): boolean {
    return this.hasMore.value && afterSeq < Number(this.rows.value?.[0]?.seq);
  }

  /** Looks through those rows for one, without showing them. */
  async hasOlderRow(afterSeq: number, isWanted: (row: Message) => boolean): Promise<boolean> {
    for (let beforeSeq = this.rows.peek()?.[0]?.seq; beforeSeq !== undefined && beforeSeq > afterSeq;) {
      const { messages, hasMore } = await this.#page(beforeSeq);
      if (messages.some(isWanted)) return true;
      beforeSeq = hasMore ? messages[0]?.seq : undefined;
    }
    return false;
  }

  accept(event: LiveEvent): void {
    const rows = this.rows.peek();
    if (!rows || this.#isStale) return;
    const { seq } = event;
    const isFinished = () => rows.findLast((row) => row.seq <= seq)?.seq === seq;
    switch (event.kind) {
      case "message.start":
        if (!isFinished()) this.draft.value = event.data;
        return;
      case "message.delta":
      case "thinking.delta": {
        if (isFinished()) return;
        const field = event.kind === "message.delta" ? "text" : "thinking";
        const held = this.draft.peek();
        const draft: Message = held?.seq === seq
          ? held
          : { seq, role: "assistant", streaming: true, ts: event.data.ts };
        this.draft.value = { ...draft, [field]: (draft[field] ?? "") + event.data.text };
        return;
      }
      case "message.final":
      case "tool.start":
        return batch(() => {
          const { role, text, thinking } = event.data;
          if (this.draft.peek()?.seq === seq) this.draft.value = undefined;
          // An empty reply takes back one that was abandoned.
          if ((role !== "assistant" || text || thinking) && !isFinished()) this.#add(event.data);
        });
      case "tool.end": {
        const { callId, ok, summary, edit } = event.data;
        const at = rows.findLastIndex(({ tool }) => tool?.callId === callId);
        const row = rows[at];
        if (!row?.tool) return;
        const news = { ...summary && { summary }, ...edit && { edit } };
        const tool = { ...row.tool, state: ok ? "ok" as const : "error" as const, ...news };
        this.rows.value = rows.with(at, { ...row, tool });
        return;
      }
      case "turn.end":
        if (Number(this.draft.peek()?.seq) <= seq) this.draft.value = undefined;
        if (event.data.text && !isFinished()) {
          this.#add({ seq, role: "error", text: event.data.text, ts: event.data.ts });
        }
    }
  }

  #page(beforeSeq: number) {
    return this.#client.request("c2s.session.history", { sessionId: this.sessionId, beforeSeq, limit: PAGE_ROWS });
  }

  /** The whole tail that an incremental one stands for. */
  #withIncrement({ messages: changed }: Tail, sinceSeq: number) {
    const kept = this.rows.peek()?.filter(({ seq }) => seq <= sinceSeq) ?? [];
    const messages = [...new Map([...kept, ...changed].map((row) => [row.seq, row])).values()];
    return { messages, oldestSeq: messages[0]?.seq ?? 0, hasMore: this.hasMore.peek() };
  }

  #add(row: Message): void {
    const rows = this.rows.peek() ?? [];
    this.rows.value = rows.toSpliced(rows.findLastIndex(({ seq }) => seq < row.seq) + 1, 0, row);
  }
}
