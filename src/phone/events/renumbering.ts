// An app keeps only the highest seq that it got as its cursor, so frames must leave in the order of their seqs. When a
// slow connection changes that order, it sends copies with new seqs in place of all the frames that wait on it.
//
// No other connection is sent those seqs. So a cursor among them means that the phone has had all older frames but for
// the remaining copies, and a replay sends it just those. To an older cursor the copies are needless, since it gets the
// originals.
import { type EventFrame, withSeq } from "./event_frame.ts";
import type { EventLog } from "./event_log.ts";
import type { ReplayBuffer } from "./replay_buffer.ts";

interface Parts {
  eventLog: Pick<EventLog, "cursor" | "nextSeq" | "moveNotice">;
  buffer: Pick<ReplayBuffer, "add">;
}

export function renumber(events: EventFrame[], { eventLog, buffer }: Parts): EventFrame[] {
  const firstCopySeq = eventLog.cursor + 1;
  return events.map((event) => {
    if (event.isStreamDelta) return event;
    const copy = { ...withSeq(event, eventLog.nextSeq()), originalSeq: event.originalSeq ?? event.seq, firstCopySeq };
    buffer.add(copy);
    // A cursor that is too old for a replay still gets the stored notices after it.
    if (copy.noticeId) eventLog.moveNotice(copy.noticeId, copy.seq);
    return copy;
  });
}

export function isNeedlessCopy({ firstCopySeq = -Infinity }: EventFrame, cursor: number): boolean {
  return cursor < firstCopySeq;
}
