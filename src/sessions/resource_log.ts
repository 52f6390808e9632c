// Finds the events of a session's log that announce deliverables or a turn's changes, and the row that each goes with.
import * as z from "zod";
import type { SessionEvent } from "../host/schemas.ts";
import type { ResourcePlace } from "../protocol/resources.ts";
import { isEmptyReply, parseEvent } from "./log_events.ts";

const InTurn = z.object({ turn: z.int() });
const ResourceEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("workspace/changes"), data: InTurn }),
  z.object({
    type: z.literal("deliverables/presented"),
    data: InTurn.extend({ files: z.array(z.object({ path: z.string(), description: z.string().optional() })) }),
  }),
]);
export type ResourceEvent = z.infer<typeof ResourceEvent>;
export type LoggedResource = ResourceEvent & { place: ResourcePlace };

const TYPES = new Set<string>(ResourceEvent.options.map(({ shape }) => shape.type.value));

export function resourceIn(event: SessionEvent): ResourceEvent | undefined {
  return TYPES.has(event.type) ? ResourceEvent.safeParse(event).data : undefined;
}

/** Oldest first. A turn's changes can be logged more than once, even after its end, and only the last are given. */
export function resourcesIn(events: SessionEvent[]): LoggedResource[] {
  const found = new Map<string, ResourceEvent & { seq: number }>();
  for (const event of events) {
    const resource = resourceIn(event);
    const key = resource?.type === "workspace/changes" ? `turn ${resource.data.turn}` : `seq ${event.seq}`;
    if (resource) found.set(key, { ...resource, seq: event.seq });
  }
  if (found.size === 0) return [];
  const anchors = anchorsIn(events);
  return [...found.values()].sort((a, b) => a.seq - b.seq).map(({ seq, ...resource }) => {
    const { turn } = resource.data;
    return { ...resource, place: { sourceSeq: seq, turn, anchorSeq: anchors.get(turn) ?? seq } };
  });
}

/** By turn: the seq of its last prompt, reply or error row. */
function anchorsIn(events: SessionEvent[]): Map<number | undefined, number> {
  const turnOf = (event: SessionEvent | undefined) => InTurn.safeParse(event?.data).data?.turn;
  const anchors = new Map<number | undefined, number>();
  // A prompt does not name its turn, and the events may begin in the middle of one.
  let turn = turnOf(events.find((event) => turnOf(event) !== undefined));
  for (const event of events) {
    const parsed = parseEvent(event);
    if (parsed?.type === "turn-start") turn = turnOf(event);
    const row = parsed?.type === "message" ? parsed.row : parsed?.type === "turn-end" ? parsed.error : undefined;
    if (row && row.role !== "system" && !isEmptyReply(row)) anchors.set(turn, row.seq);
  }
  return anchors;
}
