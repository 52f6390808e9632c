// Up to 0.1.2, DSH logs each chunk of the model's reply as an event of its own. This turns live chunks into the
// `assistant-stream` signals of later releases, and recovers from a log the replies that broke off.
import * as z from "zod";
import type { AssistantStreamFrame, HostSignal } from "./host.ts";
import type { Reply, SessionEvent } from "./schemas.ts";

const ChunkEvent = z.object({ chunk: z.object({ type: z.enum(["text-delta", "reasoning-delta"]), text: z.string() }) });
type TextChunk = z.infer<typeof ChunkEvent>["chunk"];

export const ENDS_ATTEMPT = new Set(["assistant/message", "llm/retry", "step/end", "turn/end"]);

/** Whether these events end in the middle of a reply's chunks. */
export function endsInChunks(events: SessionEvent[]): boolean {
  return events.findLast(({ type }) => type === "assistant/chunk" || ENDS_ATTEMPT.has(type))?.type ===
    "assistant/chunk";
}

/** Sets `unfinishedReply` on each `step/end` whose reply has chunks but no final message. */
export function withUnfinishedReplies(events: SessionEvent[]): SessionEvent[] {
  let reply: Reply | undefined;
  return events.map((event) => {
    if (event.type === "assistant/chunk") addChunk(reply ??= emptyReply(event.seq - 1), chunkIn(event));
    if (!ENDS_ATTEMPT.has(event.type)) return event;
    const marked = withUnfinishedReply(event, reply);
    reply = undefined;
    return marked;
  });
}

export function emptyReply(startedAfterSeq: number): Reply {
  return { startedAfterSeq, text: "", thinking: "" };
}

export function addChunk(reply: Reply, chunk: TextChunk | undefined): void {
  if (chunk) reply[chunk.type === "text-delta" ? "text" : "thinking"] += chunk.text;
}

/**
 * Attaches a reply that broke off to the `step/end` that follows it. DSH's own web page also shows such a reply, unless
 * the model was asked again.
 */
export function withUnfinishedReply(event: SessionEvent, reply: Reply | undefined): SessionEvent {
  return event.type === "step/end" && (reply?.text || reply?.thinking) ? { ...event, unfinishedReply: reply } : event;
}

export function chunkIn({ data }: SessionEvent): TextChunk | undefined {
  return ChunkEvent.safeParse(data).data?.chunk;
}

/** Turns live chunk events into `assistant-stream` signals, and emits all other events as `event` signals. */
export class ChunkAssembler {
  readonly #emit: (signal: HostSignal) => void;
  readonly #streaming = new Map<string, Reply>();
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
    const reply = isNew && ENDS_ATTEMPT.has(event.type) ? this.#streaming.get(sessionId) : undefined;
    if (!reply) return this.#emit({ type: "event", sessionId, event });
    this.#streaming.delete(sessionId);
    const marked = withUnfinishedReply(event, reply);
    const commits = event.type === "assistant/message" || marked.unfinishedReply;
    if (!commits) this.#frame(sessionId, { type: "end" });
    this.#emit({ type: "event", sessionId, event: marked });
    if (commits) this.#frame(sessionId, { type: "end" });
  }

  #chunk(sessionId: string, event: SessionEvent): void {
    const reply = this.#streaming.getOrInsertComputed(sessionId, () => {
      this.#frame(sessionId, { type: "start", startedAfterSeq: event.seq - 1 });
      return emptyReply(event.seq - 1);
    });
    const chunk = chunkIn(event);
    addChunk(reply, chunk);
    if (chunk) this.#frame(sessionId, { type: "chunk", time: event.time, chunk });
  }

  #frame(sessionId: string, frame: AssistantStreamFrame): void {
    this.#emit({ type: "assistant-stream", sessionId, frame });
  }
}
