// Turns the records in which the Remote API sends a session's log into the events and pages that a `Host` returns.
import * as z from "zod";
import { currentEvent, flatEvent, type WireEvent } from "../events.ts";
import type { AssistantStreamFrame, Page } from "../host.ts";
import {
  addChunk,
  emptyReply,
  ENDS_ATTEMPT,
  endsInChunks,
  withUnfinishedReplies,
  withUnfinishedReply,
} from "../reply_chunks.ts";
import type { Reply, SessionEvent } from "../schemas.ts";
import { type Records, TextChunk } from "./frames.ts";

/**
 * An anchor is a message, a tool's call or result, or the start of a turn or a step. None is logged while a reply
 * streams.
 */
const ANCHORS = new Set(["turn/start", "step/start", "user/message", "assistant/message", "tool/call", "tool/result"]);

/** The anchors that a reply can come straight after. */
const BEFORE_REPLY = new Set(["step/start", "user/message"]);

const PageOrItem = z.looseObject({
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
 * Reads a log's events in order. A reply's row needs the same seq while it streams and when it is read back later. But
 * from 0.1.3 deltas have no seq, and DSH's own `startedAfterSeq` is not in the log. So a reply counts as starting after
 * the last anchor, which is known in both cases.
 */
export class LogReader {
  anchor: number | undefined;
  /**
   * From 0.1.3 a reply that ends without a message is logged as `assistant/attempt`. It is kept here until the next
   * events show whether the model was asked again.
   */
  #attempt: Reply | undefined;
  #awaitsReply = false;
  /** By command id: the starts that could have no row. The end of such a command then says which one it was. */
  readonly #rowlessCommands = new Map<unknown, object>();

  read(wire: WireEvent): SessionEvent {
    const event = currentEvent(wire);
    if (event.type === "assistant/message") event.startedAfterSeq ??= this.anchor;
    if (ANCHORS.has(event.type) && (event.surfaceOp ?? "append") === "append") {
      this.anchor = event.seq;
      this.#awaitsReply = BEFORE_REPLY.has(event.type);
    }
    this.#keepOffReplySeq(event);
    if (event.type === "assistant/attempt" && this.anchor !== undefined) {
      const reply = this.#attempt = emptyReply(this.anchor);
      for (const { chunk } of chunksOf(Attempt.safeParse(event.data).data?.stream ?? [])) addChunk(reply, chunk);
    }
    if (!ENDS_ATTEMPT.has(event.type)) return event;
    const marked = withUnfinishedReply(event, this.#attempt);
    this.#attempt = undefined;
    return marked;
  }

  readAll({ records }: Records): SessionEvent[] {
    return records.flatMap((record) => record?.event ?? []).flatMap((event) =>
      event.type.startsWith("chunkrow/") ? unpack(event) : this.read(event)
    );
  }

  /** A command can be run at any time, and so may be logged under the seq that a streaming reply's row already has. */
  #keepOffReplySeq(event: SessionEvent): void {
    if (!/^(command|compaction)\//.test(event.type)) return;
    const data = Object(event.data);
    if (this.#awaitsReply && event.seq - 1 === this.anchor) {
      event.isSeqTaken = true;
      if (event.type === "command/run") this.#rowlessCommands.set(data.commandId, data);
    } else if (event.type === "command/done") {
      event.data = { ...this.#rowlessCommands.get(data.commandId), ...data };
      this.#rowlessCommands.delete(data.commandId);
    }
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

/**
 * Flattens the tool results in a page or in an item of a follow, as current DSH has them. All else is kept as it is.
 */
export function withFlatEvents(value: unknown): unknown {
  const item = PageOrItem.safeParse(value).data;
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

/**
 * 0.1.2 packs a run of chunk events into one record. This makes at most two events of it: the first has all the text,
 * and the second has the run's last seq.
 */
function unpack({ type, seq, time, data }: WireEvent): SessionEvent[] {
  const { texts, dt } = Run.safeParse(data).data ?? { texts: [], dt: [] };
  const chunk = { type: type.replace(/^chunkrow\/(.*)-chunks$/, "$1-delta"), text: texts.join("") };
  const first = { type: "assistant/chunk", seq, time, data: { chunk } };
  return dt.length === 0 ? [first] : [first, { ...first, seq: seq + dt.length, data: {} }];
}
