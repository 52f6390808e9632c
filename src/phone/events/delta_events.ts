// A client without the capability `assistantStream` gets a streaming reply as the base protocol has it: as "delta
// events", which are numbered and replayed like any other session event. This makes them from the reply's stream.
import type { LiveEvent } from "../../protocol/objects.ts";
import type { StreamDelta } from "../../protocol/streams.ts";

/** Undefined for a start, and for the end of a reply that has had its final message. */
export function deltaEventOf({ kind, rowSeq: seq, text, ts, truncated, outcome }: StreamDelta): LiveEvent | undefined {
  if (kind === "message.delta" || kind === "thinking.delta") {
    return { kind, seq, data: truncated ? { text, ts, truncated } : { text, ts } };
  }
  // The apps drop a streaming row when its `message.final` is empty.
  if (outcome?.kind !== "abandoned") return undefined;
  return { kind: "message.final", seq, data: { seq, role: "assistant", text: "", streaming: false, ts } };
}

/** The events that show the reply so far, whatever part of it the app has. None if no reply is streaming. */
export function eventsSoFar([start, ...deltas]: StreamDelta[]): LiveEvent[] {
  if (start?.kind !== "stream.start") return [];
  const { rowSeq: seq, ts } = start;
  return [
    { kind: "message.start", seq, data: { seq, role: "assistant", text: "", streaming: true, ts } },
    ...deltas.flatMap((delta) => deltaEventOf(delta) ?? []),
  ];
}
