// Reads a session's log as the Remote API sends it.
import * as z from "zod";
import { currentEvent, flatEvent, type WireEvent } from "../events.ts";
import type { AssistantStreamFrame, Page } from "../host.ts";
import { addChunk, emptyReply, endedIn, ENDS_ATTEMPT, endsInChunks, withUnfinishedReplies } from "../reply_chunks.ts";
import type { Reply, SessionEvent } from "../schemas.ts";
import { type Records, TextChunk } from "./frames.ts";

/** Every event that makes a row, or opens the step of one. None of them is logged while a reply streams. */
const ANCHORS = new Set(["turn/start", "step/start", "user/message", "assistant/message", "tool/call", "tool/result"]);

const Passed = z.looseObject({
  event: z.looseObject({ type: z.string() }).optional(),
  records: z.array(z.unknown()).optional(),
});
const Attempt = z.object({ stream: z.array(z.unknown()) });
const Run = z.object({ texts: z.array(z.string()).default([]), dt: z.array(z.unknown()) });
const StreamRecord = z.union([
  z.object({ type: z.enum(["text-chunks", "reasoning-chunks"]), time0: z.number(), texts: z.array(z.string()) }),
  z.object({ type: z.literal("chunk"), time: z.number(), chunk: TextChunk }),
]);

/**
 * Reads events in order. From 0.1.3 deltas have no seq, and DSH's own `startedAfterSeq` is not in the log. So a reply
 * counts as starting after the last anchor, which is known both when it starts and when it is read back.
 */
export class LogReader {
  anchor: number | undefined;
  /** From 0.1.3 a reply that ends without a message is logged as an attempt. The next events say if it was the last. */
  #attempt: Reply | undefined;

  read(wire: WireEvent): SessionEvent {
    const event = currentEvent(wire);
    if (event.type === "assistant/message") event.startedAfterSeq ??= this.anchor;
    if (ANCHORS.has(event.type) && (event.surfaceOp ?? "append") === "append") this.anchor = event.seq;
    if (event.type === "assistant/attempt" && this.anchor !== undefined) {
      const reply = this.#attempt = emptyReply(this.anchor);
      for (const { chunk } of chunksOf(Attempt.safeParse(event.data).data?.stream ?? [])) addChunk(reply, chunk);
    }
    if (!ENDS_ATTEMPT.has(event.type)) return event;
    const ended = endedIn(event, this.#attempt);
    this.#attempt = undefined;
    return ended;
  }

  readAll({ records }: Records): SessionEvent[] {
    return records.flatMap((record) => record?.event ?? []).flatMap((event) =>
      event.type.startsWith("chunkrow/") ? unpack(event) : this.read(event)
    );
  }
}

/** `records` must hold one message more than is wanted: a reply at their very start has no anchor, and is left out. */
export function pageOf(records: Records): Page {
  const reader = new LogReader();
  const events = withUnfinishedReplies(reader.readAll(records));
  const [first] = events;
  if (records.hasMore && first?.type === "assistant/message" && first.startedAfterSeq === undefined) events.shift();
  const lastEnd = events.findLastIndex(({ type }) => type === "assistant/message" || type === "turn/end");
  const awaitsReply = events.findLastIndex(({ type }) => type === "step/start" || type === "user/message") > lastEnd;
  const endsInReply = endsInChunks(events) || (awaitsReply && events.at(-1)?.seq !== reader.anchor);
  return { events, hasMore: records.hasMore, endsInReply };
}

/** A page or an item of a follow, whole, with its events as current DSH has them. */
export function withFlatEvents(value: unknown): unknown {
  const item = Passed.safeParse(value).data;
  if (item?.event) return { ...item, event: flatEvent(item.event) };
  return item?.records ? { ...item, records: item.records.map(withFlatEvents) } : value;
}

/** The text so far of the reply that a snapshot found streaming. */
export function chunksOf(stream: unknown[]): Extract<AssistantStreamFrame, { type: "chunk" }>[] {
  return stream.flatMap((item) => StreamRecord.safeParse(item).data ?? []).map((record) =>
    record.type === "chunk" ? record : {
      type: "chunk",
      time: record.time0,
      chunk: { type: record.type === "text-chunks" ? "text-delta" : "reasoning-delta", text: record.texts.join("") },
    }
  );
}

/** 0.1.2 packs a run of chunk events into one record. Two are enough to carry its text and its span of seqs. */
function unpack({ type, seq, time, data }: WireEvent): SessionEvent[] {
  const { texts, dt } = Run.safeParse(data).data ?? { texts: [], dt: [] };
  const chunk = { type: type.replace(/^chunkrow\/(.*)-chunks$/, "$1-delta"), text: texts.join("") };
  const first = { type: "assistant/chunk", seq, time, data: { chunk } };
  return dt.length === 0 ? [first] : [first, { ...first, seq: seq + dt.length, data: {} }];
}
