import * as z from "zod";
import type { AssistantStreamFrame, HostSignal } from "./host.ts";
import type { SessionEvent } from "./shapes.ts";

const TextChunk = z.object({ chunk: z.object({ type: z.enum(["text-delta", "reasoning-delta"]), text: z.string() }) });

const ENDS_ATTEMPT = new Set(["assistant/message", "llm/retry", "step/end", "turn/end"]);

/** Whether a stretch of a log ends among the chunks of a reply. */
export function endsInChunks(events: SessionEvent[]): boolean {
  return events.findLast(({ type }) => type === "assistant/chunk" || ENDS_ATTEMPT.has(type))?.type ===
    "assistant/chunk";
}

/**
 * For the records of a page before they are checked. Nearly all are chunks of replies that have ended, which nothing
 * reads. The first record stays in any case, since the next page is asked for by its seq.
 */
export function withoutSpentChunks(records: unknown): unknown {
  if (!Array.isArray(records)) return records;
  const lastEnd = records.findLastIndex((record) => ENDS_ATTEMPT.has(record?.event?.type));
  return records.filter((record, index) => index === 0 || index > lastEnd || record?.event?.type !== "assistant/chunk");
}

/** Up to 0.1.2, DSH logs each chunk of a reply as an event. This turns them into the assistant stream. */
export class Attempts {
  readonly #emit: (signal: HostSignal) => void;
  readonly #streaming = new Set<string>();
  /** For sessions that were joined in mid-turn: the last seq that came from the log instead of the socket. */
  readonly #joinedAt = new Map<string, number>();

  constructor(emit: (signal: HostSignal) => void) {
    this.#emit = emit;
  }

  /** Picks up a reply that was already streaming when the connection opened, from the end of its session's log. */
  join(sessionId: string, log: SessionEvent[]): void {
    const unfinished = log.slice(log.findLastIndex(({ type }) => ENDS_ATTEMPT.has(type)) + 1);
    for (const event of unfinished) if (event.type === "assistant/chunk") this.#chunk(sessionId, event);
    this.#joinedAt.set(sessionId, log.at(-1)?.seq ?? -1);
  }

  accept(sessionId: string, event: SessionEvent): void {
    const isNew = event.seq > (this.#joinedAt.get(sessionId) ?? -1);
    if (event.type === "assistant/chunk") {
      if (isNew) this.#chunk(sessionId, event);
      return;
    }
    const ends = isNew && ENDS_ATTEMPT.has(event.type) && this.#streaming.delete(sessionId);
    const commits = event.type === "assistant/message";
    if (ends && !commits) this.#frame(sessionId, { type: "end" });
    this.#emit({ type: "event", sessionId, event });
    if (ends && commits) this.#frame(sessionId, { type: "end" });
  }

  #chunk(sessionId: string, { seq, time, data }: SessionEvent): void {
    if (!this.#streaming.has(sessionId)) {
      this.#streaming.add(sessionId);
      this.#frame(sessionId, { type: "start", startedAfterSeq: seq - 1 });
    }
    const chunk = TextChunk.safeParse(data).data?.chunk;
    if (chunk) this.#frame(sessionId, { type: "chunk", time, chunk });
  }

  #frame(sessionId: string, frame: AssistantStreamFrame): void {
    this.#emit({ type: "assistant-stream", sessionId, frame });
  }
}
